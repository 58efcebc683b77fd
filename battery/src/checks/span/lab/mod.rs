//! A Span server beside the model: each step goes to both, and their answers must agree.

mod scrutiny;
mod steps;

use std::collections::BTreeMap;

use hallmark_core::Fault;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::{Model, name};
use super::op::{Label, Op};
use crate::checks::product::due::{self, Answer, Due};
use crate::checks::product::rig::{DATA, Rig};
use crate::checks::product::rules::{JOURNAL_BROKEN, WRONG_ANSWER};
use crate::checks::product::store::Store;
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, Stop, at, edited, items, signing};

pub use steps::{OK, Outcome};

/// No scenario makes more than a few pages.
const MAX_PAGES: usize = 200;

pub struct Lab<'a> {
    pub rig: Rig<'a>,
    pub model: Model,
    /// The server's id for each label.
    ids: BTreeMap<Label, String>,
    ops: Vec<Op>,
    scrutinises: bool,
}

impl<'a> Bench<'a> for Lab<'a> {
    type Op = Op;

    fn on(rig: Rig<'a>) -> Self {
        Self {
            rig,
            model: Model::default(),
            ids: BTreeMap::new(),
            ops: Vec::new(),
            scrutinises: false,
        }
    }

    fn play(&mut self, op: &Op) -> Flow {
        self.step(op.clone()).map(drop)
    }

    fn rig(&mut self) -> &mut Rig<'a> {
        &mut self.rig
    }

    fn into_parts(self) -> (Rig<'a>, Vec<Op>) {
        (self.rig, self.ops)
    }
}

