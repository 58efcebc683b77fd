//! Walks through the tools on one server until each has succeeded, or nothing more is learnt.
//!
//! Each success adds its arguments, its result and any new file to the harvest, from which the
//! next tools' inputs are made. The server in hand is always in the state that the trail leads to.

use std::collections::BTreeSet;
use std::time::Instant;

use hallmark_client::listing::RESOURCES;
use hallmark_client::{Halt, Reply};
use hallmark_core::json::leaves;
use hallmark_core::offer::{self, Offer};
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_generate::{Inputs, Source, is_lukewarm};
use hallmark_runner::{Atlas, Call, Driver, Route, Tool};
use serde_json::Value;

use crate::checks::answers::{self, is_acknowledged};
use crate::checks::kind::{Kind, kinship};
use crate::checks::{calling, exceptions};

const ROUNDS: usize = 4;

/// The calls that a tool gets in its first round, in a later one, and for a second look.
const FIRST_TRIES: usize = 60;
const LATER_TRIES: usize = 30;
const FEW_TRIES: usize = 4;

/// A tool is left alone once so many calls have lost the server or gone unanswered.
const MAX_MISHAPS: usize = 2;
const MAX_SUSPECTS: usize = 4;

/// So many of the first creations are in every route's brief set-up.
const FOUNDATION: usize = 8;

struct Subject<'r> {
    tool: &'r Tool,
    kind: Kind,
    inputs: Inputs,
    /// The sizes of the trail and the harvest at its last search.
    searched: Option<(usize, usize)>,
    mishaps: usize,
    /// It has succeeded with an answer that does not say "not found", or with a user's example.
    is_solved: bool,
}

/// A successful call. A read is kept only for the ids that it gave.
struct Stop {
    call: Call,
    kind: Kind,
    givers: Vec<usize>,
    is_slow: bool,
}

struct Outcome {
    reply: Reply,
    /// The answer as it reads on any start.
    prose: String,
    offers: Vec<Offer>,
    is_slow: bool,
}

struct Walk<'d, 'r> {
    driver: &'d mut Driver<'r>,
    atlas: Atlas,
    trail: Vec<Stop>,
    /// The tools whose example succeeds on a fresh server, and so need no set-up.
    settled: BTreeSet<&'r str>,
}

pub fn explore(driver: &mut Driver) -> Result<Atlas, Halt> {
    let (run, revision) = (driver.run, driver.revision());
    let subject = |tool| {
        let inputs = run.inputs(tool).ok()?;
        Some(Subject {
            tool,
            kind: Kind::of(tool),
            inputs,
            searched: None,
            mishaps: 0,
            is_solved: false,
        })
    };
    let mut subjects: Vec<Subject> = run
        .tools
        .iter()
        .filter(|tool| tool.is_free_to_call(revision))
        .filter_map(subject)
        .collect();
    // Those that need least come first, and what they give feeds the rest.
    subjects.sort_by_key(|subject| {
        (subject.kind, hallmark_core::schema::required(subject.tool.input_schema()).count())
    });
    let mut walk =
        Walk { driver, atlas: Atlas::default(), trail: Vec::new(), settled: BTreeSet::new() };
    match walk.go(&mut subjects) {
        // The checks will meet that too, and say so.
        Ok(()) | Err(Halt::NoStart(_)) => Ok(walk.atlas),
        Err(halt) => Err(halt),
    }
}

