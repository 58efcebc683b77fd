//! `hallmark key`, and the default key.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hallmark_evidence::{Error, PrivateKey, PublicKey};

use crate::exit::{Exit, Failure, print};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write a new private key, and print its public key
    New {
        /// Where to write it; an existing file is never overwritten
        file: PathBuf,
    },
    /// Print a key's public key
    Show {
        /// A PEM file; by default the key that `certify` uses
        file: Option<PathBuf>,
    },
}

pub fn run(action: Option<Action>) -> Result<Exit, Failure> {
    let public = match action {
        Some(Action::New { file }) => PrivateKey::create(&file)?.public(),
        Some(Action::Show { file: Some(file) }) => PublicKey::load(&file)?,
        Some(Action::Show { file: None }) | None => PrivateKey::load(&default_key()?)?.public(),
    };
    print(&format!("{public}\n"))
}

/// Where the default key and a verifier's journal are kept.
pub fn home() -> Result<PathBuf, Failure> {
    hallmark_host::places::hallmark_home().ok_or_else(|| {
        Failure::usage("there is no home directory to keep a key in; set HALLMARK_HOME")
    })
}

/// The path of the key that seals cards.
pub fn default_key() -> Result<PathBuf, Failure> {
    kept_key("key.pem")
}

/// The path of a key in our home, which is made on first use.
pub fn kept_key(name: &str) -> Result<PathBuf, Failure> {
    let home = home()?;
    let path = home.join(name);
    if !path.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(&home).map_err(|cause| {
            let advice = "set HALLMARK_HOME, or name a key";
            Failure::usage(format!("{} cannot be made: {cause}; {advice}", home.display()))
        })?;
        match PrivateKey::create(&path) {
            // Another run got there first.
            Ok(_) | Err(Error::KeyExists { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(path)
}

/// A public key as a flag takes it.
pub fn public_key(given: &str) -> Result<PublicKey, Failure> {
    match given.trim().to_lowercase().parse() {
        Ok(key) => Ok(key),
        Err(_) if Path::new(given).exists() => Ok(PublicKey::load(Path::new(given))?),
        Err(_) => {
            Err(Failure::usage("a public key must be 64 hex digits, or the path of a PEM file"))
        }
    }
}

/// An error would quote a key that was given in place of its file. What is meant for a server may
/// hold one.
pub fn refuse_pasted_keys() -> Result<(), Failure> {
    let args = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned());
    let args: Vec<String> = args.take_while(|arg| arg != "--").collect();
    let is_pasted = |[before, arg]: &[String; 2]| {
        let is_the_servers =
            ["--env", "--example"].iter().any(|flag| before == flag || arg.starts_with(flag));
        let may_be_one = arg.contains("PRIVATE KEY") || arg.contains("MC4CAQ");
        may_be_one && !is_the_servers && !hallmark_detect::find_secrets(arg).is_empty()
    };
    let advice = "an argument holds a private key; save it in a file, and give that file's path";
    if args.array_windows().any(is_pasted) { Err(Failure::usage(advice)) } else { Ok(()) }
}
