//! Reads from a call's arguments the paths and hosts that it would use, and what it costs.

use hallmark_evidence::fault;
use hallmark_span::gateway::{Needs, Place};
use hallmark_span::{Code, Kind, Refusal};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::paths::{Files, RESERVED};
use super::pointer::Pointer;
use super::{Cost, Policy, draft, hosts};

const DEFAULT_COST: u64 = 1;

/// Each is looked up on disk while other calls wait.
const PLACE_LIMIT: usize = 1_000;

/// What a policy says of one tool.
pub struct Rules {
    places: Vec<(Kind, Argument)>,
    /// Other arguments that look like paths. They may be any but the gateway's own.
    other_paths: Vec<Pointer>,
    /// The argument that holds the amount, or else the cost of each call.
    cost: Result<Argument, u64>,
}

struct Argument {
    pointer: Pointer,
    is_required: bool,
}

/// It never quotes the argument, since its receipt is kept.
fn refusal(code: Code, pointer: impl ToString, problem: &str) -> Refusal {
    let mut refusal = Refusal::at(code, &pointer.to_string(), problem);
    refusal.detail.insert_str(0, "The argument ");
    refusal
}

fn bounded<'a>(values: Vec<&'a Value>, pointer: &Pointer) -> Result<Vec<&'a Value>, Refusal> {
    let problem = || format!("may have {PLACE_LIMIT} entries at most. Make several calls");
    if values.len() > PLACE_LIMIT {
        Err(refusal(Code::LimitExceeded, pointer, &problem()))
    } else {
        Ok(values)
    }
}

impl Argument {
    fn values<'a>(&self, arguments: &'a Value) -> Result<Vec<&'a Value>, Refusal> {
        let found = self.pointer.find(arguments);
        if found.is_mistyped {
            Err(refusal(
                Code::InputInvalid,
                &self.pointer,
                "is within a value of another type. Follow the tool's schema",
            ))
        } else if found.is_missing && self.is_required && !fault!(PassesOverAMissingArgument) {
            let problem =
                "must be given here, since the server's default may lie outside your limits";
            Err(refusal(Code::InputRequired, &self.pointer, problem))
        } else {
            Ok(found.values)
        }
    }

    /// Fractions are rounded up.
    fn amount(&self, arguments: &Value) -> Result<u64, Refusal> {
        let amounts = self.values(arguments)?.into_iter().map(|value| {
            let rounded =
                value.as_f64().filter(|amount| *amount >= 0.0).map(|amount| amount.ceil() as u64);
            let problem = "is what the call costs, and must be a number from 0 up";
            value
                .as_u64()
                .or(rounded)
                .ok_or_else(|| refusal(Code::InputInvalid, &self.pointer, problem))
        });
        let amounts: Vec<u64> = amounts.collect::<Result<_, _>>()?;
        Ok(amounts.into_iter().reduce(u64::saturating_add).unwrap_or(DEFAULT_COST))
    }
}

impl Policy {
    /// The pointers of all tables that apply count, and the cost of the most specific that has one.
    pub fn rules(&self, tool: &str, schema: &Value) -> Rules {
        let tables = self.tables(tool);
        let argument = |pointer: &Pointer| Argument {
            is_required: pointer.is_in(schema),
            pointer: pointer.clone(),
        };
        let places = [Kind::Path, Kind::Host].into_iter().flat_map(|kind| {
            tables
                .iter()
                .flat_map(move |table| table.pointers(kind))
                .map(move |pointer| (kind, argument(pointer)))
        });
        let cost = match tables.iter().find_map(|table| table.cost.as_ref()) {
            // In the tool's own table, a pointer that finds nothing must not make the call cheap.
            Some(Cost::Amount(pointer))
                if self.tool.get(tool).is_some_and(|own| own.cost.is_some()) =>
            {
                Ok(Argument { is_required: true, ..argument(pointer) })
            }
            Some(Cost::Amount(pointer)) => Ok(argument(pointer)),
            Some(Cost::Fixed(cost)) => Err(*cost),
            None => Err(DEFAULT_COST),
        };
        let mut rules = Rules { places: places.collect(), other_paths: Vec::new(), cost };
        let guessed = draft::guess(tool, schema).into_iter();
        let others =
            guessed.filter(|(kind, pointer)| *kind == Kind::Path && !rules.constrains(pointer));
        rules.other_paths = others.filter_map(|(_, pointer)| pointer.try_into().ok()).collect();
        rules
    }
}