impl<'r> Walk<'_, 'r> {
    fn go(&mut self, subjects: &mut [Subject<'r>]) -> Result<(), Halt> {
        self.stock(subjects);
        subjects.iter_mut().try_for_each(|subject| self.try_example(subject))?;
        if self.settled.len() == subjects.len() {
            return Ok(());
        }
        let keepers = subjects.iter().take_while(|subject| subject.kind != Kind::Destroyer).count();
        let (keepers, destroyers) = subjects.split_at_mut(keepers);
        for _ in 0..ROUNDS {
            let before = (self.writes(), self.atlas.routes.len());
            keepers.iter_mut().try_for_each(|subject| self.visit(subject))?;
            if before == (self.writes(), self.atlas.routes.len()) {
                break;
            }
        }
        let base = self.trail.len();
        self.atlas.base = self.calls(self.needed(&[], |stop| stop.kind != Kind::Reader));
        for destroyer in destroyers {
            self.visit(destroyer)?;
            if !destroyer.is_solved && self.trail.len() > base {
                // Perhaps the one before it has taken what it needs.
                self.trail.truncate(base);
                self.atlas.harvest.forget_from(base);
                self.driver.start_over(&self.atlas.base)?;
                destroyer.searched = None;
                self.visit(destroyer)?;
            }
            // To restore something, it must first have been removed.
            let is_kin = |other: &&mut Subject| kinship(&other.tool.name, &destroyer.tool.name) > 0;
            let waiting =
                keepers.iter_mut().filter(|other| !other.is_solved && destroyer.is_solved);
            for other in waiting.filter(is_kin).take(FEW_TRIES) {
                self.search(other, Vec::new(), FEW_TRIES)?;
            }
        }
        self.atlas.harvest.forget_from(base);
        Ok(())
    }

    fn writes(&self) -> usize {
        self.trail.iter().filter(|stop| stop.kind != Kind::Reader).count()
    }

    /// What is known before the first call.
    fn stock(&mut self, subjects: &[Subject]) {
        let (run, harvest) = (self.driver.run, &mut self.atlas.harvest);
        harvest.gather(run.given.offers.iter().cloned(), Source::Start);
        for resource in
            run.survey.era(self.driver.revision()).iter().flat_map(|era| era.items(RESOURCES))
        {
            harvest.gather(offer::in_arguments("resource", resource), Source::Start);
        }
        for subject in subjects {
            harvest.gather(subject.inputs.mentions(), Source::Mention);
        }
    }

    fn try_example(&mut self, subject: &mut Subject<'r>) -> Result<(), Halt> {
        let Some(example) = calling::examples(self.driver.run, subject.tool).next() else {
            return Ok(());
        };
        let call = Call::new(&subject.tool.name, example.clone());
        if let Some(outcome) = self
            .play(subject, &call)?
            .filter(|seen| seen.reply.accepted().is_some() && seen.reply.obstacle.is_none())
        {
            let is_slow = outcome.is_slow && self.is_slow_again(subject, &call)?;
            self.settle(self.route(call, &[], is_slow));
            self.settled.insert(&subject.tool.name);
            if subject.kind != Kind::Reader {
                self.driver.start_over(&[])?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, subject: &mut Subject<'r>) -> Result<(), Halt> {
        let now = (self.writes(), self.atlas.harvest.len());
        let (last, known) = (subject.searched.replace(now), self.atlas.route(subject.tool));
        let examples = calling::examples(self.driver.run, subject.tool).cloned().collect();
        match (last, known) {
            _ if last == Some(now) => Ok(()),
            (None, _) => self.search(subject, examples, FIRST_TRIES),
            (_, Some(route)) if route.is_slow => Ok(()),
            _ if !subject.is_solved => self.search(subject, examples, LATER_TRIES),
            // A read shows what the writes since have made.
            (Some((writes, _)), Some(route)) if subject.kind == Kind::Reader && writes != now.0 => {
                self.search(subject, vec![route.call.arguments.clone()], FEW_TRIES)
            }
            _ => Ok(()),
        }
    }

    fn search(
        &mut self,
        subject: &mut Subject<'r>,
        given: Vec<Value>,
        tries: usize,
    ) -> Result<(), Halt> {
        let (run, tool) = (self.driver.run, subject.tool);
        subject.inputs.learnt = self.atlas.harvest.clone();
        let (mut search, mut mishaps, mut found) =
            (subject.inputs.search(given), subject.mishaps, None);
        let mut hindered = 0;
        for _ in 0..tries {
            let Some(arguments) = search.next().filter(|_| mishaps < MAX_MISHAPS) else { break };
            let call = Call::new(&tool.name, arguments);
            let Some(outcome) = self.play(subject, &call)?.filter(|seen| !seen.reply.is_silence())
            else {
                mishaps += 1;
                continue;
            };
            // Once a call gets as far as the sandbox lets it, other inputs get no further.
            hindered += usize::from(outcome.reply.obstacle.is_some());
            if hindered >= FEW_TRIES {
                mishaps = MAX_MISHAPS;
            }
            let succeeded = calling::succeeded(run, tool, &call.arguments, &outcome.reply);
            let is_firm = calling::is_example(run, tool, &call.arguments)
                || !is_lukewarm(&outcome.prose)
                || outcome.is_slow;
            if succeeded && is_firm {
                found = Some((call, outcome));
                break;
            } else if succeeded && self.atlas.route(tool).is_none() {
                let givers = subject.inputs.givers(&call.arguments);
                self.settle(self.route(call.clone(), &givers, false));
            }
            search.refused(&call.arguments, &outcome.prose);
        }
        subject.mishaps = mishaps;
        let Some((call, mut outcome)) = found else { return Ok(()) };
        let was_slow = outcome.is_slow;
        outcome.is_slow = was_slow && self.is_slow_again(subject, &call)?;
        subject.is_solved = true;
        let givers = subject.inputs.givers(&call.arguments);
        if !self.settled.contains(&*tool.name) {
            self.settle(self.route(call.clone(), &givers, outcome.is_slow));
        }
        let second = (subject.kind == Kind::Creator && !was_slow)
            .then(|| self.another(subject, &call.arguments))
            .flatten();
        self.keep(subject.kind, call, givers.clone(), outcome);
        if let Some(second) = second
            && let Some(outcome) = self.play(subject, &second)?
            && is_acknowledged(&second, &outcome.reply)
        {
            self.keep(subject.kind, second, givers, outcome);
        }
        if was_slow && subject.kind != Kind::Reader {
            // The trail does not have the call that was timed.
            self.driver
                .start_over(&self.calls(self.needed(&[], |stop| stop.kind != Kind::Reader)))?;
        }
        Ok(())
    }

    /// A first call may have waited for an import, or for the machine.
    fn is_slow_again(&mut self, subject: &Subject, call: &Call) -> Result<bool, Halt> {
        Ok(self.play(subject, call)?.is_none_or(|again| again.is_slow))
    }

    /// A call that makes a second thing, for the tools that need two: its new names are others.
    fn another(&self, subject: &Subject, arguments: &Value) -> Option<Call> {
        let mut sites = subject.inputs.markable(arguments);
        let is_new = |pointer: &str| {
            arguments.pointer(pointer).is_some_and(|name| !self.atlas.harvest.holds(name))
        };
        sites.retain(|site| site.is_identifier && is_new(&site.pointer));
        let mut last = 100 * self.trail.len() as u32;
        (!sites.is_empty()).then(|| {
            Call::new(&subject.tool.name, subject.inputs.marked(arguments, &sites, &mut last))
        })
    }

    /// `None` if the server was lost.
    fn play(&mut self, subject: &Subject, call: &Call) -> Result<Option<Outcome>, Halt> {
        let run = self.driver.run;
        let slow = run.launch.timeouts.call / 10;
        let outcome = self.driver.consult(|session| {
            let began = Instant::now();
            let reply = call.play(session)?;
            let is_slow = began.elapsed() > slow;
            let mut offers = session.offers(&call.tool, &reply);
            if subject.kind != Kind::Reader && reply.accepted().is_some() {
                let made = run.launch.template.additions(&session.scratch_location());
                offers.extend(made.iter().map(|name| Offer {
                    name: vec!["file".into()],
                    context: Vec::new(),
                    value: format!("{PLACEHOLDER}/{name}").into(),
                }));
            }
            let prose = reply.prose().replace(session.scratch_path(), PLACEHOLDER);
            Ok(Outcome { reply, prose, offers, is_slow })
        })?;
        let reply = outcome.as_ref().map(|outcome| &outcome.reply);
        if reply.is_some_and(Reply::is_silence) {
            // Its defaults may just be slow, as for a tool that waits.
            self.driver.expect_dropped_calls();
        }
        let is_mishandled = |reply| answers::mishandling(reply, &call.arguments, "").is_some();
        let has_raised = |reply| exceptions::fault(reply).is_some();
        if reply.is_none_or(|reply| reply.is_silence() || is_mishandled(reply) || has_raised(reply))
        {
            let (route, is_lost) = (self.route(call.clone(), &[], false), reply.is_none());
            let suspects = self.atlas.suspects.entry(call.tool.clone()).or_default();
            if suspects.len() < if is_lost { MAX_SUSPECTS } else { 1 } {
                suspects.push(route);
            }
        }
        Ok(outcome)
    }

    fn keep(&mut self, kind: Kind, call: Call, givers: Vec<usize>, outcome: Outcome) {
        let (harvest, mut offers) = (&mut self.atlas.harvest, outcome.offers);
        // A read's arguments need not exist, though its answer may repeat them.
        let mut taken = offer::in_arguments(&call.tool, &call.arguments);
        if kind == Kind::Reader {
            let given = leaves(&call.arguments);
            offers.retain(|offer| !given.iter().any(|(_, _, value)| **value == offer.value));
            taken.retain(|offer| {
                offer.value.as_str().is_some_and(|text| text.starts_with(PLACEHOLDER))
            });
        }
        harvest.gather(taken.into_iter().chain(offers), Source::Call(self.trail.len()));
        self.trail.push(Stop { call, kind, givers, is_slow: outcome.is_slow });
        if kind != Kind::Reader {
            self.driver.is_after(&self.calls(self.needed(&[], |stop| stop.kind != Kind::Reader)));
        }
    }

    /// The numbers of the stops that are `wanted` or among `givers`, and of all that those need.
    fn needed(&self, givers: &[usize], wanted: impl Fn(&Stop) -> bool) -> BTreeSet<usize> {
        let mut needed: BTreeSet<usize> = givers.iter().copied().collect();
        for (number, stop) in self.trail.iter().enumerate().rev() {
            if wanted(stop) || needed.contains(&number) {
                needed.extend(stop.givers.iter().copied().chain([number]));
            }
        }
        needed
    }

    fn calls(&self, numbers: BTreeSet<usize>) -> Vec<Call> {
        let stops = numbers.into_iter().filter_map(|number| self.trail.get(number));
        // A read matters only if it gave an id, which another start may spell otherwise.
        let matters = |stop: &&Stop| stop.kind != Kind::Reader || !stop.call.ids().is_empty();
        stops.filter(matters).map(|stop| stop.call.clone()).collect()
    }

    fn route(&self, call: Call, givers: &[usize], is_slow: bool) -> Route {
        let creations = self
            .trail
            .iter()
            .enumerate()
            .filter(|(_, stop)| stop.kind == Kind::Creator && !stop.is_slow);
        let foundation: Vec<usize> = creations
            .map(|(number, _)| number)
            .take(FOUNDATION)
            .chain(givers.iter().copied())
            .collect();
        // What a read listed was made by some write, most likely of a tool with a like name.
        let is_maker =
            |stop: &Stop| stop.kind == Kind::Creator && kinship(&stop.call.tool, &call.tool) > 0;
        Route {
            setup: self.calls(self.needed(givers, |stop| stop.kind != Kind::Reader)),
            brief: self.calls(self.needed(&foundation, |_| false)),
            givers: self.calls(self.needed(givers, is_maker)),
            call,
            is_slow,
        }
    }

    fn settle(&mut self, route: Route) {
        match self.atlas.routes.iter_mut().find(|known| known.call.tool == route.call.tool) {
            Some(known) => *known = route,
            None => self.atlas.routes.push(route),
        }
    }
}
