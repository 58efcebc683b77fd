//! What holds before 2026-07-28: notifications, the stream, and sessions.

use hallmark_client::http::Probe;

use super::rules::{
    BAD_SESSION_ID, ENDED_SESSION_STATUS, GET_STATUS, NOTIFICATION_STATUS, WEAK_SESSION_ID,
};
use crate::checks::prelude::*;
use crate::checks::universal::probing::{self, Probes};

/// Two random ids of 128 bits, in any spelling, differ in many more places.
const LEAST_DIFFERENCE: usize = 10;

pub fn probe(driver: &mut Driver, probes: &mut Probes, era: &Era) -> SessionResult {
    probes.one(
        driver,
        "a notification",
        |session| session.posting(Step::of([Message::Cancel])),
        |got| {
            let problem = match got.status.as_u16() {
                202 if !got.text.is_empty() => " with a body",
                200..=201 | 203..=299 => ", not 202",
                _ => return None,
            };
            Some((&NOTIFICATION_STATUS, problem.into()))
        },
    )?;
    let judge = |got: &Exchange| {
        // The session has its stream already, and a server may allow only one.
        let is_due = got.is_stream() || [405, 409].contains(&got.status.as_u16());
        (!is_due).then(|| (&GET_STATUS, ", and neither a stream nor 405".into()))
    };
    // One that is held open is a stream whose headers wait for its first event.
    probes.play(driver, "a GET", |session| {
        probing::send(session, "a GET", &Probe::get(), judge).map(|_| true)
    })?;
    if driver.query(|session| Ok(session.session_id().is_some()))? == Some(true) {
        probes.play(driver, "a second initialize", ids)?;
        probes.play(driver, "a DELETE", |session| ending(session, era))?;
    }
    Ok(())
}

fn ids(session: &mut Session) -> SessionResult<bool> {
    let (own, probe) = (session.session_id().unwrap_or_default(), probing::opening(session));
    probing::send(session, "a second initialize", &probe, |got| {
        let other = got.session_id()?;
        let alike = own.iter().zip(other).filter(|(one, other)| one == other).count();
        let differing = own.len().max(other.len()) - alike;
        if !other.iter().all(u8::is_ascii_graphic) {
            Some((&BAD_SESSION_ID, " and a session id that is not visible ASCII".into()))
        } else {
            (differing < LEAST_DIFFERENCE)
                .then(|| (&WEAK_SESSION_ID, format!(" and a session id that differs from the first in {differing} of {} characters", other.len())))
        }
    })
}

fn ending(session: &mut Session, era: &Era) -> SessionResult<bool> {
    let Some(ended) = session.probe(&Probe::delete())? else { return Ok(false) };
    if !ended.status.is_success() {
        return Ok(true);
    }
    let probe =
        session.posting(probing::harmless(era)).after("HTTP DELETE, which ends the session");
    let judge =
        |got: &Exchange| (got.status != 404).then(|| (&ENDED_SESSION_STATUS, ", not 404".into()));
    let answered = probing::send(session, "a request in an ended session", &probe, judge);
    session.usable = false;
    answered
}
