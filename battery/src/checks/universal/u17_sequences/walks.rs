//! Sequences of valid calls, in which later calls are about what earlier ones made or removed.

use hallmark_client::Halt;
use hallmark_core::rules::CRASH_OR_FREEZE;
use hallmark_generate::{Inputs, seeded_runner};
use hallmark_runner::{Call, Driver, Route};
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::sample::Index;
use proptest::strategy::ValueTree;

use super::SPEC;
use crate::checks::kind::{Kind, kinship};
use crate::checks::state;

/// One random sequence for so many of `--cases`, each of so many calls.
const CASES_EACH: u32 = 20;
const LENGTH: usize = 24;

/// So many tools are asked about a thing that has just been removed.
const MOURNERS: usize = 24;

#[derive(Default)]
pub struct Walked {
    pub sequences: usize,
    pub calls: usize,
}

struct Member<'r> {
    route: &'r Route,
    kind: Kind,
    inputs: Inputs,
}

impl Member<'_> {
    fn about(&self, other: &Call) -> Call {
        let Call { tool, arguments, .. } = &self.route.call;
        Call::new(tool, self.inputs.adapted(arguments, &other.subjects()))
    }
}

impl Walked {
    /// `next` makes each call from those before it, whose ids are known by then.
    fn walk(
        &mut self,
        driver: &mut Driver,
        setup: &[Call],
        mut next: impl FnMut(&[Call]) -> Option<Call>,
    ) -> Result<(), Halt> {
        if driver.has_noted(&CRASH_OR_FREEZE) {
            return Ok(());
        }
        driver.start_over(setup)?;
        self.sequences += 1;
        let mut played = Vec::new();
        while let Some(call) = next(&played) {
            self.calls += 1;
            match driver.examine(|session| call.play(session))? {
                Some(reply) if !reply.is_silence() => played.push(call),
                _ => break,
            }
        }
        Ok(())
    }
}

pub fn play(driver: &mut Driver) -> Result<Walked, Halt> {
    let (run, mut walked) = (driver.run, Walked::default());
    for calls in run.past_calls(&SPEC, None, |rule| rule == CRASH_OR_FREEZE.name) {
        if let Some(last) = state::lead_up(driver, calls)? {
            driver.examine(|session| last.play(session))?;
        }
    }
    let member = |(tool, route)| {
        Some(Member { route, kind: Kind::of(tool), inputs: run.inputs(tool).ok()? })
    };
    let mut members: Vec<Member> = state::reached(driver).filter_map(member).collect();
    if members.is_empty() {
        return Ok(walked);
    }
    // Each tool before anything has been made for it.
    members.sort_by_key(|member| member.kind == Kind::Creator);
    walked.walk(driver, &[], |played| Some(members.get(played.len())?.route.call.clone()))?;

    for Member { route, .. } in members.iter().filter(|member| member.kind == Kind::Destroyer) {
        let mut mourners: Vec<&Member> = members.iter().collect();
        mourners.sort_by_key(|other| {
            std::cmp::Reverse(kinship(&other.route.call.tool, &route.call.tool))
        });
        mourners.truncate(MOURNERS);
        // One that creates would bring it back for the rest.
        mourners.sort_by_key(|other| (other.kind == Kind::Creator, other.kind));
        let mut calls = [route.call.clone()]
            .into_iter()
            .chain(mourners.iter().map(|other| other.about(&route.call)));
        walked.walk(driver, &route.setup, |_| calls.next())?;
    }

    let mut runner = seeded_runner(driver.seed ^ 1);
    for _ in 0..run.options.test.cases.div_ceil(CASES_EACH) {
        let Ok(steps) = vec(any::<(Index, Index, u8)>(), LENGTH).new_tree(&mut runner) else {
            break;
        };
        let steps = steps.current();
        walked.walk(driver, &run.atlas().base, |played| {
            let (member, subject, manner) = steps.get(played.len())?;
            let member = member.get(&members);
            let Call { tool, arguments, .. } = &member.route.call;
            Some(match manner % 4 {
                0 => {
                    let mut sites = member.inputs.markable(arguments);
                    sites.retain(|site| member.kind == Kind::Creator || !site.is_identifier);
                    Call::new(
                        tool,
                        member.inputs.marked(
                            arguments,
                            &sites,
                            &mut (200_000 + 10 * played.len() as u32),
                        ),
                    )
                }
                1 | 2 if !played.is_empty() => member.about(subject.get(played)),
                _ => Call::new(tool, arguments.clone()),
            })
        })?;
    }
    Ok(walked)
}