impl Lab<'_> {
    pub fn id(&self, label: Label) -> String {
        self.ids.get(&label).cloned().unwrap_or_else(|| format!("unknown-{label}"))
    }

    /// For a server that has been put back in time, and may give the lost records' ids again.
    pub fn rewind(&mut self, model: Model) {
        self.ids.retain(|label, _| *label <= model.last_label);
        self.model = model;
    }

    pub fn store(&mut self) -> Flow<Store> {
        // A server need not have made its file before it is first asked something.
        if self.rig.tally.is_empty() {
            self.rig.aside(|rig| rig.call("chain_view", &json!({})))?.ok();
        }
        Store::find(self.rig.path(DATA).join("span.sqlite")).ok_or(Stop::NoJournal)
    }

    /// The tool and arguments of a step that is one call.
    pub fn request(&mut self, op: &Op) -> Flow<(&'static str, Value)> {
        let on = |tool, label: &Label| (tool, json!({"node_id": self.id(*label)}));
        let now = self.model.now;
        Ok(match op {
            Op::Register(_, root) if root.is_bound && self.model.scope.is_none() => {
                ("root_register", root.arguments(self.ledger_key()?))
            }
            Op::Register(_, root) => ("root_register", root.arguments(None)),
            Op::Check { parent, child, .. } => {
                ("spawn_check", json!({"parent_id": self.id(*parent), "child": child.json()}))
            }
            Op::Record { parent, child, check, .. } => {
                let unchecked = json!({"parent_id": self.id(*parent), "child": child.json()});
                (
                    "spawn_record",
                    edited(&unchecked, "/check_id", check.map(|check| self.id(check).into())),
                )
            }
            Op::Close(label) => on("spawn_close", label),
            Op::Ancestry(label) | Op::Present(label) => on("ancestry", label),
            Op::Effective(label) => on("node_effective_mandate", label),
            Op::Verify(label) => on("chain_verify", label),
            Op::Subtree(label) => on("subtree", label),
            Op::Revoke(label, proof) => (
                "root_revoke",
                proof.arguments(&self.id(*label), None, self.model.owner(*label), now),
            ),
            Op::SetBudgets(label, budgets, proof) => (
                "budget_set",
                proof.arguments(&self.id(*label), Some(*budgets), self.model.owner(*label), now),
            ),
            Op::View | Op::Clock(_) | Op::Confine(_) | Op::Scrutinise => ("chain_view", json!({})),
        })
    }

    pub fn ledger_key(&mut self) -> Flow<Option<String>> {
        let view = self.rig.aside(|rig| rig.call("chain_view", &json!({})))?.unwrap_or_default();
        Ok(at(&view, "/checkpoint/signer").as_str().map(str::to_owned))
    }

    pub fn step(&mut self, op: Op) -> Flow<Outcome> {
        self.ops.push(op.clone());
        let (tool, arguments) = self.request(&op)?;
        let due = self.model.apply(&op);
        let answer = match op {
            Op::Clock(_) => self.rig.set_clock(self.model.now).map(|()| Ok(json!({})))?,
            Op::Confine(_) => {
                let node = self.model.scope.map(|scope| self.id(scope));
                let flags: Vec<&str> = node.iter().flat_map(|node| ["--node", node]).collect();
                self.rig.restart(&flags).map(|()| Ok(json!({})))?
            }
            Op::Scrutinise => Ok(json!({})).inspect(|_| self.scrutinises = true),
            Op::Present(label) if due.is_ok() => {
                let exported = self.model.apply(&Op::Ancestry(label));
                let chain =
                    at(&self.expect(tool, &arguments, &exported)?.unwrap_or_default(), "/chain")
                        .clone();
                let ledger = match self.model.scope {
                    Some(_) => at(&chain, "/head/signer").as_str().map(str::to_owned),
                    None => self.ledger_key()?,
                };
                if let Some(flaw) =
                    signing::flaw(at(&chain, "/head"), &ledger.clone().unwrap_or_default())
                {
                    return Err(Fault::new(
                        &WRONG_ANSWER,
                        format!("ancestry: its chain's head {flaw}"),
                    )
                    .into());
                }
                let due = due.map(|due| edited(&due, "/attested_by", ledger.map(Value::from)));
                self.expect("chain_verify", &json!({"chain": chain}), &due)?
            }
            _ => self.exchange(tool, &arguments, &due, Some(&op))?,
        };
        Ok(Outcome::new(
            &op,
            self.named(answer.as_ref().unwrap_or_else(|refusal| refusal), ""),
            answer,
        ))
    }

    /// A call that the model has no step for, and knows nothing of afterwards.
    pub fn expect(&mut self, tool: &str, arguments: &Value, due: &Due) -> Flow<Answer> {
        self.exchange(tool, arguments, due, None)
    }

    fn exchange(
        &mut self,
        tool: &str,
        arguments: &Value,
        due: &Due,
        op: Option<&Op>,
    ) -> Flow<Answer> {
        let before = if due.is_err() && self.scrutinises { Some(self.snapshot()?) } else { None };
        let mut answer = self.rig.call(tool, arguments)?;
        let mut compared = answer.clone();
        if let (Ok(data), Some(op), true) = (&mut answer, op, due.is_ok()) {
            compared = Ok(self.take_in(tool, arguments, data, op)?);
        }
        let named =
            compared.map(|data| self.named(&data, "")).map_err(|refusal| self.named(&refusal, ""));
        due::judge(tool, due, &named).map_err(Stop::Fault)?;
        if let (Some(before), Err(dues)) = (before, due) {
            self.scrutinise_refusal(tool, &before, dues)?;
        }
        Ok(answer)
    }

    /// Learns a new id, or completes a list from its further pages. Returns the data as it is compared.
    fn take_in(&mut self, tool: &str, arguments: &Value, data: &mut Value, op: &Op) -> Flow<Value> {
        let mut learn =
            |label: &Label, member| self.learn(*label, at(data, member)).map(|()| data.clone());
        match op {
            Op::Register(label, _) | Op::Record { label, .. } => learn(label, "/node_id"),
            Op::Check { label, .. } => learn(label, "/check_id"),
            Op::Subtree(_) => {
                self.read_on(tool, arguments, data, "/nodes")?;
                let mut nodes = items(data, "/nodes").to_vec();
                nodes.sort_by_cached_key(|node| {
                    self.named(at(node, "/node_id"), "").as_str().map(str::to_owned)
                });
                Ok(edited(data, "/nodes", Some(nodes.into())))
            }
            Op::View => {
                self.read_on(tool, arguments, data, "/records")?;
                match signing::break_before(at(data, "/checkpoint"), "", items(data, "/records")) {
                    Some(how) => {
                        Err(Fault::new(&JOURNAL_BROKEN, format!("chain_view: {how}")).into())
                    }
                    None => Ok(data.clone()),
                }
            }
            _ => Ok(data.clone()),
        }
    }

    fn learn(&mut self, label: Label, id: &Value) -> Flow {
        let is_new = |id: &&str| !id.is_empty() && !self.ids.values().any(|known| known == id);
        let id = id.as_str().filter(is_new).ok_or_else(|| {
            Fault::new(&WRONG_ANSWER, format!("{id} is given where a new id is due"))
        })?;
        self.ids.insert(label, id.to_owned());
        Ok(())
    }

    fn read_on(&mut self, tool: &str, arguments: &Value, data: &mut Value, list: &str) -> Flow {
        let mut page = data.clone();
        for _ in 0..MAX_PAGES {
            let Some(cursor) = page.get("next_cursor").filter(|cursor| !cursor.is_null()) else {
                return Ok(());
            };
            page = self
                .expect(tool, &edited(arguments, "/cursor", Some(cursor.clone())), &Ok(json!({})))?
                .unwrap_or_default();
            *data =
                edited(data, list, Some([items(data, list), items(&page, list)].concat().into()));
        }
        Err(Fault::new(&WRONG_ANSWER, format!("{tool}: its pages do not end")).into())
    }

    /// With labels for ids, times in UTC, and sets in order. `member` is the name that `value` has.
    pub fn named(&self, value: &Value, member: &str) -> Value {
        match value {
            Value::String(text) => {
                let label =
                    self.ids.iter().find(|(_, id)| *id == text).map(|(label, _)| name(*label));
                label
                    .or_else(|| Some(text.parse::<Timestamp>().ok()?.to_string()))
                    .unwrap_or_else(|| text.clone())
                    .into()
            }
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
