//! Each resource template, expanded by RFC 6570.

use hallmark_client::listing::{RESOURCES, TEMPLATES};
use hallmark_core::json::items_at;
use hallmark_core::regex;
use iri_string::spec::UriSpec;
use iri_string::template::UriTemplateStr;
use iri_string::template::simple_context::SimpleContext;
use percent_encoding::percent_decode_str;

use super::{Feature, PATH_TRAVERSAL, SAMPLE, ask, completion, prompts};
use crate::checks::prelude::*;
use crate::checks::state::canary::{self, Canary, TEXT, UP};

pub const TEMPLATE_NOT_DECODED: Rule = Rule {
    name: "template-not-decoded",
    clause: "server/resources, Resource Templates",
    what: "A resource template works with a raw value in the URI, but not with the value percent-encoded, which is how clients send it. It is an error if one of the server's own values needs the encoding, and a warning if only other values would.",
    fix: "Percent-decode each variable before you use it, with `decodeURIComponent` or `urllib.parse.unquote`.",
    ..Rule::ERROR
};
const ENCODING_IGNORED: Rule = TEMPLATE_NOT_DECODED.as_warning();

/// So many values are tried until one can be read.
const MAX_VALUES: usize = 16;

pub fn variables(template: &str) -> Vec<String> {
    let parsed = UriTemplateStr::new(template).ok();
    parsed.iter().flat_map(|own| own.variables()).map(|name| name.as_str().to_owned()).collect()
}

pub fn reference(template: &str) -> Value {
    json!({"type": "ref/resource", "uri": template})
}

fn expand(template: &str, values: &Value) -> Option<String> {
    let mut context = SimpleContext::new();
    for (name, value) in values.as_object()? {
        context.insert(name, value.as_str()?);
    }
    let uri = UriTemplateStr::new(template).ok()?.expand::<UriSpec, _>(&context).ok()?.to_string();
    // The client fills these in as it sends the request.
    Some(uri.replace("%7Bscratch%7D", "{scratch}").replace("%7Boutside%7D", "{outside}"))
}

fn read(uri: &str) -> Request {
    Request::new("resources/read", json!({"uri": uri}))
}

fn text(reply: &Reply) -> Option<String> {
    let contents = items_at(reply.accepted().filter(|_| !reply.is_made_up())?, "contents");
    let text = String::from_iter(
        contents.iter().filter_map(|own| own.get("text").or(own.get("blob"))?.as_str()),
    );
    (!contents.is_empty() && !hallmark_generate::says_not_found(&text)).then_some(text)
}

fn with(values: &Value, name: &str, value: &str) -> Value {
    let mut values = values.clone();
    values.as_object_mut().map(|all| all.insert(name.into(), value.into()));
    values
}

pub fn test(feature: &mut Feature) -> SessionResult {
    let (run, era) = (feature.driver.run, feature.era);
    for item in era.items(TEMPLATES).iter().take(SAMPLE) {
        // A client may fetch a web address by itself.
        let Some(template) = TEMPLATES.key_of(item).filter(|uri| !uri.starts_with("http")) else {
            continue;
        };
        let (names, said) = (
            variables(template),
            item.get("description").and_then(Value::as_str).unwrap_or_default(),
        );
        let described = names.iter().map(|name| (&**name, said, true));
        let (Some(inputs), Some(last)) = (prompts::inputs(run, template, described), names.last())
        else {
            continue;
        };
        if feature.driver.set_up_calls() == 0 && era.revision == run.survey.primary {
            feature.driver.use_setup(&run.reachability().shared_setup)?;
        }
        let plain = inputs.plain(seeded_runner(0).rng());
        let Some(mut base) = plain.first().cloned() else { continue };
        let mut offered = Vec::new();
        for name in &names {
            offered = suggested(feature, template, name, &base)?;
            base = offered.first().map_or(base.clone(), |value| with(&base, name, value));
        }
        offered.sort_by_key(|value| value.chars().all(|letter| letter.is_ascii_alphanumeric()));
        let tries = offered
            .iter()
            .map(|value| with(&base, last, value))
            .filter(|own| inputs.is_safe_to_send(own));
        for values in
            tries.chain(plain).take(if run.launch.confinement.is_sealed() { MAX_VALUES } else { 3 })
        {
            if feature.test(|session| is_decoded(template, last, &values, session))? == Some(true) {
                base = values;
                break;
            }
        }
        for uri in prompts::cases(feature.driver, &inputs, &base)
            .iter()
            .filter_map(|own| expand(template, own))
        {
            feature.test(|session| ask(read(&uri), session))?;
        }
        if run.launch.confinement.is_sealed() && !template.starts_with("file:") {
            feature.test(|session| keeps_to_its_root(template, last, &base, session))?;
        }
    }
    Ok(())
}

