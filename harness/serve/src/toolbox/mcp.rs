//! One client's connection, in the Model Context Protocol.

use std::future::pending;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use rustix::event::{PollFd, PollFlags, Timespec};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Client, Ending, Reply, Request, SessionState, lines};

/// The key in a request's `_meta`.
const TASK_ID: &str = "sandrill/task_id";
const MAX_REFUSALS_SHOWN: usize = 10;

struct Handler {
    client: Client,
    /// Cancelled when nobody is left to read an answer.
    gone: CancellationToken,
}

/// Returns when the client has gone. Its calls are then cancelled. One that has only stopped writing gets the answers
/// that come within the library's five seconds.
pub async fn talk(client: Client, from: impl AsyncRead + Unpin, to: impl AsyncWrite + Unpin, to_fd: BorrowedFd<'_>) {
    let (ours, theirs) = tokio::io::duplex(64 << 10);
    let ((from_library, to_library), to, gone) = (tokio::io::split(ours), Mutex::new(to), CancellationToken::new());
    let _guard = gone.clone().drop_guard();
    let serving = async {
        if let Ok(service) = (Handler { client, gone }).serve(theirs).await {
            _ = service.waiting().await;
        }
        pending().await
    };
    let hearing = async {
        if lines::inward(from, to_library, &to).await.is_ok() {
            reader_gone(to_fd).await;
        }
    };
    tokio::select! {
        () = serving => {}
        () = hearing => {}
        _ = lines::outward(from_library, &to) => {}
    }
}

/// Resolves when the other end of a pipe or a socket is closed.
async fn reader_gone(fd: BorrowedFd<'_>) {
    while rustix::event::poll(&mut [PollFd::new(&fd, PollFlags::empty())], Some(&Timespec::default())) != Ok(1) {
        tokio::time::sleep(Duration::from_millis(20)).await;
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
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("sandrill", env!("CARGO_PKG_VERSION")))
    }

    /// Revisions of the protocol with a handshake are told of changes unasked, and later ones subscribe.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut tools = self.client.shared.shown.subscribe();
        tokio::spawn(self.gone.clone().run_until_cancelled_owned(async move {
            while tools.changed().await.is_ok() && context.peer.notify_tool_list_changed().await.is_ok() {}
        }));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut tools = self.client.shared.shown.subscribe();
        let telling = async {
            while tools.changed().await.is_ok() {
                _ = context.sink().notify_tool_list_changed().await;
            }
        };
        tokio::select! {
            _ = self.gone.run_until_cancelled(telling) => Ok(()),
            () = context.cancelled() => Ok(()),
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let shown = |tool: super::Tool| {
            Tool::new(tool.name, tool.description, tool.schema.as_object().cloned().unwrap_or_default())
        };
        Ok(ListToolsResult::with_all_items(self.client.tools().await.into_iter().map(shown).collect()))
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
        let name = request.tool.clone();
        let reply = tokio::select! {
            reply = self.gone.run_until_cancelled(self.client.call(request)) => reply,
            () = context.ct.cancelled() => None,
        };
        let reply = reply.ok_or_else(|| ErrorData::internal_error("it was cancelled", None))?;
        if reply.ending == Ending::Invalid && !self.client.shared.registry().await.tools.contains_key(&name) {
            return Err(ErrorData::invalid_params(reply.reason, None));
        }
        Ok(CallToolResponse::Complete(result(&reply)))
    }
}
