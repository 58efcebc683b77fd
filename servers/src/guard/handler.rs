//! A product as an rmcp server.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use hallmark_evidence::{fault, locked};
use jsonschema::Validator;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CustomRequest, CustomResult,
    ErrorCode, GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};

use super::allowance::Allowance;
use super::transport::Transport;
use super::{Called, Effect, Outcome, Tool, ToolServer, Unscreened, schema};

/// rmcp takes a request whose params it cannot read for one with an unknown method.
const METHODS: [&str; 8] = [
    "server/discover",
    "tools/call",
    "tools/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "prompts/list",
    "prompts/get",
];
const HANDSHAKE_METHODS: [&str; 3] = ["initialize", "ping", "logging/setLevel"];

type Context = RequestContext<RoleServer>;
type Reply<T> = Result<T, ErrorData>;
type Paging = Option<PaginatedRequestParams>;

pub struct Handler<P>(Arc<Shared<P>>);

struct Shared<P> {
    server: Mutex<P>,
    /// `None` over HTTP, where each request has a task of its own.
    transport: Option<Transport>,
    allowance: Arc<Allowance>,
    name: &'static str,
    /// Each schema is compiled when its tool is first called.
    tools: Vec<(Tool, OnceLock<Option<Validator>>)>,
}

impl<P> Clone for Handler<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: ToolServer> Handler<P> {
    pub fn new(server: P, transport: Option<Transport>, allowance: Arc<Allowance>) -> Self {
        let tools = server.tools().into_iter().map(|tool| (tool, OnceLock::new())).collect();
        let name = server.name();
        Self(Arc::new(Shared { tools, transport, allowance, name, server: Mutex::new(server) }))
    }

    pub fn has_open_sessions(&self) -> bool {
        self.0.server.try_lock().map_or(true, |server| server.has_open_sessions())
    }
}

pub fn describe(tool: &Tool, codes: &[&str]) -> rmcp::model::Tool {
    let object = |schema: &Value| Arc::new(schema.as_object().cloned().unwrap_or_default());
    let annotations = ToolAnnotations::new()
        .read_only(tool.effect == Effect::Reads)
        .destructive(matches!(tool.effect, Effect::Ends | Effect::Replaces))
        .idempotent(!matches!(tool.effect, Effect::Adds | Effect::Replaces))
        .open_world(false);
    rmcp::model::Tool::new(tool.name, tool.description, object(&tool.input))
        .with_raw_output_schema(object(&schema::envelope(&tool.data, codes)))
        .with_annotations(annotations)
}

impl<P: ToolServer> Shared<P> {
    fn begin(&self, index: usize, members: Map<String, Value>) -> Option<Called> {
        let (tool, validator) = self.tools.get(index)?;
        // Unwinding rolls an open transaction back, so the engine is fit for the next call.
        let called = catch_unwind(AssertUnwindSafe(|| {
            let validator = validator.get_or_init(|| schema::compile(&tool.input)).as_ref()?;
            let arguments = Unscreened { members, schema: &tool.input, validator };
            Some(locked(&self.server).call(tool.name, arguments))
        }));
        called.ok().flatten()
    }

    fn count_what_was_written(&self, tool: &Tool, outcome: &Outcome) {
        match &outcome.result {
            Err(refusal) if outcome.receipt_id.is_some() => self.allowance.spend(refusal),
            Ok(data) if P::UNBUDGETED.contains(&tool.name) => self.allowance.note_trial(data),
            Ok(_) if tool.effect != Effect::Reads => self.allowance.follow_up(),
            _ => {}
        }
    }
}

fn first(page: Paging) -> Reply<()> {
    match page.and_then(|page| page.cursor) {
        Some(_) => Err(ErrorData::invalid_params("the list has one page, and so no cursor", None)),
        None => Ok(()),
    }
}

pub fn envelope(Outcome { result, receipt_id }: Outcome) -> CallToolResult {
    let is_ok = result.is_ok();
    let content = result.map_or_else(|refusal| ("refusal", refusal), |data| ("data", data));
    let receipt = receipt_id.map(|id| ("receipt_id", id.into()));
    let whole = [("ok", is_ok.into()), content].into_iter().chain(receipt).collect();
    fault!(LeavesRefusalsUnmarked => let is_ok = true);
    if is_ok { CallToolResult::structured(whole) } else { CallToolResult::structured_error(whole) }
}

