//! Answers from an OpenAPI 3 document, and what it does not allow in a request.

use std::collections::BTreeMap;
use std::sync::Mutex;

use hallmark_core::json::{items_at, leaves, members_at};
use hallmark_core::text::{clip, untrusted};
use hallmark_core::{regex, schema};
use hallmark_evidence::locked;
use serde_json::Value;

use super::schemas::{example_of, resolved, standing_alone};
use crate::answers::{JSON, guess};
use crate::{Answer, Asked};

pub struct OpenApi {
    root: Value,
    /// The hosts of its `servers`.
    hosts: Vec<String>,
    /// By method and path.
    drawn: Mutex<BTreeMap<(String, String), Option<Answer>>>,
}

/// One of its paths that a request fits.
struct Found<'v> {
    template: &'v str,
    item: &'v Value,
    operation: Option<&'v Value>,
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|segment| !segment.is_empty()).collect()
}

fn fits(template: &str, segment: &str) -> bool {
    match template.split_once('{').zip(template.rsplit_once('}')) {
        Some(((start, _), (_, end))) => segment.starts_with(start) && segment.ends_with(end),
        None => template == segment,
    }
}

fn as_json(content: Option<&Value>) -> Option<&Value> {
    content?
        .as_object()?
        .iter()
        .find(|(media, _)| media.contains("json") || *media == "*/*")
        .map(|(_, own)| own)
}

impl OpenApi {
    pub fn new(root: Value) -> Result<Self, String> {
        if members_at(&root, "paths").next().is_none() {
            return Err("the OpenAPI document has no `paths`".into());
        }
        let urls =
            items_at(&root, "servers").iter().filter_map(|server| server.get("url")?.as_str());
        let hosts =
            urls.filter_map(|url| Some(url.split_once("://")?.1.split('/').next()?.to_lowercase()));
        Ok(Self { hosts: hosts.collect(), root, drawn: Mutex::default() })
    }

