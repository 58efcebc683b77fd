//! Takes each step on the gateways and on the model, and compares.

use std::collections::BTreeMap;
use std::fs;

use super::super::op::Approval;
use super::PROGRAM;
use super::model::{Ask, Model, Op};
use super::specimens::{self, Argument, DIRECTORIES, HOSTS, PATTERNS, POLICY, TOOLS, scope};
use crate::checks::product::prelude::*;

/// The file in scratch where the server behind the gateways notes its calls.
const CALLS: &str = "calls.jsonl";

const OWN_TOOLS: [&str; 3] = ["delegate", "close_agent", "my_limits"];

pub struct Tester<'a> {
    pub env: ScenarioEnv<'a>,
    pub model: Model,
    ids: Vec<String>,
    /// The number of each agent's server. Server 0 has Span's eleven tools.
    gateways: BTreeMap<usize, usize>,
    /// Each call that is due at the server, as that notes it.
    pub forwarded: Vec<Value>,
    played: Vec<Op>,
}

impl<'a> ProductTester<'a> for Tester<'a> {
    type Op = Op;

    fn on(mut env: ScenarioEnv<'a>) -> Self {
        env.may_lack_structure = true;
        Self {
            env,
            model: Model::new(),
            ids: Vec::new(),
            gateways: BTreeMap::new(),
            forwarded: Vec::new(),
            played: Vec::new(),
        }
    }

    fn play(&mut self, op: &Op) -> ScenarioResult {
        self.played.push(op.clone());
        self.set_up()?;
        let pick = |agent: &Pick| self.model.pick(*agent);
        match op {
            Op::Delegate(parent, ask) => self.delegate(pick(parent), ask),
            Op::Call(agent, argument) => self.call(pick(agent), *argument),
            Op::ListTools(agent) => self.list_tools(pick(agent)),
            Op::Limits(agent) => self.limits(pick(agent)),
            Op::Close(caller, target) => self.close(pick(caller), pick(target)),
            Op::Revoke(target) => self.revoke(pick(target)),
            Op::Wait(seconds) => {
                self.model.now += seconds;
                self.env.set_clock(self.model.now)
            }
        }
    }

    fn env(&mut self) -> &mut ScenarioEnv<'a> {
        &mut self.env
    }

    fn into_parts(self) -> (ScenarioEnv<'a>, Vec<Op>) {
        (self.env, self.played)
    }
}

