//! What the sandbox has kept a server from doing. A failure that follows from it is not the server's.

use std::path::Path;

use hallmark_core::regex;
use hallmark_core::text::untrusted;
use hallmark_sandbox::{Isolation, Limit};

use hallmark_upstream::Unanswered;

use super::Sandbox;
use super::stand_in::NO_HTTP;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// A name, or a host and a port.
    Host(String, Why),
    /// One of the hosts that Hallmark puts in inputs, which exist nowhere.
    MadeUpHost,
    Socket(String),
    Hidden(String),
    ReadOnly,
    /// The limit's name in `--limit`, and its value.
    Limit(&'static str, u64),
    /// Something that a sandbox cannot offer.
    Unsupported(&'static str),
}

/// Why a host was not answered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    NotAllowed,
    NoHttp,
    Untrusted,
}

impl From<Unanswered> for Obstacle {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::NoHttp(asked) => Self::refused(asked, Why::NoHttp),
            Unanswered::Untrusted(asked) => Self::Host(asked, Why::Untrusted),
        }
    }
}

impl Obstacle {
    fn refused(asked: String, why: Why) -> Self {
        let host = asked.rsplit_once(':').map_or(asked.as_str(), |(host, _)| host);
        let is_made_up = host.split('.').any(|label| label == "invalid")
            || ["192.0.2.", "203.0.113.", "[2001:db8:"].iter().any(|range| host.starts_with(range));
        match (asked.starts_with('/'), is_made_up) {
            (true, _) => Self::Socket(asked),
            (_, true) => Self::MadeUpHost,
            _ => Self::Host(asked, why),
        }
    }

    /// Whether the call would have met it outside the sandbox too.
    pub fn is_also_met_outside(&self) -> bool {
        *self == Self::MadeUpHost
    }

    /// What happened, as a clause.
    pub fn what(&self) -> String {
        match self {
            Self::Host(host, why) => {
                let why = match why {
                    Why::NotAllowed => "",
                    Why::NoHttp => {
                        ", and Hallmark could not stand in for it, since the server speaks no plain HTTP there"
                    }
                    Why::Untrusted => {
                        ", and Hallmark could not stand in for it, since the server does not trust Hallmark's certificate"
                    }
                };
                format!("the sandbox kept the server from reaching {}{why}", untrusted(host))
            }
            Self::MadeUpHost => "the server tried to reach a host that Hallmark had made up".into(),
            Self::Socket(path) => {
                format!("the sandbox kept the server from the socket {}", untrusted(path))
            }
            Self::Hidden(path) => format!("the sandbox hid {} from the server", untrusted(path)),
            Self::ReadOnly => "the sandbox did not let the server write to a file".into(),
            Self::Limit("processes", most) => {
                format!("the sandbox ended the server at its limit of {most} processes and threads")
            }
            Self::Limit(name, most) => {
                format!("the sandbox ended the server at its {name} limit of {most} MiB")
            }
            Self::Unsupported(what) => format!("the sandbox does not support {what}"),
        }
    }

    /// The same as a sentence, with what to do about it.
    pub fn with_its_remedy(&self) -> String {
        let remedy = match self.remedy() {
            Some(("--limit", Some(value))) => format!("; `--limit {value}` changes that"),
            Some((flag, Some(value))) => format!("; `{flag} {}` changes that", untrusted(value)),
            Some((flag, None)) => format!("; if you trust the server, give {flag}"),
            None => String::new(),
        };
        format!("T{}{remedy}", self.what().trim_start_matches('t'))
    }

    /// The option that removes it, and its value.
    pub fn remedy(&self) -> Option<(&'static str, Option<String>)> {
        Some(match self {
            Self::Host(host, _) => ("--allow-host", Some(host.clone())),
            Self::MadeUpHost => return None,
            Self::Hidden(path) => ("--allow-path", Some(path.clone())),
            Self::Limit(name, most) => ("--limit", Some(format!("{name}={}", most * 2))),
            Self::Socket(_) | Self::ReadOnly | Self::Unsupported(_) => ("--no-sandbox", None),
        })
    }
}