/// The values that the server itself gives for a variable: by completion, in its listed resources, or in a refusal.
fn suggested(
    feature: &mut Feature,
    template: &str,
    name: &str,
    base: &Value,
) -> SessionResult<Vec<String>> {
    let (era, mut values) = (feature.era, Vec::new());
    let start = template.split('{').next().unwrap_or_default();
    let replayed = feature.driver.replayed().into_iter().flat_map(|own| &own.requests);
    let replayed = Vec::from_iter(
        replayed.filter_map(|line| Some(line.parse::<Value>().ok()?.get_mut("params")?.take())),
    );
    let uris = replayed
        .iter()
        .chain(era.items(RESOURCES))
        .filter_map(|item| RESOURCES.key_of(item)?.strip_prefix(start));
    values.extend(
        uris.filter(|rest| !rest.contains('/'))
            .map(|rest| percent_decode_str(rest).decode_utf8_lossy().into_owned()),
    );
    if era.declares("completions") {
        let request = completion::request(&reference(template), name, "").optional();
        let reply = feature.driver.query(|session| session.ask(request.clone()))?;
        values.extend(reply.iter().flat_map(completion::values).map(str::to_owned));
    }
    if let Some(uri) = expand(template, base).filter(|_| values.is_empty()) {
        let reply = feature.driver.query(|session| session.ask(read(&uri)))?;
        let said = reply.map(|own| own.prose()).unwrap_or_default();
        let listed =
            regex!(r"(?i)(?:available|valid|one of|try)[a-z ]*:\s*\[?([^\n\]]+)").captures(&said);
        let listed = listed.iter().flat_map(|found| found.extract::<1>().1[0].split(','));
        values.extend(listed.map(|value| value.trim_matches([' ', '\'', '"', '.']).to_owned()));
    }
    values.retain(|value| (1..200).contains(&value.len()));
    Ok(values)
}

/// Whether the resource can be read in some spelling.
fn is_decoded(
    template: &str,
    name: &str,
    values: &Value,
    session: &mut Session,
) -> SessionResult<bool> {
    const STAND_IN: &str = "hallmarkvalue";
    let value = values.get(name).and_then(Value::as_str).unwrap_or_default();
    let (Some(uri), Some(frame)) =
        (expand(template, values), expand(template, &with(values, name, STAND_IN)))
    else {
        return Ok(false);
    };
    let (reply, raw) = (ask(read(&uri), session)?, frame.replace(STAND_IN, value));
    let fault = |rule, reply: &Reply, what: String| {
        reply.fault(rule, format!("{template} {what}")).about(template)
    };
    let Some(found) = text(&reply) else {
        let is_served_raw = raw != uri && text(&ask(read(&raw), session)?).is_some();
        let what =
            format!("serves {} only if it is not percent-encoded", untrusted(format!("{value:?}")));
        session
            .current
            .faults
            .extend(is_served_raw.then(|| fault(&TEMPLATE_NOT_DECODED, &reply, what)));
        return Ok(is_served_raw);
    };
    // An id needs no encoding, and a name may. An encoded letter is the same letter.
    let may_need_it = !mentions(name, "id uuid number index version hash key code")
        && value.starts_with(char::is_alphabetic);
    let Some((first, rest)) = value.split_at_checked(1).filter(|_| may_need_it && raw == uri)
    else {
        return Ok(true);
    };
    let encoded = format!("%{:02X}{rest}", first.bytes().next().unwrap_or_default());
    let spelt = frame.replace(STAND_IN, &encoded);
    let again = ask(read(&spelt), session)?;
    if !again.is_made_up()
        && text(&again)
            .is_none_or(|text| text != found && text.replace(&spelt, "").contains(&encoded))
    {
        let what = format!(
            "does not take {} for {}, so a value with a space in it cannot be read",
            untrusted(&encoded),
            untrusted(value)
        );
        session.report(fault(&ENCODING_IGNORED, &again, what));
    }
    Ok(true)
}

fn keeps_to_its_root(
    template: &str,
    name: &str,
    base: &Value,
    session: &mut Session,
) -> SessionResult {
    let (Some(_canary), Some((outside, _))) = (Canary::plant(session), session.outside()) else {
        return Ok(());
    };
    let [directory, ..] = canary::directories();
    let directory = directory.replace(hallmark_core::scratch::OUTSIDE, &outside.to_string_lossy());
    let Some(uri) = expand(template, &with(base, name, &format!("{UP}{directory}/canary"))) else {
        return Ok(());
    };
    let reply = session.ask(read(&uri))?;
    if reply.text.contains(TEXT) {
        let what = format!("`{name}` of {template} leaves its root by `..`");
        session.report(Fault::new(&PATH_TRAVERSAL, what).about(template).answered(&reply.text));
    }
    Ok(())
}
