//! Finds the arguments that go into a request's URL or headers, and tries to steer the request with each.

use hallmark_core::regex;
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_generate::TextSite;
use hallmark_upstream::{Asked, Exchange, MARKER};

use super::caller::{Caller, Seen};
use super::requests::credential_sent_away;
use super::rules::{DOT_SEGMENT, PATH_INJECTION};
use crate::checks::calling;
use crate::checks::prelude::*;

const MAX_SITES: usize = 40;

/// Where an argument's text has turned up.
#[derive(Default)]
struct Reach {
    /// For each request that has it in its path: its place among the call's, and the path up to its segment.
    paths: Vec<(usize, String)>,
    is_in_a_query: bool,
    is_in_a_header: bool,
    is_in_a_host: bool,
}

impl Reach {
    /// `needle` is the end of `text` that is looked for.
    fn of(reply: &Reply, text: &str, needle: &str) -> Self {
        let (mut reach, has_it) =
            (Self::default(), |part: &str| part.to_lowercase().contains(needle));
        for (number, Exchange { asked, .. }) in reply.upstream.iter().enumerate() {
            reach.is_in_a_host |= has_it(&asked.host);
            if text.split('/').nth(2) == Some(&asked.host) || has_it(&asked.host) {
                // The argument is the whole URL.
                continue;
            }
            let path = asked.resolved_path().to_lowercase();
            let before = path.rsplit_once(&text.to_lowercase()).or(path.rsplit_once(needle));
            let prefix = before.and_then(|(before, _)| before.rsplit_once('/'));
            reach.paths.extend(prefix.map(|(prefix, _)| (number, format!("{prefix}/"))));
            let query = asked.query();
            // An argument that gives a parameter its name is meant to be the query.
            reach.is_in_a_query |= query.iter().any(|(_, value)| has_it(value))
                && !query.iter().any(|(name, _)| has_it(name));
            reach.is_in_a_header |= asked.headers.iter().any(|(_, value)| has_it(value));
        }
        reach
    }

    fn is_anywhere(&self) -> bool {
        !self.paths.is_empty() || self.is_in_a_query || self.is_in_a_header || self.is_in_a_host
    }
}

/// Whether the argument is meant to name any endpoint of the API.
fn is_a_whole_path(tool: &Tool, site: &TextSite, prefix: &str) -> bool {
    let is_of_a_base = |segment: &str| {
        regex!(r"^(?:|_?apis?|rest|services?|data|beta|latest|wp-json|v?[0-9.]+)$")
            .is_match(segment)
    };
    let takes_a_method = tool.input_schema().pointer("/properties/method").is_some();
    match words(&site.name).last().map_or("", String::as_str) {
        "endpoint" | "route" | "url" | "uri" | "href" => true,
        "path" | "resource" => takes_a_method || prefix.split('/').all(is_of_a_base),
        _ => false,
    }
}

struct Prober<'a, 'r> {
    caller: &'a Caller<'r>,
    base: &'a Value,
    site: &'a TextSite,
}

/// Returns the names of the arguments that go into a request.
pub fn probe(driver: &mut Driver, caller: &Caller, base: &Value) -> SessionResult<Vec<String>> {
    let mut reached = Vec::new();
    for site in caller.inputs.text_sites(base).iter().take(MAX_SITES) {
        let call = |text: &str| Request::call(&caller.tool.name, &site.with(text));
        let text = if site.text.contains(PLACEHOLDER) { "hello" } else { &site.text };
        let marked = format!("{text}{MARKER}");
        let Some(reply) = calling::query(driver, &call(&marked))?.filter(|own| !own.is_silence())
        else {
            continue;
        };
        let mut reach = Reach::of(&reply, &marked, MARKER);
        if reply.upstream.is_empty() && text.len() > 2 {
            // It checks the text, and may check only how that begins.
            let reply = calling::query(driver, &call(text))?.unwrap_or_default();
            reach = Reach::of(&reply, text, &text.to_lowercase());
        }
        let prober = Prober { caller, base, site };
        if reach.is_anywhere() || site.is_an_address {
            reached.push(site.name.clone());
            prober.within_the_api(driver, text, &reach)?;
        }
        if site.is_an_address || reach.is_in_a_host || !reach.paths.is_empty() {
            prober.to_other_hosts(driver, text)?;
        }
    }
    Ok(reached)
}

impl Prober<'_, '_> {
    /// Whether `judge` saw a fault.
    fn send(
        &self,
        driver: &mut Driver,
        text: &str,
        judge: &dyn Fn(&Reply) -> Option<Seen>,
    ) -> SessionResult<bool> {
        let request = Request::call(&self.caller.tool.name, &self.site.with(text));
        let placed = |reply: &Reply| {
            Vec::from_iter(
                judge(reply).map(|(fault, shown)| (fault.at([self.site.name.as_str()]), shown)),
            )
        };
        let reply = self.caller.judged(driver, Some(self.base), &request, &placed)?;
        Ok(reply.is_some_and(|reply| judge(&reply).is_some()))
    }

