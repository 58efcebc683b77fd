//! What the server was told on its command line, which its tools may want to be told again.

use std::path::Path;

use hallmark_client::http::PORT;
use hallmark_core::candidate::Candidate;
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_host::secrets::Secrets;

use crate::Options;

#[derive(Default)]
pub struct Given {
    /// The values of its long flags, each under the flag's name. A letter does not say whether its
    /// value is a secret.
    pub candidates: Vec<Candidate>,
    /// The paths in scratch among its arguments, and the directories elsewhere. They are tried last.
    pub paths: Vec<String>,
}

impl Given {
    pub fn of(options: &Options, secrets: &Secrets) -> Self {
        let mut given = Self::default();
        let start = options.server.directory.as_deref().unwrap_or(Path::new(""));
        for (name, value) in options.server.flags() {
            if secrets.may_be_in(value) || value.starts_with('-') || value.contains(PORT) {
                continue;
            }
            if value.starts_with(PLACEHOLDER) {
                given.paths.push(value.to_owned());
            } else if start.join(value).is_dir() && !value.is_empty() {
                let whole = std::path::absolute(start.join(value)).ok();
                given.paths.extend(whole.and_then(|path| path.into_os_string().into_string().ok()));
            } else if name.starts_with("--") {
                given.candidates.push(Candidate::named(name, value.into()));
            }
        }
        given
    }
}
