//! `uv run`. The environment is made in the cache, so the project gets no `.venv` and no `uv.lock`.

use std::fs;
use std::path::{Path, PathBuf};

use super::cache::Lifetime;
use super::fetch::{Failure, Fetcher, Request, TARGET};
use super::python::{self, IGNORED, VALUED};
use super::{Installed, options};
use crate::command::Command;

/// These choose what of a project is installed.
const OF_THE_PROJECT: &str = "--extra --all-extras --group --only-group --no-group --no-extra \
    --all-groups --dev --no-dev --package --all-packages --no-default-groups";

pub fn install(
    command: &Command,
    uv: &Path,
    words: &[String],
    fetcher: &Fetcher,
) -> Result<Installed, Failure> {
    let (mut options, rest) = options::split(words, VALUED);
    let command = &python::in_its_surroundings(command, &mut options)?;
    options.take(IGNORED);
    options.take("--frozen --locked --exact --active --no-editable");
    let first = rest.first().ok_or("`uv run` was given nothing to run".to_owned())?;
    let is_a_script = !options.take("-s --script").is_empty() || first.ends_with(".py");
    let line = match (is_a_script, options.take("-m --module").is_empty()) {
        (_, false) => [&["python".into(), "-m".into()], rest].concat(),
        (true, _) => [&["python".into()], rest].concat(),
        _ => rest.to_vec(),
    };
    let (name, args) = line.split_first().unwrap_or((first, &[]));
    let running = |virtualenv: &Path| {
        let bin = virtualenv.join("bin");
        let own = Some(bin.join(name)).filter(|path| path.is_file());
        Installed::running(command, own.unwrap_or_else(|| name.into()), args, bin)
    };

    let script = command.directory.join(first);
    let text = fs::read_to_string(&script).ok().filter(|_| is_a_script);
    let declared = text.and_then(|text| inline_metadata(&text));
    let start = options.take_directory("--project", &command.directory);
    let is_apart = !options.take("--no-project").is_empty() || declared.is_some();
    let project =
        start.ancestors().find(|above| above.join("pyproject.toml").is_file() && !is_apart);
    let project = project.and_then(|project| project.canonicalize().ok());
    let mut added: Vec<String> =
        options.take("-w --with").iter().flat_map(|all| requirements(all)).collect();
    for (option, flag) in [("--with-editable", "-e"), ("--with-requirements", "-r")] {
        added.extend(options.take(option).into_iter().flat_map(|path| [flag.to_owned(), path]));
    }
    let is_synced = !options.take("--no-sync").is_empty();
    if added.is_empty() && declared.is_none() && (project.is_none() || is_synced) {
        let nearest = start.ancestors().map(|above| above.join(".venv")).find(|path| path.is_dir());
        if let Some(existing) = nearest.or(std::env::var_os("VIRTUAL_ENV").map(PathBuf::from)) {
            return Ok(running(&existing));
        }
    }

    let words =
        |line: &[&str]| -> Vec<String> { line.iter().map(|word| (*word).to_owned()).collect() };
    let (uv, virtualenv) = (&*uv.to_string_lossy(), &*format!("{TARGET}/venv"));
    let chosen = options.take_words(OF_THE_PROJECT);
    let interpreter = options.take_words("-p --python");
    let pip_install = words(&[uv, "pip", "install", "--compile-bytecode", "--python", virtualenv]);
    let pip = |more: Vec<String>| [pip_install.clone(), options.words(), more].concat();
    let mut sources = python::make_paths_absolute(command, &mut added);
    let is_exact = added.iter().all(|spec| python::lifetime_of(spec) == Lifetime::Forever);
    let mut lifetime = match (sources.is_empty(), is_exact && declared.is_none()) {
        (false, _) => Lifetime::Run,
        (true, true) => Lifetime::Forever,
        (true, false) => Lifetime::Hour,
    };
    let mut contents: Vec<String> = declared.iter().cloned().collect();
    let mut steps = vec![[words(&[uv, "venv", virtualenv]), interpreter.clone()].concat()];
    if let Some(project) = &project {
        // A workspace has one lock, at its root.
        let locked = project.ancestors().find(|above| above.join("uv.lock").is_file());
        let (path, manifest) = (&*project.to_string_lossy(), project.join("pyproject.toml"));
        let root = locked.unwrap_or(project);
        let files = [manifest.clone(), root.join("uv.lock"), project.join(".python-version")];
        contents.extend(files.iter().flat_map(fs::read_to_string));
        sources.push(root.to_owned());
        if locked.is_some() {
            let sync = words(&[uv, "sync", "--frozen", "--compile-bytecode", "--project", path]);
            steps = vec![[sync, interpreter, chosen, options.words()].concat()];
        } else {
            steps =
                vec![[words(&[uv, "venv", virtualenv, "--project", path]), interpreter].concat()];
            let is_a_package = contents.iter().any(|text| text.contains("[build-system]"));
            let own = if is_a_package { words(&["-e", path]) } else { Vec::new() };
            steps.push(pip([words(&["-r", &manifest.to_string_lossy()]), chosen, own].concat()));
            lifetime = if lifetime == Lifetime::Run { lifetime } else { Lifetime::Hour };
        }
    } else if let Some(declared) = &declared {
        let mut lines = declared.lines();
        let wanted = lines.find_map(|line| line.split_once("requires-python")?.1.split('"').nth(1));
        if let Some((wanted, step)) =
            wanted.zip(steps.first_mut()).filter(|_| interpreter.is_empty())
        {
            step.push(format!("--python={wanted}"));
        }
        steps.push(pip(words(&["-r", &script.to_string_lossy()])));
        sources.push(script);
    }
    steps.extend((!added.is_empty()).then(|| pip(added)));
    let mut env = python::uv_variables(command);
    env.push(("UV_PROJECT_ENVIRONMENT", virtualenv.to_owned()));
    let request = Request { steps, env, sources: sources.clone(), contents, lifetime };
    let directory = fetcher.fetch(command, &request)?;
    let installed = running(&directory.join("venv"));
    let package = python::package_of(&directory.join("venv"), installed.command.program.as_ref());
    Ok(Installed { directory: Some(directory), package, sources, ..installed })
}

/// The block in which a script declares its dependencies, as PEP 723 has it.
fn inline_metadata(script: &str) -> Option<String> {
    let (_, after) = script.split_once("# /// script")?;
    Some(after.split_once("# ///")?.0.to_owned())
}

/// `a,b` are two, and `a[x,y]` and `a>=1,<2` one each.
fn requirements(list: &str) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for part in list.split(',') {
        let is_a_bound = part.starts_with(['<', '>', '=', '!', '~']);
        match all.last_mut() {
            Some(last) if is_a_bound || (last.contains('[') && !last.contains(']')) => {
                *last += &format!(",{part}")
            }
            _ => all.push(part.to_owned()),
        }
    }
    all
}