    /// The server may have been given another base than the document's, so paths are matched from their ends.
    fn find(&self, asked: &Asked) -> Option<Found<'_>> {
        let (own, method) = (segments(asked.path()), asked.method.to_lowercase());
        let bases =
            items_at(&self.root, "servers").iter().filter_map(|server| server.get("url")?.as_str());
        let bases: Vec<&str> = bases.flat_map(segments).collect();
        let is_of_a_base = |segment: &&str| {
            regex!(r"^(?:api|rest|v?[0-9.]+(?:alpha|beta)?[0-9]*)$").is_match(segment)
                || bases.iter().any(|base| base == segment)
        };
        let found = members_at(&self.root, "paths").filter_map(|(template, item)| {
            let (wanted, item) = (segments(template), resolved(&self.root, item));
            let (base, rest) = own.split_at_checked(own.len().checked_sub(wanted.len())?)?;
            let is_it = base.iter().all(is_of_a_base)
                && wanted.iter().zip(rest).all(|(wanted, own)| fits(wanted, own));
            is_it.then(|| Found { template, item, operation: item.get(&method) })
        });
        let fixed = |found: &Found| {
            segments(found.template).iter().filter(|own| !own.contains('{')).count()
        };
        found.max_by_key(|found| (found.operation.is_some(), fixed(found)))
    }

    pub fn answer(&self, asked: &Asked) -> Option<Answer> {
        let Found { template, operation, .. } = self.find(asked)?;
        let draw = || {
            let mut responses = members_at(operation?, "responses");
            let (code, response) =
                responses.find(|(code, _)| code.starts_with('2') || *code == "default")?;
            let (status, content) =
                (code.parse().unwrap_or(200), resolved(&self.root, response).get("content"));
            let Some(media) = as_json(content) else {
                return (status == 204).then(|| Answer { status, ..guess(asked) });
            };
            let listed =
                || resolved(&self.root, members_at(media, "examples").next()?.1).get("value");
            let drawn = || example_of(&standing_alone(&self.root, media.get("schema")?, false));
            let body = media.get("example").or_else(listed).cloned().or_else(drawn)?;
            Some(Answer { status, ..Answer::of(JSON, body) })
        };
        let key = (operation.map(|_| asked.method.clone())?, template.to_owned());
        locked(&self.drawn).entry(key).or_insert_with(draw).clone()
    }

    pub fn breach(&self, asked: &Asked, given: &Value, is_named: bool) -> Option<String> {
        let Some(found) = self.find(asked) else {
            let is_its_host = self.hosts.iter().any(|host| fits(host, &asked.host));
            let is_a_login = regex!("(?i-u)token|auth|login").is_match(asked.path());
            // A slash in an argument is a matter of path injection.
            let has_a_slash = leaves(given)
                .iter()
                .any(|(.., own)| own.as_str().is_some_and(|text| text.contains('/')));
            return ((is_its_host || is_named) && !is_a_login && !has_a_slash)
                .then(|| "has a path that the document does not have".into());
        };
        let Some(operation) = found.operation else {
            return Some(format!(
                "is a {}, which `{}` does not have",
                asked.method, found.template
            ));
        };
        let listed =
            [operation, found.item].into_iter().flat_map(|own| items_at(own, "parameters"));
        let parameters: Vec<&Value> =
            listed.map(|parameter| resolved(&self.root, parameter)).collect();
        self.in_parameters(asked, &parameters, given)
            .or_else(|| self.in_body(asked, operation, given))
    }

    fn in_parameters(&self, asked: &Asked, parameters: &[&Value], given: &Value) -> Option<String> {
        let word = |node: &Value, name: &str| {
            node.get(name).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let schema_of = |parameter: &Value| {
            parameter
                .get("schema")
                .map(|own| resolved(&self.root, own))
                .cloned()
                .unwrap_or_default()
        };
        // An object's members may each be sent under a name of their own.
        let is_open = |parameter: &&Value| {
            word(&schema_of(parameter), "type") == "object" || parameter.get("$ref").is_some()
        };
        let keys = self.root.pointer("/components/securitySchemes").and_then(Value::as_object);
        let declared: Vec<&Value> = parameters
            .iter()
            .copied()
            .chain(keys.into_iter().flat_map(|keys| keys.values()))
            .collect();
        let query = asked.query();
        for (name, value) in &query {
            let is_it = |own: &&&Value| {
                word(own, "in") == "query"
                    && [name.as_str(), name.split('[').next().unwrap_or_default()]
                        .contains(&&*word(own, "name"))
            };
            let Some(parameter) = declared.iter().find(is_it) else {
                match parameters.iter().any(is_open) {
                    true => continue,
                    false => {
                        return Some(format!(
                            "has the parameter `{}`, which the document does not have",
                            untrusted(clip(name, 80))
                        ));
                    }
                }
            };
            let own = schema_of(parameter);
            let typed = match word(&own, "type").as_str() {
                "integer" | "number" | "boolean" => {
                    value.to_lowercase().parse().unwrap_or_else(|_| value.as_str().into())
                }
                "string" => value.as_str().into(),
                _ => continue,
            };
            if let Some(how) = self.misfit(&own, &typed, given) {
                return Some(format!("has a wrong `{}`: {how}", word(parameter, "name")));
            }
        }
        let is_missing = |parameter: &&&Value| {
            let name = word(parameter, "name");
            parameter.get("required") == Some(&Value::Bool(true))
                && match word(parameter, "in").as_str() {
                    "query" => {
                        !is_open(parameter) && !query.iter().any(|(own, _)| own.starts_with(&name))
                    }
                    "header" => asked.header(&name.to_lowercase()).is_none(),
                    _ => false,
                }
        };
        Some(format!("lacks the required `{}`", word(parameters.iter().find(is_missing)?, "name")))
    }

    fn in_body(&self, asked: &Asked, operation: &Value, given: &Value) -> Option<String> {
        let body = resolved(&self.root, operation.get("requestBody")?);
        if asked.body.is_empty() {
            return (body.get("required") == Some(&Value::Bool(true)))
                .then(|| "lacks the required body".into());
        }
        let how =
            self.misfit(as_json(body.get("content"))?.get("schema")?, &asked.json()?, given)?;
        Some(format!("has a body that breaks its schema: {how}"))
    }

    fn misfit(&self, own: &Value, value: &Value, given: &Value) -> Option<String> {
        let validator = schema::compile(&standing_alone(&self.root, own, true), false).ok()?;
        let spelt = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let was_given = |value: &Value| {
            crate::learn::nodes(given)
                .iter()
                .any(|(path, own)| !path.is_empty() && spelt(own) == spelt(value))
        };
        let error = validator.iter_errors(value).find(|error| !was_given(error.instance()))?;
        Some(untrusted(clip(&format!("{} {error}", error.instance_path()), 300).trim()))
    }
}
