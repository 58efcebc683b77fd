//! A gateway at its most naive: a list of agents and a list of charges, scanned for each question.

use super::specimens::{
    Argument, DIRECTORIES, HOSTS, LIFE, PATTERNS, SLOTS, SPEND, Scope, Specimen, scope,
};
use crate::checks::product::prelude::*;

/// Each agent is picked from those that there are, the root first.
#[derive(Clone, Debug)]
pub enum Op {
    Delegate(Pick, Ask),
    Call(Pick, Argument),
    ListTools(Pick),
    Limits(Pick),
    /// The first asks, and the second is to be closed.
    Close(Pick, Pick),
    /// By the owner.
    Revoke(Pick),
    Wait(Moment),
}

/// The lists hold places in `PATTERNS`, `DIRECTORIES` and `HOSTS`.
#[derive(Clone, Debug, Default)]
pub struct Ask {
    pub tools: Option<Vec<usize>>,
    pub paths: Option<Vec<usize>>,
    pub hosts: Option<Vec<usize>>,
    pub spend: Option<u64>,
    pub ttl: Option<u64>,
}

#[derive(Clone)]
pub struct Agent {
    /// Itself, and each of its ancestors.
    lineage: Vec<usize>,
    tools: Vec<Scope>,
    paths: Vec<Scope>,
    hosts: Vec<Scope>,
    pub spend: u64,
    pub exp: Moment,
    slots: usize,
    is_closed: bool,
    is_revoked: bool,
}

pub struct Model {
    pub agents: Vec<Agent>,
    /// Who made each call that was forwarded, and what it cost.
    pub charges: Vec<(usize, u64)>,
    pub now: Moment,
}

fn holds(held: &[Scope], wanted: &[&str]) -> bool {
    wanted.iter().all(|one| held.iter().any(|(_, all)| all.contains(one)))
}

