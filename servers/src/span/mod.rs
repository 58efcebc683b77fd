//! Span's MCP server: its tools' arguments in, the engine's answers out.

mod tools;

use hallmark_span::{Code, Id, Refusal, Span};
use serde::Serialize;
use serde_json::{Value, json};
use strum::VariantNames;

use crate::guard::{Called, Flaw, Outcome, Rejection, Tool, ToolServer, Unscreened};

/// Which tools a connection has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Surface {
    /// All eleven.
    All,
    /// The six with which agents spawn and look themselves up.
    Agent,
    /// The five with which owners register, revoke and audit.
    Operator,
}

pub struct Server {
    pub span: Span,
    pub surface: Surface,
}

enum Failure {
    /// With the parent, if the call was to spawn.
    Input(Rejection, Option<Id>),
    Engine(Refusal),
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self::Input(rejection, None)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Engine(refusal)
    }
}

impl ToolServer for Server {
    const INSTRUCTIONS: &'static str = "Span decides whether an agent may spawn a sub-agent, and records it; it starts no agent. \
        node_effective_mandate says what a node holds. To spawn, call spawn_check, then spawn_record with its check_id, and start the sub-agent only after that. \
        spawn_close frees the slot when it has ended. A refusal's detail says what would be accepted.";

    /// The last seven are the gateway's.
    const CODES: &'static [&'static str] = Code::VARIANTS.split_at(Code::VARIANTS.len() - 7).0;

    const UNBUDGETED: &'static [&'static str] = &["spawn_check"];

    fn name(&self) -> &'static str {
        "hallmark-span"
    }

    fn tools(&self) -> Vec<Tool> {
        let agent = (self.surface != Surface::Operator).then(tools::agent);
        let operator = (self.surface != Surface::Agent).then(tools::operator);
        agent.into_iter().chain(operator).flatten().collect()
    }

    fn call(&mut self, tool: &'static str, arguments: Unscreened) -> Called {
        let result = dispatch(&mut self.span, tool, arguments).map_err(|failure| match failure {
            Failure::Engine(refusal) => refusal,
            Failure::Input(flaw, parent) => {
                self.span.refuse(tool, refusal_of(flaw), parent.as_ref())
            }
        });
        let receipt = result.as_ref().err().and_then(|refusal| refusal.receipt_id.as_ref());
        let receipt_id = receipt.map(Id::to_string);
        Called::Now(Outcome::new(result, receipt_id))
    }
}

pub(crate) fn refusal_of(Rejection { flaw, path, problem }: Rejection) -> Refusal {
    let code = match flaw {
        Flaw::Required => Code::InputRequired,
        Flaw::Invalid => Code::InputInvalid,
        Flaw::Limit => Code::LimitExceeded,
        Flaw::KeyMaterial => Code::KeyMaterialRefused,
    };
    Refusal::at(code, &path, &problem)
}

fn data(answer: Result<impl Serialize, Refusal>) -> Result<Value, Failure> {
    Ok(json!(answer?))
}

fn dispatch(span: &mut Span, tool: &str, arguments: Unscreened) -> Result<Value, Failure> {
    let given = arguments.screen()?;
    let reject = |flaw, path, problem| Err(Rejection::new(flaw, path, problem).into());
    let node = || given.get::<Id>("node_id");
    let cursor = || given.get::<Option<String>>("cursor");
    match tool {
        "spawn_check" | "spawn_record" => {
            let parent: Id = given.get("parent_id")?;
            let under_parent = |rejection| Failure::Input(rejection, Some(parent.clone()));
            let child = given.get("child").map_err(under_parent)?;
            let check: Option<Id> = given.get("check_id").map_err(under_parent)?;
            match tool {
                "spawn_check" => data(span.check(&parent, &child)),
                _ => data(span.record(&parent, &child, check.as_ref())),
            }
        }
        "spawn_close" => {
            data(span.close(&node()?).map(|freed| json!({"freed_subtree_slots": freed})))
        }
        "ancestry" => data(span.ancestry(&node()?)),
        "node_effective_mandate" => data(span.effective(&node()?)),
        "chain_verify" => match (given.get::<Option<Id>>("node_id")?, given.get("chain")?) {
            (Some(node), None) => data(span.verify(&node)),
            (None, Some(chain)) => data(span.verify_presented(&chain)),
            (None, None) => reject(Flaw::Required, "$.node_id", "is required, or else a chain"),
            _ => reject(Flaw::Invalid, "$.chain", "cannot be given with a node_id"),
        },
        "root_register" => {
            let artifact = given.raw("artifact");
            let approval_ref = given.raw("owner_approval_ref").as_str().unwrap_or_default();
            if artifact.is_null() && !approval_ref.is_empty() {
                return reject(Flaw::Required, "$.artifact", "is required");
            }
            data(span.register(artifact, approval_ref).map(|node| json!({"node_id": node})))
        }
        "root_revoke" => data(span.revoke(&node()?, given.raw("owner_approval"))),
        "budget_set" => {
            let (node, budgets) = (node()?, given.get("budgets")?);
            span.set_budgets(&node, budgets, given.raw("owner_approval"))?;
            Ok(json!({"budgets": budgets}))
        }
        "subtree" => data(span.subtree(&node()?, cursor()?.as_deref())),
        "chain_view" => data(
            span.view(cursor()?.as_deref(), given.get::<Option<Value>>("checkpoint")?.as_ref()),
        ),
        _ => reject(Flaw::Invalid, "$", "is for a tool that Span does not have"),
    }
}