impl Tester<'_> {
    fn scratch(&self) -> String {
        self.env.path("").to_string_lossy().trim_end_matches('/').to_owned()
    }

    pub fn id(&self, agent: usize) -> &str {
        self.ids.get(agent).map_or("", String::as_str)
    }

    /// The root's gateway signs the root.
    pub fn set_up(&mut self) -> ScenarioResult {
        if !self.ids.is_empty() {
            return Ok(());
        }
        specimens::make_files(&self.env.path(""))?;
        fs::write(self.env.path("span.toml"), POLICY)?;
        fs::write(self.env.path("owner.pem"), Key::Owner.pem())?;
        self.env.server(0)?;
        let root = self.unrecorded(|tester| {
            tester.list_tools(0)?;
            tester.env.data("my_limits", &json!({}))
        })?;
        self.ids.push(text_at(&root, "/node_id").to_owned());
        Ok(())
    }

    /// Starts one more gateway for `agent`, and returns its number.
    pub fn start_gateway(&mut self, agent: usize) -> ScenarioResult<usize> {
        let Some(connect) = &self.env.launch.connect_gateway else {
            return cannot_set_up("it has no gateway");
        };
        let mut flags = scratch_flags(&[
            ("--policy", "span.toml"),
            ("--data-dir", DATA),
            ("--key", "owner.pem"),
            ("--test-clock", CLOCK),
        ]);
        flags.extend(self.ids.get(agent).into_iter().flat_map(|id| ["--node".into(), id.clone()]));
        flags.extend([
            "--".into(),
            fs::read_to_string(self.env.path(PROGRAM))?,
            "serve".into(),
            "fixture".into(),
        ]);
        flags.extend(scratch_flags(&[("--record", CALLS)]));
        self.env.start(connect, &flags)
    }

    /// Later requests go to `agent`'s gateway.
    fn act_as(&mut self, agent: usize) -> ScenarioResult {
        let server =
            self.gateways.get(&agent).copied().map_or_else(|| self.start_gateway(agent), Ok)?;
        self.gateways.insert(agent, server);
        if std::mem::replace(&mut self.env.current, server) != server {
            self.env.log_action(&format!(
                "through the gateway of {}",
                self.ids.get(agent).map_or("the root", String::as_str)
            ));
        }
        Ok(())
    }

    fn expect(
        &mut self,
        tool: &str,
        arguments: &Value,
        expected: &Expected,
    ) -> ScenarioResult<Answer> {
        let answer = self.env.call(tool, arguments)?;
        judge(tool, expected, &answer).map(|()| answer)
    }

    /// A call of one of Span's eleven tools, which must succeed with `data`.
    pub fn ask_the_ledger(
        &mut self,
        tool: &str,
        arguments: &Value,
        data: Value,
    ) -> ScenarioResult<Value> {
        self.env.current = 0;
        self.env.log_action("on the same ledger, without a gateway");
        Ok(self.expect(tool, arguments, &Ok(data))?.unwrap_or_default())
    }

    /// What the server has noted.
    pub fn arrived(&self) -> ScenarioResult<Vec<Value>> {
        Ok(fs::read_to_string(self.env.path(CALLS))?
            .lines()
            .map(|line| line.parse().unwrap_or_default())
            .collect())
    }

    fn delegate(&mut self, parent: usize, ask: &Ask) -> ScenarioResult {
        let names = |asked: &Option<Vec<usize>>, table, start: &str| {
            asked.as_ref().map(|asked| {
                asked
                    .iter()
                    .map(|index| format!("{start}{}", scope(table, *index).0))
                    .collect::<Value>()
            })
        };
        let members = [
            ("tools", names(&ask.tools, &PATTERNS[..], "")),
            ("paths", names(&ask.paths, &DIRECTORIES, &format!("{}/", self.scratch()))),
            ("hosts", names(&ask.hosts, &HOSTS, "")),
            ("spend", ask.spend.map(Value::from)),
            (
                "ttl",
                ask.ttl.map(|ttl| {
                    if ttl % 60 == 0 { json!(format!("{}m", ttl / 60)) } else { json!(ttl) }
                }),
            ),
        ];
        let arguments =
            members.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let expected = self.model.delegate(parent, ask).map(
            |child| json!({"spend": child.spend, "expires": timestamp(child.exp).to_string()}),
        );
        self.act_as(parent)?;
        let Ok(data) = self.expect("delegate", &arguments, &expected)? else { return Ok(()) };
        self.ids.push(text_at(&data, "/node_id").to_owned());
        require(
            !text_at(&data, "/token").is_empty(),
            &WRONG_ANSWER,
            "delegate: its data has no token",
        )
    }

    fn call(&mut self, agent: usize, argument: Argument) -> ScenarioResult {
        let call = argument.specimen(&self.scratch());
        let expected = self.model.call(agent, &call).map(|()| json!({}));
        self.act_as(agent)?;
        if self.expect(call.tool, &call.arguments, &expected)?.is_ok() {
            self.forwarded.push(json!({"tool": call.tool, "arguments": call.arguments}));
        }
        let problem = format!(
            "{}: the server has had other calls than the allowed ones, as they were sent",
            call.tool
        );
        require(self.arrived()? == self.forwarded, &WRONGLY_ACCEPTED, &problem)
    }

    fn list_tools(&mut self, agent: usize) -> ScenarioResult {
        let allowed =
            TOOLS.into_iter().filter(|tool| self.model.may_use(agent, tool)).chain(OWN_TOOLS);
        let mut due = Vec::from_iter(allowed.filter(|_| self.model.standing(agent).is_ok()));
        self.act_as(agent)?;
        let reply = self.env.ask(Request::new("tools/list", json!({})))?;
        let tools = reply.result().map_or(&[][..], |result| items(result, "/tools"));
        let mut listed = Vec::from_iter(tools.iter().map(|tool| text_at(tool, "/name")));
        due.sort_unstable();
        listed.sort_unstable();
        require(
            listed == due,
            &WRONG_TOOLS,
            &format!("an agent's tools are {listed:?}, but should be {due:?}"),
        )
    }

    fn limits(&mut self, agent: usize) -> ScenarioResult {
        let data = json!({"node_id": self.id(agent), "spent": self.model.spent(agent), "spend_left": self.model.spend_left(agent)});
        let expected = self.model.standing(agent).map(|()| data);
        self.act_as(agent)?;
        self.expect("my_limits", &json!({}), &expected).map(drop)
    }

    fn close(&mut self, caller: usize, target: usize) -> ScenarioResult {
        // The gateway closes an expired agent by itself, whenever it needs the slot.
        if self.model.has_expired(target) {
            return Ok(());
        }
        let expected = self.model.close(caller, target).map(|()| json!({}));
        self.act_as(caller)?;
        self.expect("close_agent", &json!({"node_id": self.id(target)}), &expected).map(drop)
    }

    fn revoke(&mut self, target: usize) -> ScenarioResult {
        let approval = Approval { nonce: self.played.len() as u32, flaw: None };
        let arguments = approval.arguments(self.id(target), None, Key::Owner, self.model.now);
        self.model.revoke(target);
        self.ask_the_ledger("root_revoke", &arguments, json!({})).map(drop)
    }
}
