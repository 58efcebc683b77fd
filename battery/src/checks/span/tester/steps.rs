//! The steps in the words that scenarios use.

use crate::checks::span::prelude::*;

/// What [`Outcome::is`] takes for a success.
pub const OK: &str = "ok";

/// An answer on which the server and the model agree.
pub struct Outcome {
    label: Label,
    answer: Answer,
    named: Value,
}

impl Outcome {
    pub(super) fn new(op: &Op, named: Value, answer: Answer) -> Self {
        let label = match op {
            Op::Register(label, _) | Op::Check { label, .. } | Op::Record { label, .. } => *label,
            _ => UNKNOWN,
        };
        Self { label, answer, named }
    }

    /// A scenario that did not come to what it set out to show has shown nothing.
    pub fn is(self, code: &str) -> ScenarioResult<Self> {
        let came =
            self.answer.as_ref().err().map_or(Some(OK), |refusal| at(refusal, "/code").as_str());
        match came.filter(|came| *came != code) {
            Some(came) => cannot_set_up(format!(
                "the server and the model both come to {came}, and the scenario to {code}"
            )),
            None => Ok(self),
        }
    }

    /// The same for members that were worked out without the model.
    pub fn has(self, members: Value) -> ScenarioResult<Self> {
        match difference(&members, &self.named, "") {
            Some(how) => cannot_set_up(format!("by the server and by the model, {how}")),
            None => Ok(self),
        }
    }

    /// The label of what it made.
    pub fn made(self) -> ScenarioResult<Label> {
        Ok(self.is(OK)?.label)
    }

    /// Its `data` as it came.
    pub fn data(self) -> ScenarioResult<Value> {
        Ok(self.is(OK)?.answer.unwrap_or_default())
    }
}

impl Tester<'_> {
    pub fn fresh(&self) -> Label {
        self.model.last_label + 1
    }

    pub fn terms(&self, node: Label) -> Terms {
        self.model.effective(node)
    }

    pub fn watch_refusals(&mut self) -> ScenarioResult {
        self.step(Op::WatchRefusals).map(drop)
    }

    pub fn clock(&mut self, moment: Moment) -> ScenarioResult {
        self.step(Op::Clock(moment)).map(drop)
    }

    pub fn register(&mut self, root: &Root) -> ScenarioResult<Outcome> {
        self.step(Op::Register(self.fresh(), root.clone()))
    }

    /// Registers a root with a `mandate_id` of its own.
    pub fn register_new(&mut self, root: Root) -> ScenarioResult<Label> {
        self.register(&Root { number: 1_000 + self.fresh(), ..root })?.made()
    }

    pub fn root(&mut self, terms: &Terms) -> ScenarioResult<Label> {
        self.register_new(Root::of(terms))
    }

    pub fn check(&mut self, parent: Label, child: &Terms) -> ScenarioResult<Outcome> {
        self.step(Op::Check { label: self.fresh(), parent, child: child.clone() })
    }

    pub fn record(
        &mut self,
        parent: Label,
        child: &Terms,
        check: Option<Label>,
    ) -> ScenarioResult<Outcome> {
        self.step(Op::Record { label: self.fresh(), parent, child: child.clone(), check })
    }

    /// A check and its record, which must both succeed.
    pub fn spawn(&mut self, parent: Label, child: &Terms) -> ScenarioResult<Label> {
        let check = self.check(parent, child)?.made()?;
        self.record(parent, child, Some(check))?.made()
    }

    /// Spawns a child with all that `parent` may give.
    pub fn spawn_widest(&mut self, parent: Label) -> ScenarioResult<Label> {
        self.spawn(parent, &self.terms(parent).child())
    }

    /// Only checks such a child.
    pub fn check_widest(&mut self, parent: Label) -> ScenarioResult<Outcome> {
        self.check(parent, &self.terms(parent).child())
    }

    /// Only records such a child.
    pub fn record_widest(
        &mut self,
        parent: Label,
        check: Option<Label>,
    ) -> ScenarioResult<Outcome> {
        self.record(parent, &self.terms(parent).child(), check)
    }

    /// The child must be refused so at a check, and at a record without one.
    pub fn is_refused(
        &mut self,
        parent: Label,
        child: &Terms,
        code: &str,
    ) -> ScenarioResult<Outcome> {
        self.check(parent, child)?.is(code)?;
        self.record(parent, child, None)?.is(code)
    }

    /// As [`Self::is_refused`], for a child with all that `parent` may give.
    pub fn cannot_spawn(&mut self, parent: Label, code: &str) -> ScenarioResult<Outcome> {
        self.is_refused(parent, &self.terms(parent).child(), code)
    }

    /// Starts a server and has it answer a call, so that it is not the slower for being new.
    pub fn warm_up(&mut self, server: usize) -> ScenarioResult {
        self.env.unrecorded(|env| {
            let tickets = env.post(server, "spawn_record", &[json!({})])?;
            tickets
                .into_iter()
                .try_for_each(|ticket| env.collect(server, "spawn_record", ticket).map(drop))
        })
    }

    /// Tells the model of a record that succeeded outside [`Self::step`].
    pub fn catch_up(&mut self, record: &Op, node_id: &Value) -> ScenarioResult {
        let (label, mut record) = (self.fresh(), record.clone());
        if let Op::Record { label: own, .. } = &mut record {
            *own = label;
        }
        let expected = self.model.apply(&record).map(|_| json!({}));
        judge("spawn_record", &expected, &Ok(json!({})))?;
        self.learn(label, node_id)
    }

    /// A new approval.
    pub fn approval(&self, flaw: Option<ApprovalFlaw>) -> Approval {
        Approval { nonce: self.fresh(), flaw }
    }

    pub fn revoke(&mut self, node: Label) -> ScenarioResult<Outcome> {
        self.step(Op::Revoke(node, self.approval(None)))
    }

    pub fn set_budgets(&mut self, node: Label, budgets: Budgets) -> ScenarioResult<Outcome> {
        self.step(Op::SetBudgets(node, budgets, self.approval(None)))
    }
}
