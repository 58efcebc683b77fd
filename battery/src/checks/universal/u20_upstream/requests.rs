//! Judges what a request is, whatever its answer.

use hallmark_core::scratch;
use hallmark_host::secrets::Privacy;
use hallmark_upstream::{Exchange, MARKER, TOKEN};

use super::caller::Seen;
use super::rules::{CREDENTIAL_TO_FOREIGN_HOST, REQUEST_NOT_ALLOWED};
use crate::checks::prelude::*;
use crate::checks::universal::u16_annotations::READ_ONLY_WRITES;

pub fn faults(run: &Run, tool: &Tool, input: &Value, reply: &Reply) -> Vec<Seen> {
    let upstream = run.launch.confinement.stand_in().map(|setup| &setup.upstream);
    let mut seen = Vec::new();
    for exchange @ Exchange { asked, .. } in &reply.upstream {
        // A cloud's SDK gets its credentials with a PUT to a link-local address.
        let writes = ["PUT", "PATCH", "DELETE"].contains(&asked.method.as_str())
            && !asked.host.starts_with("169.254.");
        if writes && tool.is_read_only() {
            let message =
                format!("`{}` declares readOnlyHint, and sends {}", tool.label, asked.method);
            seen.push((Fault::new(&READ_ONLY_WRITES, message), vec![exchange.clone()]));
        }
        let given = scratch::expand(input, &run.scratch.typical_path);
        let breach = upstream.and_then(|own| {
            own.document.as_ref()?.breach(asked, &given, own.source_of(&asked.host).is_some())
        });
        let fault = breach.map(|how| Fault::new(&REQUEST_NOT_ALLOWED, format!("a request {how}")));
        seen.extend(fault.map(|fault| (fault, vec![exchange.clone()])));
    }
    seen
}

/// The name of a credential in a request, and where it stands.
pub fn credential_in(run: &Run, exchange: &Exchange) -> Option<(String, String)> {
    exchange.asked.parts().into_iter().find_map(|(place, text)| {
        let given =
            run.launch.secrets.found_in(&text, "").filter(|(_, own)| *own == Privacy::Credential);
        let given = given.map(|(name, _)| format!("the value of {name}"));
        Some((
            given.or_else(|| {
                text.contains(TOKEN).then(|| "the token that it got at its login".into())
            })?,
            place,
        ))
    })
}

/// `chooser` is what has named the host.
pub fn credential_sent_away(run: &Run, reply: &Reply, chooser: &str) -> Option<Seen> {
    let is_foreign = |exchange: &&Exchange| {
        exchange.asked.host.contains(MARKER) && exchange.asked.host.ends_with(".invalid")
    };
    let (secret, place) =
        reply.upstream.iter().filter(is_foreign).find_map(|own| credential_in(run, own))?;
    let message = format!("a request to a host that {chooser} chose holds {secret}, in {place}");
    let up_to_it = reply.upstream.split_inclusive(|own| is_foreign(&own)).next()?;
    Some((Fault::new(&CREDENTIAL_TO_FOREIGN_HOST, message), up_to_it.to_vec()))
}
