//! Runs `hallmark` as on a machine that lacks some means of confinement, and as another user.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::bench::{Bench, HALLMARK, Ran, words};
use crate::careless::SERVE;

pub const RESTRICT: &str = "run-restricted";

const NOBODY: u32 = 65_534;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    /// Whatever this one has.
    AsItIs,
    /// The test fails unless this one has user namespaces.
    Full,
    /// As in Docker.
    WithoutNamespaces,
    WithoutLandlockToo,
}

/// Becomes `command`, for which some system calls fail as a container's profile makes them.
pub fn restrict(lacking: &str, command: &[String]) {
    #[cfg(target_os = "linux")]
    {
        use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
        let mut calls = vec![libc::SYS_unshare, libc::SYS_mount, libc::SYS_pidfd_getfd];
        calls.extend((lacking == "landlock").then_some(libc::SYS_landlock_create_ruleset));
        let calls = calls.into_iter().map(|call| (call, Vec::new())).collect();
        let (refusal, processor) =
            (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
        let filter =
            SeccompFilter::new(calls, SeccompAction::Allow, refusal, processor.try_into().unwrap());
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
    }
    panic!("{}", Command::new(&command[0]).args(&command[1..]).exec());
}

/// A user with a home, a project and a key, all in a bench.
pub struct User {
    pub bench: Bench,
    machine: Machine,
    id: Option<u32>,
    hallmark: PathBuf,
    /// This program, which is also the server.
    tests: PathBuf,
}

impl User {
    pub fn on(machine: Machine) -> Self {
        let bench = Bench::new();
        fs::create_dir(bench.outside("user")).unwrap();
        Self {
            bench,
            machine,
            id: None,
            hallmark: HALLMARK.into(),
            tests: std::env::current_exe().unwrap(),
        }
    }

    /// Root becomes nobody. Anyone else is an ordinary user already.
    pub fn ordinary(machine: Machine) -> Self {
        let mut user = Self::on(machine);
        if rustix::process::geteuid().is_root() {
            // The build may lie where that user cannot read.
            for (program, name) in [(&mut user.hallmark, "hallmark"), (&mut user.tests, "tests")] {
                let copy = user.bench.outside(name);
                fs::hard_link(&program, &copy)
                    .or_else(|_| fs::copy(&program, &copy).map(drop))
                    .unwrap();
                *program = copy;
            }
            fs::set_permissions(user.bench.outside(""), Permissions::from_mode(0o777)).unwrap();
            user.id = Some(NOBODY);
        }
        user
    }

    /// Makes a file in the bench, and returns its path.
    pub fn file(&self, name: &str, text: &str) -> String {
        let path = self.bench.outside(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.bench.outside(name)).unwrap()
    }

    /// The command that starts the careless server in this manner.
    pub fn server<'a>(&'a self, manner: &[&'a str]) -> Vec<&'a str> {
        [&[self.tests.to_str().unwrap(), SERVE], manner].concat()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let lacking = match self.machine {
            Machine::AsItIs | Machine::Full => None,
            Machine::WithoutNamespaces => Some("namespaces"),
            Machine::WithoutLandlockToo => Some("landlock"),
        };
        let mut command = Command::new(lacking.map_or(&self.hallmark, |_| &self.tests));
        if let Some(lacking) = lacking {
            command.args([RESTRICT, lacking]).arg(&self.hallmark);
        }
        command.args(args).current_dir(self.bench.path("")).env_remove("XDG_DATA_HOME");
        for (name, place) in [("HOME", "user"), ("HALLMARK_HOME", "home"), ("TMPDIR", "tmp")] {
            command.env(name, self.bench.outside(place));
        }
        if let Some(id) = self.id {
            for name in ["user", "work", "tmp"] {
                let owner = [&format!("{id}:{id}"), self.bench.outside(name).to_str().unwrap()]
                    .map(str::to_owned);
                assert!(Command::new("chown").arg("-R").args(owner).status().unwrap().success());
            }
            command.uid(id).gid(id);
        }
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.bench.collect(self.command(args).output().unwrap())
    }

    /// `options` have no spaces but between them.
    pub fn certify(&self, options: &str, manner: &[&str]) -> Ran {
        let line = format!("certify --out card.json --seed 1 --no-past-failures {options}");
        let ran = self.run(&[words(line.trim_end()), vec!["--"], self.server(manner)].concat());
        let due = match self.machine {
            Machine::Full => "namespaces",
            Machine::WithoutNamespaces => "landlock",
            _ => return ran,
        };
        if ran.code != 2 && !options.contains("--no-sandbox") {
            assert_eq!(ran.card["open"]["options"]["confinement"], due, "{}", ran.stdout);
        }
        ran
    }
}
