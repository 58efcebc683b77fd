//! How a project's server is built and started, as far as its manifest says.

use std::path::Path;

use serde_json::Value;

use crate::exit::Failure;
use crate::settings::document::Document;
use crate::sweep::server_json;

const SERVER_JSON: &str = "server.json";
const MANIFESTS: [&str; 4] = ["package.json", "pyproject.toml", "Cargo.toml", SERVER_JSON];

const SET_UP_NODE: &str = "uses: actions/setup-node@v4\n        with:\n          node-version: 22";
const SET_UP_UV: &str = "uses: astral-sh/setup-uv@v6";

#[derive(Default)]
pub struct Draft {
    pub command: Vec<String>,
    pub url: Option<String>,
    pub env: Vec<(String, String)>,
    /// The workflow's steps before the test.
    pub set_up: Vec<String>,
    /// What must be run after each change to the source.
    pub build: Option<String>,
}

struct Project<'a> {
    directory: &'a Path,
    manifest: Value,
}

fn words<const COUNT: usize>(words: [&str; COUNT]) -> Vec<String> {
    words.map(str::to_owned).into()
}

/// `command` takes the place of the manifest's, unless it is empty.
pub fn draft(
    directory: &Path,
    given: Option<&Path>,
    command: Vec<String>,
) -> Result<Draft, Failure> {
    let advice = "give its command, as in `hallmark init -- python server.py`";
    let mut usual = MANIFESTS.iter().map(|name| directory.join(name)).filter(|file| file.exists());
    let read = |file: &Path| Ok::<_, Failure>(Document::by_its_ending(file)?.root().value.clone());
    let mut draft = match given.map(Path::to_owned).or_else(|| usual.next()) {
        None if command.is_empty() => {
            return Err(Failure::usage(format!(
                "there is none of {} here, to say how the server starts; {advice}",
                MANIFESTS.join(", ")
            )));
        }
        None => Project { directory, manifest: Value::Null }.without_a_manifest(&command),
        Some(file) => {
            let project = Project { directory, manifest: read(&file)? };
            let mut draft = match file.file_name().and_then(|name| name.to_str()) {
                Some("package.json") => project.node(),
                Some("pyproject.toml") => project.python(),
                Some("Cargo.toml") => project.rust(),
                _ => {
                    published(&project.manifest).map_err(|cause| Failure::in_file(&file, cause))?
                }
            };
            if draft.command.is_empty() && draft.url.is_none() && command.is_empty() {
                return Err(Failure::in_file(
                    &file,
                    format!("it does not say how the server starts; {advice}"),
                ));
            }
            let beside = directory.join(SERVER_JSON);
            if beside.exists() && beside != file && command.is_empty() {
                draft.take_settings_of(published(&read(&beside)?).unwrap_or_default());
            }
            draft
        }
    };
    if !command.is_empty() {
        draft.command = command;
    }
    Ok(draft)
}

/// The package that a `server.json` names, with made-up settings.
fn published(manifest: &Value) -> Result<Draft, String> {
    let job = server_json::job(manifest)?;
    let set_up = match job.command.first().map(String::as_str) {
        Some("npx") => words([SET_UP_NODE]),
        Some(_) => words([SET_UP_UV]),
        None => Vec::new(),
    };
    Ok(Draft { command: job.command, url: job.url, env: job.env, set_up, build: None })
}

