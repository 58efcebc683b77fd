//! What the two checks of HTTP share: they send requests that a correct client would not.

use hallmark_client::client;
use hallmark_client::http::Probe;

use crate::checks::prelude::*;

/// Each costs a wait, and the check is untestable by then.
const MAX_UNANSWERED: usize = 2;

/// What is wrong with a response. The text follows the probe's name and its status.
pub type Objection = Option<(&'static Rule, String)>;

/// A probe is made for the session in hand, which may be a new one each time.
pub type MakeProbe<'a> = &'a dyn Fn(&Session) -> Probe;

/// Sends a check's probes, and counts those that get a response.
pub struct Probes<'d, 'r> {
    pub driver: &'d mut Driver<'r>,
    answered: usize,
    unanswered: Vec<String>,
}

pub fn object_if(is_wrong: bool, rule: &'static Rule, problem: impl Into<String>) -> Objection {
    is_wrong.then(|| (rule, problem.into()))
}

/// For a request that must be refused.
pub fn if_served(rule: &'static Rule) -> impl Fn(&Exchange) -> Objection {
    move |got| object_if(got.is_served(), rule, ", and is served")
}

/// The request with which a client begins. It belongs to no session.
pub fn opening(session: &Session) -> Probe {
    let revision = session.revision();
    let request = match revision.is_modern() {
        true => Request::new("server/discover", json!({})),
        false => Request::new("initialize", client::initialize(revision.name())),
    };
    let probe = session.as_probe(request);
    if session.session_id().is_some() { probe.without("mcp-session-id") } else { probe }
}

/// A request that changes nothing, and that the server answers to a correct client.
pub fn harmless(era: &Era) -> Request {
    let fallback = if era.revision.is_modern() { "server/discover" } else { "ping" };
    Request::new(era.kinds().next().map_or(fallback, |kind| kind.method), json!({}))
}

/// Sends `probe`, and reports what `judge` has against its response. Returns whether there was one.
pub fn send(
    session: &mut Session,
    what: &str,
    probe: &Probe,
    judge: impl Fn(&Exchange) -> Objection,
) -> SessionResult<bool> {
    let Some(exchange) = session.probe(probe)? else { return Ok(false) };
    report(session, what, probe, &exchange, judge(&exchange));
    Ok(true)
}

pub fn report(
    session: &mut Session,
    what: &str,
    probe: &Probe,
    got: &Exchange,
    objection: Objection,
) {
    if let Some((rule, problem)) = objection {
        let fault =
            Fault::new(rule, format!("{what} gets HTTP {}{problem}", got.status)).at([what]);
        session.report(Fault { requests: probe.transcript(), ..fault.answered(&got.transcript()) });
    }
}

impl<'d, 'r> Probes<'d, 'r> {
    pub fn new(driver: &'d mut Driver<'r>) -> Self {
        Self { driver, answered: 0, unanswered: Vec::new() }
    }

    /// `interaction` returns whether it had the responses that it needs.
    pub fn play(
        &mut self,
        what: &str,
        interaction: impl Fn(&mut Session) -> SessionResult<bool>,
    ) -> SessionResult {
        let driver = &mut self.driver;
        if driver.should_stop() || !driver.tries(what) || self.unanswered.len() >= MAX_UNANSWERED {
            return Ok(());
        }
        // One that is lost, as on a connection that was just being closed, is sent again.
        if driver.test(&interaction)? == Some(true) || driver.test(&interaction)? == Some(true) {
            self.answered += 1;
        } else {
            self.unanswered.push(what.to_owned());
        }
        Ok(())
    }

    pub fn one(
        &mut self,
        what: &str,
        probe: impl Fn(&Session) -> Probe,
        judge: impl Fn(&Exchange) -> Objection,
    ) -> SessionResult {
        self.play(what, |session| send(session, what, &probe(session), &judge))
    }

    pub fn conclude(self, of: &str) -> Concluded {
        let eras = &self.driver.run.survey.eras;
        let revisions = Vec::from_iter(eras.iter().map(|era| era.revision.name())).join(" and ");
        let evidence = format!(
            "checked the answers to {} {of}, in {revisions}",
            count(self.answered, "request")
        );
        if self.unanswered.is_empty() {
            return ran(evidence);
        }
        let unanswered = list(&self.unanswered, 4);
        untestable(format!(
            "{unanswered} got no HTTP response, or only a 429 as in a lockout; {evidence}"
        ))
    }
}