impl<P: ToolServer> ServerHandler for Handler<P> {
    fn get_info(&self) -> ServerConfig {
        // Some clients, and the official conformance suite, ask for the other three whatever is
        // declared. The two lists are empty, and nothing is logged at any level.
        let capabilities = json!({"tools": {}, "resources": {}, "prompts": {}, "logging": {}});
        ServerConfig::new(serde_json::from_value(capabilities).unwrap_or_default())
            .with_server_info(Implementation::new(self.0.name, env!("CARGO_PKG_VERSION")))
            .with_instructions(P::INSTRUCTIONS)
    }

    async fn list_tools(&self, page: Paging, _: Context) -> Reply<ListToolsResult> {
        first(page)?;
        let tools = self.0.tools.iter().map(|(tool, _)| describe(tool, P::CODES));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn list_resources(&self, page: Paging, _: Context) -> Reply<ListResourcesResult> {
        first(page).map(|()| Default::default())
    }

    async fn list_resource_templates(
        &self,
        page: Paging,
        _: Context,
    ) -> Reply<ListResourceTemplatesResult> {
        first(page).map(|()| Default::default())
    }

    async fn list_prompts(&self, page: Paging, _: Context) -> Reply<ListPromptsResult> {
        first(page).map(|()| Default::default())
    }

    async fn read_resource(
        &self,
        asked: ReadResourceRequestParams,
        _: Context,
    ) -> Reply<ReadResourceResponse> {
        let is_fit_to_quote =
            asked.uri.len() <= 2_048 && hallmark_detect::find_secrets(&asked.uri).is_empty();
        let data = is_fit_to_quote.then(|| json!({"uri": asked.uri}));
        Err(ErrorData::resource_not_found("there are no resources", data))
    }

    async fn get_prompt(&self, _: GetPromptRequestParams, _: Context) -> Reply<GetPromptResponse> {
        Err(ErrorData::invalid_params("there are no prompts", None))
    }

    #[expect(deprecated, reason = "the revisions with a handshake have it")]
    async fn set_level(&self, _: rmcp::model::SetLevelRequestParams, _: Context) -> Reply<()> {
        Ok(())
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> Reply<CallToolResponse> {
        // One answer for every name, so that it does not tell what another surface has.
        let unknown =
            || ErrorData::invalid_params("there is no such tool; tools/list names them", None);
        let (index, (tool, _)) = self
            .0
            .tools
            .iter()
            .enumerate()
            .find(|(_, (tool, _))| tool.name == call.name)
            .ok_or_else(unknown)?;
        // Over HTTP, the request has waited before its body was read.
        if let Some(wait) = self.0.transport.as_ref().and_then(|_| self.0.allowance.wait()) {
            tokio::time::sleep(wait).await;
        }
        let (shared, members) = (self.0.clone(), call.arguments.unwrap_or_default());
        let begin = move || shared.begin(index, members);
        let called = match self.0.transport {
            Some(_) => begin(),
            None => tokio::task::spawn_blocking(begin).await.ok().flatten(),
        };
        let outcome = match called {
            Some(Called::Now(outcome)) => Some(outcome),
            Some(Called::Later(job)) => {
                let job = tokio::task::spawn_blocking(job);
                if let Some(transport) = &self.0.transport {
                    transport.go_on_beside(context.id);
                }
                job.await.ok()
            }
            None => None,
        };
        let broken = "the server has a defect, and this call met it; see its stderr";
        let outcome = outcome.ok_or_else(|| ErrorData::internal_error(broken, None))?;
        self.0.count_what_was_written(tool, &outcome);
        Ok(envelope(outcome).into())
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Reply<CustomResult> {
        let handshake =
            HANDSHAKE_METHODS.iter().filter(|_| context.meta.protocol_version().is_none());
        Err(match METHODS.iter().chain(handshake).find(|known| **known == request.method) {
            Some(method) => {
                ErrorData::invalid_params(format!("the params do not fit {method}"), None)
            }
            None => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "there is no such method", None),
        })
    }
}
