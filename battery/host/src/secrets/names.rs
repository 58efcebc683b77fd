//! What the name of a variable or a flag says about its value.

use hallmark_core::text::words;

/// Whether a variable or flag of this name holds a secret, and not the place of one.
pub fn is_secret_name(name: &str) -> bool {
    const SECRET: [&str; 8] =
        ["key", "token", "secret", "password", "passwd", "passphrase", "credential", "auth"];
    const ABOUT: [&str; 13] = [
        "file", "path", "dir", "url", "uri", "id", "name", "user", "username", "type", "mode",
        "method", "host",
    ];
    const PLAIN_KEYS: [&str; 8] =
        ["sort", "partition", "primary", "foreign", "project", "public", "cache", "index"];
    let words = words(name.trim_end_matches(|last: char| last.is_ascii_digit()));
    if let [.., kind, last] = words.as_slice()
        && ((last == "key" && PLAIN_KEYS.contains(&kind.as_str())) || kind == "max")
    {
        return false;
    }
    let secret = |word: &String| {
        ["pass", "pwd", "pw", "pat", "pin", "cookie", "jwt", "bearer", "authorization"]
            .contains(&word.as_str())
            || SECRET.iter().any(|ending| word.ends_with(ending))
    };
    words.iter().any(secret) && !words.last().is_some_and(|last| ABOUT.contains(&last.as_str()))
}

/// Whether it holds something that answers may well repeat, such as the id of an account.
pub fn is_identifier_name(name: &str) -> bool {
    const IDENTIFIERS: &str = "id uuid sid name user username login email account org organization \
        owner team tenant workspace project repo repository branch commit sha bucket database db \
        schema table collection index namespace channel host hostname server domain region zone \
        cluster model deployment version locale timezone path dir directory file root prefix";
    words(name).last().is_some_and(|last| IDENTIFIERS.split(' ').any(|word| word == last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_secrets_from_settings() {
        for name in [
            "API_KEY",
            "GITHUB_TOKEN",
            "PGPASSWORD",
            "--client-secret",
            "DB_PASS",
            "npm_config__authToken",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in [
            "SORT_KEY",
            "--max-tokens",
            "KEY_FILE",
            "AUTH_URL",
            "MEMORY_FILE_PATH",
            "PASSENGERS",
            "AWS_ACCESS_KEY_ID",
            "AUTHOR",
        ] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