/// Whether `failure` tells of a connection that `refused` has stopped, in the words of some runtime.
pub fn speaks_of(refused: &Obstacle, failure: &str) -> bool {
    let signs_pattern = regex!(
        r"(?-u)\bE(?:NOTFOUND|AI_AGAIN|NETUNREACH|CONNREFUSED)\b|UnknownHostException|Connect(?:ion[A-Za-z]*)?Error",
        r"|(?i:getaddrinfo|fetch failed|dns error|no such host|name resolution|name or service not known",
        r"|network (?:error|is unreachable)|connection (?:refused|failed|error)|not connected|(?:not|failed to|unable to) connect)",
    );
    matches!(refused, Obstacle::Host(name, _) | Obstacle::Socket(name) if failure.contains(name))
        || signs_pattern.is_match(failure)
}

impl Sandbox {
    pub fn refused(&self, asked: String) -> Obstacle {
        let port = asked.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
        let is_no_http =
            self.stand_in.is_some() && port.is_some_and(|port| NO_HTTP.contains(&port));
        Obstacle::refused(asked, if is_no_http { Why::NoHttp } else { Why::NotAllowed })
    }

    pub fn exceeded(&self, limit: Limit) -> Obstacle {
        match limit {
            Limit::Memory => Obstacle::Limit("memory", self.limits.memory),
            Limit::Processes => Obstacle::Limit("processes", self.limits.processes),
            Limit::Disk => Obstacle::Limit("disk", self.limits.disk),
        }
    }

    /// Whether the user has told the server of what it was `refused`. It then needs that, where
    /// another host may be for telemetry.
    pub fn is_named_in_command(&self, refused: &Obstacle) -> bool {
        let (Obstacle::Host(asked, _) | Obstacle::Socket(asked)) = refused else { return false };
        match asked.split_once(':') {
            Some(("localhost", port)) => {
                self.given.split(|part: char| !part.is_ascii_digit()).any(|number| number == port)
            }
            Some((host, _)) => self.given.contains(host),
            None => self.given.contains(&asked.to_lowercase()),
        }
    }

    /// What the text of a failure shows. No event tells of files, so the text is all there is.
    pub fn obstacle_in(&self, failure: &str, request: &str) -> Option<Obstacle> {
        let path_pattern = regex!(r#"(?:^|[\s'"`(=])(/[^\s'"`:,()\\]+)"#);
        let lower = failure.to_lowercase();
        // The name of an error is in capitals and stands alone, as `EROFS` does not in `numberOfSeats`.
        let names: Vec<&str> = failure.split(|part: char| !part.is_ascii_alphanumeric()).collect();
        let says =
            |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign) || names.contains(sign));
        let is_denied = says(&["permission denied", "EACCES", "operation not permitted", "EPERM"]);
        let is_missing = says(&[
            "no such file",
            "ENOENT",
            "not found",
            "not exist",
            "cannot find",
            "can't cd",
            "cannot open",
            "unable to open",
        ]);
        let named: Vec<&str> = path_pattern
            .captures_iter(failure)
            .filter_map(|found| Some(found.get(1)?.as_str().trim_end_matches('.')))
            .filter(|path| !request.contains(path))
            .collect();
        let is_hidden = |path: &&str| {
            let real = Path::new(path).canonicalize().ok();
            real.is_some_and(|real| !self.grants.view.shows(&real) && !self.is_own(&real))
        };
        if let Some(path) =
            named.iter().copied().find(is_hidden).filter(|_| is_denied || is_missing)
        {
            return Some(Obstacle::Hidden(path.to_owned()));
        }
        let is_weaker = self.isolation == Isolation::Landlock;
        if says(&["read-only file system", "EROFS", "value too large for defined data type"])
            || (is_weaker && is_denied && named.iter().any(|path| !self.is_own(Path::new(path))))
        {
            Some(Obstacle::ReadOnly)
        } else if says(&["no space left on device", "ENOSPC", "EFBIG"]) {
            Some(self.exceeded(Limit::Disk))
        } else if says(&["cross-device link", "EXDEV"]) {
            let what = "moving a directory, or moving a file between two of its mounts";
            Some(Obstacle::Unsupported(what))
        } else {
            let what = "a system call that the server made, such as one for UDP";
            (is_weaker && says(&["operation not permitted", "EPERM"]))
                .then_some(Obstacle::Unsupported(what))
        }
    }
}