impl Draft {
    /// The project's own code needs what its published package does.
    fn take_settings_of(&mut self, published: Self) {
        if let [_launcher, package, arguments @ ..] = published.command.as_slice() {
            self.command.extend(arguments.iter().filter(|_| !package.starts_with('-')).cloned());
            (self.url, self.env) = (published.url, published.env);
        }
    }
}

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.directory.join(name).exists()
    }

    fn first_of<'n>(&self, names: &'n str) -> Option<&'n str> {
        names.split(' ').find(|name| self.has(name))
    }

    fn text(&self, pointer: &str) -> Option<&str> {
        self.manifest.pointer(pointer)?.as_str()
    }

    /// Of several programs, the one that sounds most like a server.
    fn likeliest<T>(programs: impl Iterator<Item = (String, T)>) -> Option<(String, T)> {
        programs.min_by_key(|(name, _)| (!name.contains("mcp"), !name.contains("serve")))
    }

    fn program(&self, pointer: &str) -> Option<(String, &Value)> {
        let programs = self.manifest.pointer(pointer)?.as_object()?;
        Self::likeliest(programs.iter().map(|(name, value)| (name.clone(), value)))
    }

    fn node(&self) -> Draft {
        let run = |file: &str| match [".ts", ".mts", ".cts", ".tsx"]
            .iter()
            .any(|ending| file.ends_with(ending))
        {
            true => words(["npx", "tsx", file]),
            false => words(["node", file]),
        };
        let bin = self.text("/bin").or_else(|| self.program("/bin")?.1.as_str());
        // `npm start` itself would print a banner on the protocol's stream.
        let start = self.text("/scripts/start").and_then(shlex::split).and_then(|words| {
            let is_plain = words.iter().all(|word| !word.contains(['&', '|', ';', '$', '>']));
            match words.first()?.as_str() {
                "node" if is_plain => Some(words),
                "tsx" | "ts-node" if is_plain => Some([vec!["npx".to_owned()], words].concat()),
                _ => None,
            }
        });
        let has_a_build = self.text("/scripts/build").is_some();
        let main = self.text("/main").filter(|file| has_a_build || self.has(file));
        let main = main.or_else(|| self.first_of("server.js server.mjs index.js index.mjs server.ts index.ts src/server.ts src/index.ts"));
        let (manager, install) = match self.first_of("pnpm-lock.yaml yarn.lock package-lock.json") {
            Some("pnpm-lock.yaml") => ("pnpm", "corepack enable && pnpm install"),
            Some("yarn.lock") => ("yarn", "corepack enable && yarn install"),
            Some(_) => ("npm", "npm ci"),
            None => ("npm", "npm install"),
        };
        let build = has_a_build.then(|| format!("{manager} run build"));
        let mut set_up = words([SET_UP_NODE, &format!("run: {install}")]);
        set_up.extend(build.iter().map(|build| format!("run: {build}")));
        let command = bin.map(run).or(start).or(main.map(run)).unwrap_or_default();
        Draft { command, set_up, build, ..Draft::default() }
    }

    fn python(&self) -> Draft {
        let script =
            self.program("/project/scripts").or_else(|| self.program("/tool/poetry/scripts"));
        let file = self.first_of("server.py main.py app.py src/server.py src/main.py");
        let uses_uv =
            self.has("uv.lock") || (!self.has(".venv") && self.manifest.get("project").is_some());
        let command = match (script, file) {
            (Some((name, _)), _) if uses_uv => words(["uv", "run", &name]),
            (Some((name, _)), _) => vec![format!(".venv/bin/{name}")],
            (None, Some(file)) if uses_uv => words(["uv", "run", file]),
            (None, Some(file)) => words([".venv/bin/python", file]),
            (None, None) => Vec::new(),
        };
        let install = if uses_uv {
            "run: uv sync"
        } else {
            "run: uv venv && uv pip install -r pyproject.toml ."
        };
        Draft { command, set_up: words([SET_UP_UV, install]), ..Draft::default() }
    }

    fn rust(&self) -> Draft {
        let bins = self.manifest.get("bin").and_then(Value::as_array).into_iter().flatten();
        let bins = bins.filter_map(|bin| Some((bin.get("name")?.as_str()?.to_owned(), ())));
        let name = Self::likeliest(bins)
            .map(|(name, ())| name)
            .or(self.text("/package/name").map(Into::into));
        // A workspace's member would build somewhere above.
        let build = "cargo build --target-dir target";
        let command = Vec::from_iter(name.map(|name| format!("target/debug/{name}")));
        Draft {
            command,
            set_up: vec![format!("run: {build}")],
            build: Some(build.into()),
            ..Draft::default()
        }
    }

    fn without_a_manifest(&self, command: &[String]) -> Draft {
        let in_a_venv = command.first().is_some_and(|program| program.starts_with(".venv/"));
        let install = match in_a_venv {
            true => "run: python -m venv .venv && .venv/bin/pip install -r requirements.txt",
            false => "run: pip install -r requirements.txt",
        };
        let set_up = [
            "uses: actions/setup-python@v5\n        with:\n          python-version: 3.x",
            install,
        ];
        Draft {
            set_up: if self.has("requirements.txt") { words(set_up) } else { Vec::new() },
            ..Draft::default()
        }
    }
}
