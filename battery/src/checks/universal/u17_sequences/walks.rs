//! Sequences of valid calls, in which later calls are about what earlier ones made or removed.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::sample::Index;
use proptest::strategy::ValueTree;

use super::SPEC;
use crate::checks::effect::{ToolEffect, shared_words};
use crate::checks::prelude::*;
use crate::checks::state;

/// One random sequence for so many of `--cases`, each of so many calls.
const CASES_EACH: u32 = 20;
const LENGTH: usize = 24;

/// So many tools are asked about a thing that has just been removed.
const FOLLOWERS: usize = 24;

#[derive(Default)]
pub struct Walked {
    pub sequences: usize,
    pub calls: usize,
}

struct ReachedTool<'r> {
    working: &'r WorkingCall,
    kind: ToolEffect,
    inputs: Inputs,
}

impl ReachedTool<'_> {
    fn about(&self, other: &Call) -> Call {
        let Call { tool, arguments, .. } = &self.working.call;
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
    ) -> SessionResult {
        if driver.has_recorded(&CRASH_OR_FREEZE) {
            return Ok(());
        }
        driver.start_over(setup)?;
        self.sequences += 1;
        let mut played = Vec::new();
        while let Some(call) = next(&played) {
            self.calls += 1;
            match driver.test(|session| call.play(session))? {
                Some(reply) if !reply.is_silence() => played.push(call),
                _ => break,
            }
        }
        Ok(())
    }
}

pub fn play(driver: &mut Driver) -> SessionResult<Walked> {
    let (run, mut walked) = (driver.run, Walked::default());
    for calls in run.past_calls(&SPEC, None, |rule| rule == CRASH_OR_FREEZE.name) {
        if let Some(last) = state::lead_up(driver, calls)? {
            driver.test(|session| last.play(session))?;
        }
    }
    let member = |(tool, working)| {
        Some(ReachedTool { working, kind: ToolEffect::of(tool), inputs: run.inputs(tool).ok()? })
    };
    let mut members: Vec<ReachedTool> = state::reached(driver).filter_map(member).collect();
    if members.is_empty() {
        return Ok(walked);
    }
    // Each tool before anything has been made for it.
    members.sort_by_key(|member| member.kind == ToolEffect::Creator);
    walked.walk(driver, &[], |played| Some(members.get(played.len())?.working.call.clone()))?;

    let destroyers = members.iter().filter(|member| member.kind == ToolEffect::Destroyer);
    for ReachedTool { working, .. } in destroyers {
        let mut followers: Vec<&ReachedTool> = members.iter().collect();
        followers.sort_by_key(|other| {
            std::cmp::Reverse(shared_words(&other.working.call.tool, &working.call.tool))
        });
        followers.truncate(FOLLOWERS);
        // One that creates would bring it back for the rest.
        followers.sort_by_key(|other| (other.kind == ToolEffect::Creator, other.kind));
        let questions = followers.iter().map(|other| other.about(&working.call));
        let mut calls = [working.call.clone()].into_iter().chain(questions);
        walked.walk(driver, &working.setup, |_| calls.next())?;
    }

    let mut runner = seeded_runner(driver.seed ^ 1);
    for _ in 0..run.options.test.cases.div_ceil(CASES_EACH) {
        let Ok(steps) = vec(any::<(Index, Index, u8)>(), LENGTH).new_tree(&mut runner) else {
            break;
        };
        let steps = steps.current();
        walked.walk(driver, &run.reachability().shared_setup, |played| {
            let (member, subject, manner) = steps.get(played.len())?;
            let member = member.get(&members);
            let Call { tool, arguments, .. } = &member.working.call;
            Some(match manner % 4 {
                0 => {
                    let mut sites = member.inputs.markable(arguments);
                    sites.retain(|site| member.kind == ToolEffect::Creator || !site.is_identifier);
                    let mut last = 200_000 + 10 * played.len() as u32;
                    Call::new(tool, member.inputs.marked(arguments, &sites, &mut last))
                }
                1 | 2 if !played.is_empty() => member.about(subject.get(played)),
                _ => Call::new(tool, arguments.clone()),
            })
        })?;
    }
    Ok(walked)
}
