//! Runs `hallmark` with a working directory, a home and a temporary directory of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const HALLMARK: &str = env!("CARGO_BIN_EXE_hallmark");

pub struct Bench(TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// `card.json`, if there is one.
    pub card: Value,
}

impl Bench {
    pub fn new() -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        ["work", "tmp"].iter().for_each(|name| fs::create_dir(bench.outside(name)).unwrap());
        bench
    }

    /// A path in the working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.outside("work").join(name)
    }

    /// A path beside the working directory, where U8 does not look.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(HALLMARK);
        command
            .args(args)
            .current_dir(self.path(""))
            .env("HALLMARK_HOME", self.outside("home"))
            .env("HALLMARK_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
            .env("TMPDIR", self.outside("tmp"));
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.collect(self.command(args).output().unwrap())
    }

    /// A command line whose words have no spaces.
    pub fn line(&self, line: &str) -> Ran {
        self.run(&words(line))
    }

    /// A program other than `hallmark`.
    pub fn outside_program(&self, command: &[&str]) -> Ran {
        self.collect(
            Command::new(command[0])
                .args(&command[1..])
                .current_dir(self.path(""))
                .output()
                .unwrap(),
        )
    }

    pub fn json(&self, name: &str) -> Value {
        fs::read_to_string(self.path(name)).unwrap().parse().unwrap()
    }

    pub fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.path(name), content.to_string()).unwrap();
    }

    pub fn collect(&self, output: Output) -> Ran {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let card = fs::read(self.path("card.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ran {
            code: output.status.code().unwrap_or_else(|| panic!("ended by {}", output.status)),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
            card: card.unwrap_or_default(),
        }
    }

    /// A seeded run that writes `card.json`.
    pub fn certify_command(&self, options: &[&str], server: &[&str]) -> Command {
        self.command(
            &[&["certify", "--out", "card.json", "--seed", "1"], options, &["--"], server].concat(),
        )
    }

    pub fn certify(&self, options: &[&str], server: &[&str]) -> Ran {
        self.collect(self.certify_command(options, server).output().unwrap())
    }

    /// Against a shell script, in which `$0` is `hallmark`.
    pub fn certify_script(&self, options: &[&str], script: &str) -> Ran {
        self.certify(options, &["sh", "-c", script, HALLMARK])
    }
}

/// One word for each space.
pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

pub fn names_in(directory: &Path) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn checks(&self) -> &[Value] {
        self.card["checks"].as_array().unwrap()
    }

    pub fn check(&self, id: &str) -> &Value {
        self.checks().iter().find(|check| check["id"] == id).unwrap()
    }

    pub fn ids_with(&self, verdict: &str) -> Vec<&str> {
        self.checks()
            .iter()
            .filter(|check| check["verdict"] == verdict)
            .map(|check| check["id"].as_str().unwrap())
            .collect()
    }

    pub fn findings(&self) -> Vec<&Value> {
        self.checks().iter().flat_map(|check| check["findings"].as_array().unwrap()).collect()
    }

    /// The arguments of the one request in a check's first finding.
    pub fn smallest(&self, id: &str) -> Value {
        let requests = self.check(id)["findings"][0]["requests"].as_array().unwrap();
        assert_eq!(requests.len(), 1);
        requests[0].as_str().unwrap().parse::<Value>().unwrap()["params"]["arguments"].take()
    }
}
