//! One client's connection, in the Model Context Protocol.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Client, Ending, Reply, Request, SessionState};

/// The key in a request's `_meta`.
const TASK_ID: &str = "sandrill/task_id";
const MAX_REFUSALS_SHOWN: usize = 10;

struct Handler(Client);

/// Returns when the client has gone. Its calls are then cancelled.
pub async fn talk(
    client: Client,
    from: impl AsyncRead + Send + Unpin + 'static,
    to: impl AsyncWrite + Send + Unpin + 'static,
) {
    if let Ok(service) = Handler(client).serve((from, to)).await {
        _ = service.waiting().await;
    }
}

/// What a model should know besides the output. Many clients show it nothing but a result's text.
fn remarks(reply: &Reply) -> Vec<String> {
    let mut lines = Vec::new();
    if (reply.ending, reply.status) != (Ending::Exited, Some(0)) {
        let advice = if reply.retry { "trying again may help" } else { "trying the same again will not help" };
        lines.push(match reply.ending {
            Ending::Exited => reply.reason.clone(),
            ending => format!("{ending}: {}; {advice}", reply.reason),
        });
    }
    let tier = reply.tier.as_deref().unwrap_or_default();
    lines.extend(reply.fell_back_from.iter().map(|from| format!("it fell back from tier `{}` to `{tier}`", from.tier)));
    let refusals = reply.refusals.iter().take(MAX_REFUSALS_SHOWN);
    lines.extend(refusals.map(|refusal| format!("{} stopped {:.200}", refusal.rule, refusal.subject)));
    lines.extend(match reply.session {
        Some(SessionState::New) => Some("this is a new session".into()),
        Some(SessionState::Ended) => Some("the session has ended, and the next call starts afresh".into()),
        _ => None,
    });
    lines
}

fn result(reply: &Reply) -> CallToolResult {
    let remarks: String = remarks(reply).iter().map(|line| format!("[sandrill] {line}\n")).collect();
    let stderr = (!reply.stderr.is_empty()).then(|| format!("[stderr]\n{}", reply.stderr));
    let mut texts: Vec<String> =
        [reply.stdout.clone()].into_iter().chain(stderr).chain([remarks]).filter(|text| !text.is_empty()).collect();
    texts.extend(texts.is_empty().then(|| "[sandrill] exit 0, with no output".into()));
    let content = texts.into_iter().map(ContentBlock::text).collect();
    let is_clean = (reply.ending, reply.status) == (Ending::Exited, Some(0));
    let mut result = if is_clean { CallToolResult::success(content) } else { CallToolResult::error(content) };
    result.structured_content = Some(json!(reply));
    result
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("sandrill", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let shown = |tool: super::Tool| {
            Tool::new(tool.name, tool.description, tool.schema.as_object().cloned().unwrap_or_default())
        };
        Ok(ListToolsResult::with_all_items(self.0.tools().await.into_iter().map(shown).collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let meta = |key: &str| context.meta.get(key).and_then(Value::as_str).map(String::from);
        let request = Request {
            task_id: meta(TASK_ID),
            traceparent: meta("traceparent"),
            tracestate: meta("tracestate"),
            ..Request::new(call.name, call.arguments.unwrap_or_default().into())
        };
        tokio::select! {
            reply = self.0.call(request) => Ok(CallToolResponse::Complete(result(&reply))),
            () = context.ct.cancelled() => Err(ErrorData::internal_error("it was cancelled", None)),
        }
    }
}