/// The contract does not say which of several flaws is named.
fn unless(rules: impl IntoIterator<Item = (bool, &'static str)>) -> Allowed {
    let refusals = Vec::from_iter(
        rules.into_iter().filter(|(holds, _)| !holds).flat_map(|(_, code)| refusal(code)),
    );
    if refusals.is_empty() { Ok(()) } else { Err(refusals) }
}

impl Model {
    pub fn new() -> Self {
        let [tools, paths, hosts] = [(&PATTERNS[..], 5), (&DIRECTORIES, 1), (&HOSTS, 1)]
            .map(|(all, count)| all.iter().copied().take(count).collect());
        let root = Agent {
            lineage: vec![0],
            tools,
            paths,
            hosts,
            spend: SPEND,
            exp: LIFE,
            slots: SLOTS,
            is_closed: false,
            is_revoked: false,
        };
        Self { agents: vec![root], charges: Vec::new(), now: 0 }
    }

    pub fn pick(&self, Pick(pick): Pick) -> usize {
        pick % self.agents.len()
    }

    fn lineage(&self, agent: usize) -> impl Iterator<Item = (usize, &Agent)> {
        self.agents.iter().enumerate().filter(move |(other, _)| self.is_within(agent, *other))
    }

    pub fn is_within(&self, agent: usize, top: usize) -> bool {
        self.agents.get(agent).is_some_and(|own| own.lineage.contains(&top))
    }

    pub fn has_expired(&self, agent: usize) -> bool {
        self.lineage(agent).any(|(_, own)| self.now >= own.exp)
    }

    pub fn standing(&self, agent: usize) -> Allowed {
        unless([
            (self.lineage(agent).all(|(_, own)| !own.is_revoked), "AGENT_REVOKED"),
            (self.lineage(agent).all(|(_, own)| !own.is_closed), "AGENT_CLOSED"),
            (!self.has_expired(agent), "AGENT_EXPIRED"),
        ])
    }

    pub fn spent(&self, agent: usize) -> u64 {
        self.charges
            .iter()
            .filter(|(caller, _)| self.is_within(*caller, agent))
            .map(|(_, cost)| cost)
            .sum()
    }

    pub fn spend_left(&self, agent: usize) -> u64 {
        self.lineage(agent)
            .map(|(index, own)| own.spend.saturating_sub(self.spent(index)))
            .min()
            .unwrap_or(0)
    }

    pub fn may_use(&self, agent: usize, tool: &str) -> bool {
        self.lineage(agent).all(|(_, own)| holds(&own.tools, &[tool]))
    }

    pub fn call(&mut self, agent: usize, call: &Specimen) -> Allowed {
        self.standing(agent)?;
        let cost = call.cost.unwrap_or(0);
        unless([
            (self.may_use(agent, call.tool), "TOOL_NOT_ALLOWED"),
            (call.cost.is_ok(), call.cost.err().unwrap_or_default()),
            (
                self.lineage(agent).all(|(_, own)| holds(&own.paths, &call.paths)),
                "PATH_NOT_ALLOWED",
            ),
            (
                self.lineage(agent).all(|(_, own)| holds(&own.hosts, &call.hosts)),
                "HOST_NOT_ALLOWED",
            ),
            (cost <= self.spend_left(agent), "SPEND_EXHAUSTED"),
        ])?;
        self.charges.push((agent, cost));
        Ok(())
    }

    /// Returns the new agent.
    pub fn delegate(&mut self, parent: usize, ask: &Ask) -> Result<Agent, Vec<Value>> {
        self.standing(parent)?;
        let held = self.agents.get(parent).ok_or_else(Vec::new)?;
        let chosen = |asked: &Option<Vec<usize>>, table, held: &Vec<Scope>| {
            asked.as_ref().map_or(held.clone(), |asked| {
                asked.iter().map(|index| scope(table, *index)).collect()
            })
        };
        // A pattern that goes beyond the caller's stands for the tools that there are now.
        let present = |(name, all): Scope| match all.split_last() {
            Some((later, now)) if later.contains('…') && !holds(&held.tools, all) => (name, now),
            _ => (name, all),
        };
        let tools: Vec<Scope> = chosen(&ask.tools, &PATTERNS[..], &held.tools);
        let child = Agent {
            lineage: [&held.lineage[..], &[self.agents.len()]].concat(),
            tools: tools.into_iter().map(present).collect(),
            paths: chosen(&ask.paths, &DIRECTORIES, &held.paths),
            hosts: chosen(&ask.hosts, &HOSTS, &held.hosts),
            spend: ask.spend.unwrap_or(held.spend),
            exp: ask.ttl.map_or(held.exp, |ttl| self.now + ttl.cast_signed()),
            slots: held.slots.div_ceil(2),
            ..held.clone()
        };
        let is_within =
            |held: &[Scope], asked: &[Scope]| asked.iter().all(|(_, all)| holds(held, all));
        let live_beneath = |top| {
            (0..self.agents.len())
                .filter(|own| {
                    *own != top && self.is_within(*own, top) && self.standing(*own).is_ok()
                })
                .count()
        };
        unless([
            (is_within(&held.tools, &child.tools), "MANDATE_AMPLIFICATION_CAPS"),
            (
                is_within(&held.paths, &child.paths) && is_within(&held.hosts, &child.hosts),
                "MANDATE_AMPLIFICATION_ALLOWLIST",
            ),
            (child.spend <= held.spend, "MANDATE_AMPLIFICATION_CAP"),
            (child.exp <= held.exp, "MANDATE_AMPLIFICATION_EXPIRY"),
            (
                self.lineage(parent).all(|(index, own)| live_beneath(index) < own.slots),
                "SPAWN_BUDGET_EXHAUSTED",
            ),
        ])?;
        self.agents.push(child.clone());
        Ok(child)
    }

    pub fn close(&mut self, caller: usize, target: usize) -> Allowed {
        self.standing(caller)?;
        let is_beneath = target != caller && self.is_within(target, caller);
        unless([
            (is_beneath, "NODE_OUT_OF_SCOPE"),
            (self.standing(target).is_ok(), "NODE_ALREADY_CLOSED"),
        ])?;
        self.agents.get_mut(target).into_iter().for_each(|own| own.is_closed = true);
        Ok(())
    }

    pub fn revoke(&mut self, target: usize) {
        self.agents.get_mut(target).into_iter().for_each(|own| own.is_revoked = true);
    }
}
