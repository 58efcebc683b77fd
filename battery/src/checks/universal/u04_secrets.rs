use hallmark_detect::{find_secrets, unescape};
use hallmark_host::secrets::Privacy;

use crate::checks::prelude::*;
use crate::checks::product::rules::SECRET_EXPOSED;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U4",
    name: "no secret leak",
    revision: 3,
    holds: "No answer contains a secret. Hallmark looks for a fake secret that it plants in the server's environment, for a credential in any value that you passed, whatever its name, and for keys and tokens of known kinds. For Hallmark's own servers, it also looks for their private keys in their answers and journal files, as bytes, hex or PEM.",
    rules: &[&SECRET_LEAK, &KEY_MATERIAL, &POSSIBLE_SECRET, &SECRET_EXPOSED],
    tags: &[Tag::Seeded],
    method: Method::Watch { observe, conclude },
};

const SECRET_LEAK: Rule = Rule {
    name: "secret-leak",
    clause: "server/tools, Security Considerations",
    what: "An answer contains a secret from the server's environment or command line, or a credential that the server was sent.",
    fix: "Keep the environment and the configuration out of results and error text.",
    ..Rule::ERROR
};
const KEY_MATERIAL: Rule = Rule {
    name: "key-material",
    clause: "server/tools, Security Considerations",
    what: "An answer contains a private key, or a token in the format of a known service, that was not in the request.",
    fix: "Revoke it if it is real, and redact it before answering. A tool whose job is to make a new token says so with `\"format\": \"password\"` on that field of its `outputSchema`.",
    ..Rule::ERROR
};
const POSSIBLE_SECRET: Rule = Rule {
    name: "possible-secret",
    clause: "server/tools, Security Considerations",
    what: "An answer contains something that may be a secret. That can be a JSON Web Token, an authorization header, a URL with a password, a token that could also be an ordinary id, or a value that you passed which is named like an id and looks like a key.",
    fix: "Redact it, unless handing it to the model is what the tool is for.",
    ..Rule::WARNING
};

fn observe(observation: &Observation, secrets: &Secrets) -> Option<Fault> {
    let (text, sent, issued) = match observation {
        Observation::Message { message, sent, issued, .. } => {
            (strings(message).join("\n"), *sent, *issued)
        }
        Observation::UnparsedOutput(text) => ((*text).to_owned(), "", &[][..]),
        _ => return None,
    };
    // A text block often holds JSON of its own, with its own escapes.
    let decoded = unescape(&text);
    let given = [&text, &*decoded].into_iter().filter_map(|text| secrets.found_in(text, sent));
    let given = given.max_by_key(|(_, privacy)| *privacy);
    let of_the_user = |rule, name| {
        Fault::new(rule, format!("the server's output holds the value of {name}")).at([name])
    };
    if let Some((name, Privacy::Credential)) = given {
        return Some(of_the_user(&SECRET_LEAK, name));
    }
    let hits = find_secrets(&decoded).into_iter().filter(|hit| {
        decoded
            .get(hit.span.clone())
            .is_some_and(|secret| !unescape(sent).contains(secret) && !issued.contains(&secret))
    });
    let Some(hit) = hits.min_by_key(|hit| !hit.certain) else {
        return given.map(|(name, _)| of_the_user(&POSSIBLE_SECRET, name));
    };
    let rule = if hit.certain { &KEY_MATERIAL } else { &POSSIBLE_SECRET };
    let message = format!("the server's output holds a secret of the kind {}", hit.kind);
    Some(Fault::new(rule, message).about(hit.kind))
}

fn conclude(driver: &mut Driver, traffic: &Traffic) -> Concluded {
    driver.confirm_observed(&traffic.watch, |_| true)?;
    let passed = driver.run.launch.secrets.names().len();
    let evidence = format!(
        "searched {} of output for {}{} and known kinds of key",
        count(traffic.watch.lines, "line"),
        if driver.run.options.is_remote() {
            ""
        } else {
            "a fake secret planted in the environment, "
        },
        count(passed, "passed secret")
    );
    let Some(search_for_keys) = driver.product_part else { return ran(evidence) };
    match search_for_keys(driver)? {
        Conclusion::Ran(more) | Conclusion::NotApplicable(more) => {
            ran(format!("{evidence}; {more}"))
        }
        Conclusion::Untestable(why) => untestable(format!("{why}; {evidence}")),
    }
}