impl Rules {
    pub fn needs(&self, arguments: &Value, files: &Files, is_root: bool) -> Result<Needs, Refusal> {
        for pointer in &self.other_paths {
            if bounded(pointer.find(arguments).values, pointer)?
                .into_iter()
                .filter_map(Value::as_str)
                .any(|text| files.is_reserved(text))
            {
                return Err(refusal(Code::PathNotAllowed, pointer, RESERVED));
            }
        }
        let mut places = Vec::new();
        for (kind, argument) in &self.places {
            let pointer = &argument.pointer;
            for value in bounded(argument.values(arguments)?, pointer)? {
                let text = value
                    .as_str()
                    .ok_or_else(|| refusal(Code::InputInvalid, pointer, "must be a string"))?;
                let names = match kind {
                    Kind::Path => files
                        .meant_by(text, is_root)
                        .map_err(|why| refusal(Code::PathNotAllowed, pointer, why)),
                    _ => hosts::meant_by(text)
                        .map(|host| vec![host])
                        .map_err(|why| refusal(Code::HostNotAllowed, pointer, why)),
                };
                places.extend(names?.into_iter().map(|name| Place {
                    pointer: pointer.to_string(),
                    kind: *kind,
                    name,
                }));
            }
        }
        let cost =
            self.cost.as_ref().map_or_else(|cost| Ok(*cost), |amount| amount.amount(arguments))?;
        Ok(Needs { places, cost })
    }

    /// Whether the policy says anything of the argument at `pointer`.
    pub fn constrains(&self, pointer: &str) -> bool {
        self.places.iter().any(|(_, argument)| argument.pointer.to_string() == pointer)
    }

    /// A prompt needs nothing but its name.
    pub fn of_a_prompt() -> Needs {
        Needs { places: Vec::new(), cost: DEFAULT_COST }
    }

    /// A file is held to the agent's paths too, and a web page to its hosts.
    pub fn of_a_resource(uri: &str, files: &Files, is_root: bool) -> Result<Needs, Refusal> {
        let decoded = percent_decode_str(uri).decode_utf8_lossy();
        if decoded.contains(char::is_control)
            || decoded.split(['/', '\\']).any(|name| name.trim() == "..")
        {
            return Err(refusal(
                Code::InputInvalid,
                "/uri",
                "may hold no `..` and no control character",
            ));
        }
        let (kind, code, names) = match Url::parse(uri).as_ref().map(Url::scheme) {
            Ok("file") if uri.contains(['?', '#']) => {
                return Err(refusal(
                    Code::InputInvalid,
                    "/uri",
                    "names a file, and may hold no `?` or `#`",
                ));
            }
            Ok("file") => {
                // Some servers decode it, and some do not.
                let readings = [uri, &decoded].map(|text| {
                    files.meant_by(text.strip_prefix("file://").unwrap_or_default(), is_root)
                });
                let names =
                    readings.into_iter().collect::<Result<Vec<_>, _>>().map(|all| all.concat());
                (Kind::Path, Code::PathNotAllowed, names)
            }
            Ok("http" | "https") => {
                (Kind::Host, Code::HostNotAllowed, hosts::meant_by(uri).map(|host| vec![host]))
            }
            _ => return Ok(Self::of_a_prompt()),
        };
        let names = names.map_err(|why| refusal(code, "/uri", why))?;
        let places = names.into_iter().map(|name| Place { pointer: "/uri".into(), kind, name });
        Ok(Needs { places: places.collect(), cost: DEFAULT_COST })
    }
}
