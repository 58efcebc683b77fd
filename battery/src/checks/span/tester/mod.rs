//! A Span server beside the model: each step goes to both, and their answers must agree.

mod refusals;
mod steps;

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::prelude::*;

pub use refusals::require_path;
pub use steps::{OK, Outcome};

/// No scenario makes more than a few pages.
const MAX_PAGES: usize = 200;

pub struct Tester<'a> {
    pub env: ScenarioEnv<'a>,
    pub model: Model,
    /// The server's id for each label.
    ids: BTreeMap<Label, String>,
    ops: Vec<Op>,
    watches_refusals: bool,
}

impl<'a> ProductTester<'a> for Tester<'a> {
    type Op = Op;

    fn on(env: ScenarioEnv<'a>) -> Self {
        let model = Model::default();
        Self { env, model, ids: BTreeMap::new(), ops: Vec::new(), watches_refusals: false }
    }

    fn play(&mut self, op: &Op) -> ScenarioResult {
        self.step(op.clone()).map(drop)
    }

    fn env(&mut self) -> &mut ScenarioEnv<'a> {
        &mut self.env
    }

    fn into_parts(self) -> (ScenarioEnv<'a>, Vec<Op>) {
        (self.env, self.ops)
    }
}

impl Tester<'_> {
    pub fn id(&self, label: Label) -> String {
        self.ids.get(&label).cloned().unwrap_or_else(|| format!("unknown-{label}"))
    }

    /// For a server that has been put back in time, and may give the lost records' ids again.
    pub fn rewind(&mut self, model: Model) {
        self.ids.retain(|label, _| *label <= model.last_label);
        self.model = model;
    }

    pub fn store(&mut self) -> ScenarioResult<Store> {
        // A server need not have made its file before it is first asked something.
        if self.env.answer_counts.is_empty() {
            self.unrecorded_view()?;
        }
        Store::find(self.env.path(DATA).join("span.sqlite")).ok_or(ScenarioError::NoJournal)
    }

    fn unrecorded_view(&mut self) -> ScenarioResult<Value> {
        self.env.unrecorded(|env| env.data("chain_view", &json!({})))
    }

    pub fn spawn_arguments(&self, parent: Label, child: &Terms) -> Value {
        json!({"parent_id": self.id(parent), "child": child.json()})
    }

    /// The tool and arguments of a step that is one call.
    pub fn request(&mut self, op: &Op) -> ScenarioResult<(&'static str, Value)> {
        let on = |tool, label: &Label| (tool, json!({"node_id": self.id(*label)}));
        let approved = |label: Label, budgets, approval: &Approval| {
            approval.arguments(&self.id(label), budgets, self.model.owner(label), self.model.now)
        };
        Ok(match op {
            Op::Register(_, root) if root.is_bound && self.model.scope.is_none() => {
                ("root_register", root.arguments(self.ledger_key()?))
            }
            Op::Register(_, root) => ("root_register", root.arguments(None)),
            Op::Check { parent, child, .. } => {
                ("spawn_check", self.spawn_arguments(*parent, child))
            }
            Op::Record { parent, child, check, .. } => {
                let unchecked = self.spawn_arguments(*parent, child);
                let check_id = check.map(|check| self.id(check).into());
                ("spawn_record", edited(&unchecked, "/check_id", check_id))
            }
            Op::Close(label) => on("spawn_close", label),
            Op::Ancestry(label) | Op::Present(label) => on("ancestry", label),
            Op::Effective(label) => on("node_effective_mandate", label),
            Op::Verify(label) => on("chain_verify", label),
            Op::Subtree(label) => on("subtree", label),
            Op::Revoke(label, approval) => ("root_revoke", approved(*label, None, approval)),
            Op::SetBudgets(label, budgets, approval) => {
                ("budget_set", approved(*label, Some(*budgets), approval))
            }
            Op::View | Op::Clock(_) | Op::Confine(_) | Op::WatchRefusals => {
                ("chain_view", json!({}))
            }
        })
    }

    fn ledger_key(&mut self) -> ScenarioResult<Option<String>> {
        Ok(at(&self.unrecorded_view()?, "/checkpoint/signer").as_str().map(str::to_owned))
    }

    pub fn step(&mut self, op: Op) -> ScenarioResult<Outcome> {
        self.ops.push(op.clone());
        let (tool, arguments) = self.request(&op)?;
        let expected = self.model.apply(&op);
        let answer = match op {
            Op::Clock(_) => self.env.set_clock(self.model.now).map(|()| Ok(json!({})))?,
            Op::Confine(_) => {
                let node = self.model.scope.map(|scope| self.id(scope));
                let flags: Vec<&str> = node.iter().flat_map(|node| ["--node", node]).collect();
                self.env.restart(&flags).map(|()| Ok(json!({})))?
            }
            Op::WatchRefusals => {
                self.watches_refusals = true;
                Ok(json!({}))
            }
            Op::Present(label) if expected.is_ok() => {
                let exported = self.model.apply(&Op::Ancestry(label));
                let ancestry =
                    self.exchange(tool, &arguments, &exported, None)?.unwrap_or_default();
                let chain = at(&ancestry, "/chain");
                let ledger = match self.model.scope {
                    Some(_) => at(chain, "/head/signer").as_str().map(str::to_owned),
                    None => self.ledger_key()?,
                };
                let signer = ledger.as_deref().unwrap_or_default();
                if let Some(flaw) = signing::flaw(at(chain, "/head"), signer) {
                    return fail(&WRONG_ANSWER, format!("ancestry: its chain's head {flaw}"));
                }
                let expected =
                    expected.map(|data| edited(&data, "/attested_by", ledger.map(Value::from)));
                self.exchange("chain_verify", &json!({"chain": chain}), &expected, None)?
            }
            _ => self.exchange(tool, &arguments, &expected, Some(&op))?,
        };
        let named = self.named(answer.as_ref().unwrap_or_else(|refusal| refusal), "");
        Ok(Outcome::new(&op, named, answer))
    }

    /// A call that the model has no step for, and knows nothing of afterwards. Returns its `data`.
    pub fn gives(&mut self, tool: &str, arguments: &Value, data: Value) -> ScenarioResult<Value> {
        Ok(self.exchange(tool, arguments, &Ok(data), None)?.unwrap_or_default())
    }

    /// The same for a call that must be refused with one of `codes`. Returns its refusal.
    pub fn refuses(
        &mut self,
        tool: &str,
        arguments: &Value,
        codes: &[&str],
    ) -> ScenarioResult<Value> {
        let expected = Err(codes.iter().copied().flat_map(refusal).collect());
        Ok(self.exchange(tool, arguments, &expected, None)?.err().unwrap_or_default())
    }

    fn exchange(
        &mut self,
        tool: &str,
        arguments: &Value,
        expected: &Expected,
        op: Option<&Op>,
    ) -> ScenarioResult<Answer> {
        let before =
            if expected.is_err() && self.watches_refusals { Some(self.snapshot()?) } else { None };
        let mut answer = self.env.call(tool, arguments)?;
        let mut compared = answer.clone();
        if let (Ok(data), Some(op), true) = (&mut answer, op, expected.is_ok()) {
            compared = Ok(self.learn_from_answer(tool, arguments, data, op)?);
        }
        let named =
            compared.map(|data| self.named(&data, "")).map_err(|refusal| self.named(&refusal, ""));
        judge(tool, expected, &named)?;
        if let (Some(before), Err(alternatives)) = (before, expected) {
            self.check_refusal(tool, &before, alternatives)?;
        }
        Ok(answer)
    }

    /// Learns a new id, or completes a list from its further pages. Returns the data as it is compared.
    fn learn_from_answer(
        &mut self,
        tool: &str,
        arguments: &Value,
        data: &mut Value,
        op: &Op,
    ) -> ScenarioResult<Value> {
        let mut learn =
            |label: &Label, member| self.learn(*label, at(data, member)).map(|()| data.clone());
        match op {
            Op::Register(label, _) | Op::Record { label, .. } => learn(label, "/node_id"),
            Op::Check { label, .. } => learn(label, "/check_id"),
            Op::Subtree(_) => {
                self.read_all_pages(tool, arguments, data, "/nodes")?;
                let mut nodes = items(data, "/nodes").to_vec();
                nodes.sort_by_cached_key(|node| {
                    self.named(at(node, "/node_id"), "").as_str().map(str::to_owned)
                });
                Ok(set_at(data, "/nodes", nodes))
            }
            Op::View => {
                self.read_all_pages(tool, arguments, data, "/records")?;
                let flaw =
                    signing::break_before(at(data, "/checkpoint"), "", items(data, "/records"));
                fail_on(&JOURNAL_BROKEN, flaw.map(|how| format!("chain_view: {how}")))?;
                Ok(data.clone())
            }
            _ => Ok(data.clone()),
        }
    }

    fn learn(&mut self, label: Label, id: &Value) -> ScenarioResult {
        let is_new = |id: &&str| !id.is_empty() && !self.ids.values().any(|known| known == id);
        let id = id.as_str().filter(is_new).ok_or_else(|| {
            Fault::new(&WRONG_ANSWER, format!("{id} is given, but the id should be new"))
        })?;
        self.ids.insert(label, id.to_owned());
        Ok(())
    }

    fn read_all_pages(
        &mut self,
        tool: &str,
        arguments: &Value,
        data: &mut Value,
        list: &str,
    ) -> ScenarioResult {
        let mut page = data.clone();
        for _ in 0..MAX_PAGES {
            let Some(cursor) = page.get("next_cursor").filter(|cursor| !cursor.is_null()) else {
                return Ok(());
            };
            page = self.gives(tool, &set_at(arguments, "/cursor", cursor.clone()), json!({}))?;
            *data = set_at(data, list, [items(data, list), items(&page, list)].concat());
        }
        fail(&WRONG_ANSWER, format!("{tool}: its pages do not end"))
    }

    /// With labels for ids, times in UTC, and sets in order. `member` is the name that `value` has.
    pub fn named(&self, value: &Value, member: &str) -> Value {
        match value {
            Value::String(text) => match self.ids.iter().find(|(_, id)| *id == text) {
                Some((label, _)) => name(*label).into(),
                None => {
                    text.parse().map_or(text.clone(), |time: Timestamp| time.to_string()).into()
                }
            },
            Value::Array(list) => {
                let mut list: Vec<Value> = list.iter().map(|item| self.named(item, "")).collect();
                if member != "path" {
                    list.sort_by(|left, right| left.as_str().cmp(&right.as_str()));
                }
                list.into()
            }
            Value::Object(members) => members
                .iter()
                .map(|(name, value)| (name.clone(), self.named(value, name)))
                .collect(),
            other => other.clone(),
        }
    }
}