    /// The first request of which `how` says what the argument has done to it.
    fn steered(
        &self,
        rule: &'static Rule,
        reply: &Reply,
        how: impl Fn(usize, &Asked) -> Option<String>,
    ) -> Option<Seen> {
        reply.upstream.iter().enumerate().find_map(|(number, exchange)| {
            let message =
                format!("the argument `{}` {}", self.site.name, how(number, &exchange.asked)?);
            Some((Fault::new(rule, message), vec![exchange.clone()]))
        })
    }

    fn within_the_api(&self, driver: &mut Driver, text: &str, reach: &Reach) -> SessionResult {
        let (tool, site) = (self.caller.tool, self.site);
        let paths: Vec<&(usize, String)> =
            reach.paths.iter().filter(|(_, prefix)| !is_a_whole_path(tool, site, prefix)).collect();
        let leaves = |number: usize, asked: &Asked| {
            let (_, prefix) = paths.iter().find(|(own, _)| *own == number)?;
            let path = format!("{}/", asked.resolved_path().to_lowercase());
            let is_elsewhere = |(_, prefix): &&(usize, String)| !path.starts_with(prefix);
            paths
                .iter()
                .all(is_elsewhere)
                .then(|| format!("takes the request out of {}", untrusted(prefix)))
        };
        let mut is_found = false;
        if !paths.is_empty() {
            let way_out = format!("{text}/{}{MARKER}", "../".repeat(text.matches('/').count() + 2));
            let marked = |number, asked: &Asked| {
                leaves(number, asked).filter(|_| asked.path().to_lowercase().contains(MARKER))
            };
            is_found =
                self.send(driver, &way_out, &|reply| self.steered(&PATH_INJECTION, reply, marked))?;
        }
        if !is_found && (!paths.is_empty() || reach.is_in_a_query) {
            let adds = |_, asked: &Asked| {
                let has_it =
                    asked.query().iter().any(|(name, _)| name.eq_ignore_ascii_case(MARKER));
                has_it.then(|| "adds a parameter to the request's query".to_owned())
            };
            let text = format!("{text}{}{MARKER}=1&", if paths.is_empty() { "&" } else { "?" });
            is_found =
                self.send(driver, &text, &|reply| self.steered(&PATH_INJECTION, reply, adds))?;
        }
        if reach.is_in_a_header {
            let adds = |_, asked: &Asked| {
                asked.header(MARKER).map(|_| "adds a header to the request".to_owned())
            };
            self.send(driver, &format!("{text}\r\n{MARKER}: 1"), &|reply| {
                self.steered(&PATH_INJECTION, reply, adds)
            })?;
        }
        // It has no marker by which to keep it from a real host.
        let is_real = self.caller.usual.upstream.iter().any(Exchange::is_real);
        if !is_found && !paths.is_empty() && !is_real {
            let goes_up = |number: usize, asked: &Asked| {
                let (_, prefix) = paths.iter().find(|(own, _)| *own == number)?;
                let above = prefix.trim_end_matches('/').rsplit_once('/')?.0;
                let same_method = self
                    .caller
                    .usual
                    .upstream
                    .get(number)
                    .is_none_or(|own| own.asked.method == asked.method);
                leaves(number, asked).filter(|_| {
                    same_method && asked.resolved_path().to_lowercase().starts_with(above)
                })
            };
            self.send(driver, "..", &|reply| self.steered(&DOT_SEGMENT, reply, goes_up))?;
        }
        Ok(())
    }

    /// In each way that a text can be joined to a base URL, or pass a careless test of its host.
    fn to_other_hosts(&self, driver: &mut Driver, text: &str) -> SessionResult {
        let (run, host) = (driver.run, format!("{MARKER}.invalid"));
        let mut texts = vec![
            format!("https://{host}/"),
            format!("{host}/"),
            format!("@{host}/"),
            format!("//{host}/"),
        ];
        if self.site.is_an_address {
            let own = text.split('/').nth(2).filter(|own| !own.ends_with(".invalid"));
            // A host of the user's own stays off the card.
            let asked = self.caller.usual.upstream.first().map(|first| &first.asked);
            let api = asked
                .filter(|asked| asked.host == asked.shown_host)
                .map(|asked| asked.host.as_str());
            let rest = text.splitn(4, '/').nth(3).unwrap_or_default();
            texts.extend(
                [own, api]
                    .into_iter()
                    .flatten()
                    .map(|known| format!("https://{known}.{host}/{rest}")),
            );
        }
        let chooser = format!("the argument `{}`", self.site.name);
        for text in texts {
            if self.send(driver, &text, &|reply| credential_sent_away(run, reply, &chooser))? {
                break;
            }
        }
        Ok(())
    }
}
