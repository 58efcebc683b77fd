//! A product as an rmcp server.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jsonschema::Validator;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CustomRequest, CustomResult,
    ErrorCode, Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value};

use super::transport::Transport;
use super::{Called, Effect, Outcome, Product, Tool, Unscreened, schema};

/// rmcp takes a request whose params it cannot read for one with an unknown method.
const METHODS: [&str; 5] = ["initialize", "ping", "server/discover", "tools/call", "tools/list"];

pub struct Handler<P>(Arc<Shared<P>>);

struct Shared<P> {
    product: Mutex<P>,
    /// `None` over HTTP, where each request has a task of its own.
    transport: Option<Transport>,
    name: &'static str,
    codes: &'static [&'static str],
    /// Each schema is compiled when its tool is first called.
    tools: Vec<(Tool, OnceLock<Option<Validator>>)>,
}

impl<P> Clone for Handler<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Product> Handler<P> {
    pub fn new(product: P, transport: Option<Transport>) -> Self {
        let tools = product.tools().into_iter().map(|tool| (tool, OnceLock::new())).collect();
        Self(Arc::new(Shared {
            tools,
            transport,
            name: product.name(),
            codes: product.codes(),
            product: Mutex::new(product),
        }))
    }

    fn describe(&self, tool: &Tool) -> rmcp::model::Tool {
        let object = |schema: &Value| Arc::new(schema.as_object().cloned().unwrap_or_default());
        let annotations = ToolAnnotations::new()
            .read_only(tool.effect == Effect::Reads)
            .destructive(matches!(tool.effect, Effect::Ends | Effect::Replaces))
            .idempotent(!matches!(tool.effect, Effect::Adds | Effect::Replaces))
            .open_world(false);
        rmcp::model::Tool::new(tool.name, tool.description, object(&tool.input))
            .with_raw_output_schema(object(&schema::envelope(&tool.data, self.0.codes)))
            .with_annotations(annotations)
    }
}

impl<P: Product> Shared<P> {
    fn begin(&self, index: usize, members: Map<String, Value>) -> Option<Called> {
        let (tool, validator) = self.tools.get(index)?;
        // Unwinding rolls an open transaction back, so the engine is fit for the next call.
        let called = catch_unwind(AssertUnwindSafe(|| {
            let validator = validator.get_or_init(|| schema::compile(&tool.input)).as_ref()?;
            let mut product = self.product.lock().unwrap_or_else(PoisonError::into_inner);
            Some(product.call(tool.name, Unscreened { members, schema: &tool.input, validator }))
        }));
        called.ok().flatten()
    }
}

fn envelope(Outcome { result, receipt_id }: Outcome) -> CallToolResult {
    let is_ok = result.is_ok();
    let content = result.map_or_else(|refusal| ("refusal", refusal), |data| ("data", data));
    let receipt = receipt_id.map(|id| ("receipt_id", id.into()));
    let whole = [("ok", is_ok.into()), content].into_iter().chain(receipt).collect();
    if is_ok { CallToolResult::structured(whole) } else { CallToolResult::structured_error(whole) }
}

impl<P: Product> ServerHandler for Handler<P> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(self.0.name, env!("CARGO_PKG_VERSION")))
            .with_instructions(P::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("the list has one page, and so no cursor", None));
        }
        Ok(ListToolsResult::with_all_items(
            self.0.tools.iter().map(|(tool, _)| self.describe(tool)).collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // One answer for every name, so that it does not tell what another surface has.
        let unknown =
            || ErrorData::invalid_params("there is no such tool; tools/list names them", None);
        let index =
            self.0.tools.iter().position(|(tool, _)| tool.name == call.name).ok_or_else(unknown)?;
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
        let broken = || {
            ErrorData::internal_error(
                "the server has a defect, and this call met it; see its stderr",
                None,
            )
        };
        Ok(envelope(outcome.ok_or_else(broken)?).into())
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        Err(match METHODS.iter().find(|known| **known == request.method) {
            Some(method) => {
                ErrorData::invalid_params(format!("the params do not fit {method}"), None)
            }
            None => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "there is no such method", None),
        })
    }
}
