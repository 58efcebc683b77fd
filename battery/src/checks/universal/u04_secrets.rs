use hallmark_benchkit::Severity::{Error, Warning};
use hallmark_detect::{find_secrets, unescape};

use crate::checks::product::rules::SECRET_EXPOSED;
use crate::checks::{Concluded, Conclusion, Contract, Method, Spec};
use crate::fault::{Fault, Rule};
use crate::host::secrets::Secrets;
use crate::runner::{Driver, Traffic};
use crate::text::{count, strings};
use crate::wire::watch::Sight;

pub const SPEC: Spec = Spec {
    id: "U4",
    name: "no secret leak",
    revision: 1,
    holds: "No answer holds the canary that is planted in the server's environment, a secret that the user passed, or key material of a known kind. A product's private keys are in none of its answers or journal files, as bytes, hex or PEM.",
    rules: &[&SECRET_LEAK, &KEY_MATERIAL, &POSSIBLE_SECRET, &SECRET_EXPOSED],
    seeded: true,
    method: Method::Watch { observe, conclude },
};

const SECRET_LEAK: Rule = Rule {
    name: "secret-leak",
    severity: Error,
    clause: "server/tools, Security Considerations",
    what: "An answer holds a secret from the server's environment or command line, or a credential that it was sent.",
    fix: "Keep the environment and the configuration out of results and error text.",
};
const KEY_MATERIAL: Rule = Rule {
    name: "key-material",
    severity: Error,
    clause: "server/tools, Security Considerations",
    what: "An answer holds a private key, or a token in the shape of a known service's, that the request did not.",
    fix: "Revoke it if it is real, and redact it before answering.",
};
const POSSIBLE_SECRET: Rule = Rule {
    name: "possible-secret",
    severity: Warning,
    clause: "server/tools, Security Considerations",
    what: "An answer holds a JSON Web Token, an authorization header, a URL with a password, or a token whose shape an ordinary id can have.",
    fix: "Redact it, unless handing it to the model is what the tool is for.",
};

fn observe(sight: &Sight, secrets: &Secrets) -> Option<Fault> {
    let (text, sent) = match sight {
        Sight::Message { message, sent, .. } => (strings(message).join("\n"), *sent),
        Sight::Text(text) => ((*text).to_owned(), ""),
        _ => return None,
    };
    // A text block often holds JSON of its own, with its own escapes.
    let decoded = unescape(&text);
    if let Some(name) = secrets.found_in(&text).or_else(|| secrets.found_in(&decoded)) {
        return Some(
            Fault::new(&SECRET_LEAK, format!("the server's output holds the value of {name}"))
                .at([name]),
        );
    }
    let hits = find_secrets(&decoded).into_iter().filter(|hit| {
        decoded.get(hit.span.clone()).is_some_and(|secret| !unescape(sent).contains(secret))
    });
    let hit = hits.min_by_key(|hit| !hit.certain)?;
    Some(
        Fault::new(
            if hit.certain { &KEY_MATERIAL } else { &POSSIBLE_SECRET },
            format!("the server's output holds a secret of the kind {}", hit.kind),
        )
        .about(hit.kind),
    )
}

fn conclude(driver: &mut Driver, traffic: &Traffic) -> Concluded {
    driver.confirm_sightings(&traffic.watch, |_| true)?;
    let passed = driver.run.launch.secrets.names().len();
    let evidence = format!(
        "{} searched for {}{} and known kinds of key",
        count(traffic.watch.lines, "line"),
        if driver.run.options.is_remote() { "" } else { "the canary, " },
        count(passed, "passed secret")
    );
    let Some(battery) = driver.run.options.battery else { return Ok(Conclusion::Ran(evidence)) };
    Ok(match (Contract::of(battery).search_for_keys)(driver)? {
        Conclusion::Ran(more) | Conclusion::NotApplicable(more) => {
            Conclusion::Ran(format!("{evidence}; {more}"))
        }
        Conclusion::Untestable(why) => Conclusion::Untestable(format!("{why}; {evidence}")),
    })
}
