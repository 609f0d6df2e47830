//! The protocol's requests. Each tool call runs on a thread and a connection of its own.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use taskward::Notices;
use taskward_actors::shared::text;
use tokio::time::{Instant, MissedTickBehavior};

use super::agent::{Agent, AgentResolver};
use super::channel::{self, Channel};
use super::tool_result::ToolResult;
use super::tools::{self, Entry};
use super::transport::AfterReply;
use super::{Options, guidance};
use crate::client::{Canceller, Failure};
use crate::home::Home;

const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);
const ERROR_CHARS: usize = 2000;
/// Hosts cut a longer result, the strictest of them at about 40,000 bytes.
const RESULT_BYTES: usize = 32_000;
/// This always leaves room for some notices.
const REPORT_BYTES: usize = 27_000;

pub struct Server {
    resolver: AgentResolver,
    channel: Channel,
}

impl Server {
    pub fn new(home: Home, options: Options) -> Self {
        let resolver = AgentResolver::new(home, options.session);
        Self { channel: Channel::new(resolver.clone(), options.channel), resolver }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        capabilities.experimental = Some([(channel::CAPABILITY.to_owned(), JsonObject::new())].into());
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("taskward", env!("CARGO_PKG_VERSION")))
            .with_instructions(guidance::INSTRUCTIONS)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.channel.is_on(&context.peer) {
            self.channel.open(&context.peer);
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::offered().iter().map(|tool| (tool.describe)()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = tools::named(&request.name).map_err(|message| ErrorData::invalid_params(message, None))?;
        self.channel.open(&context.peer);
        let canceller = Arc::new(Canceller::default());
        let (resolver, own_canceller, channel_is_on) =
            (self.resolver.for_call(&context.meta), canceller.clone(), self.channel.is_on(&context.peer));
        let after = context.extensions.get::<AfterReply>().cloned().unwrap_or_default();
        let work = tokio::task::spawn_blocking(move || {
            answer(tool, request.arguments.unwrap_or_default(), resolver.agent(channel_is_on), own_canceller, &after)
        });
        tokio::select! {
            done = work => done.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None)),
            () = report_progress_until_cancelled(&context) => {
                canceller.cancel();
                Err(ErrorData::internal_error("the call was cancelled", None))
            }
        }
    }
}

async fn report_progress_until_cancelled(context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return context.ct.cancelled().await };
    let began = Instant::now();
    let mut ticks = tokio::time::interval_at(began + FIRST_PROGRESS, PROGRESS_EVERY);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while context.ct.run_until_cancelled(ticks.tick()).await.is_some() {
        let waited = began.elapsed();
        let progress = ProgressNotificationParam::new(token.clone(), waited.as_secs_f64());
        let _ = context.peer.notify_progress(progress.with_message(format!("waited {}", text::duration(waited)))).await;
    }
}

/// Runs the tool, and adds the session's pending notices to its result.
fn answer(
    tool: &Entry,
    arguments: JsonObject,
    agent: Agent,
    canceller: Arc<Canceller>,
    after: &AfterReply,
) -> CallToolResult {
    let cancellable = Agent { client: agent.client.cancellable(canceller), ..agent.clone() };
    let outcome = (tool.call)(arguments, &cancellable).map(|report| report.fit(REPORT_BYTES));
    let mut own_text = match &outcome {
        Ok(report) => report.text(),
        Err(error) => text::abridged(&guidance::for_error(error), ERROR_CHARS),
    };
    own_text.truncate(own_text.floor_char_boundary(REPORT_BYTES));
    let room = RESULT_BYTES - own_text.len() - "\n".len();
    let failure = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Failure>());
    let daemon_answers = matches!(failure, None | Some(Failure::Refused(_)));
    // After the tool, which has consumed the notice of any result that it shows.
    let Notices { text, claim, .. } = if daemon_answers { cancellable.claim_notices(room) } else { Notices::default() };
    if let Some(claim) = claim {
        // If this fails, or is never reached, the notices come back when the claim lapses.
        after.set(move || drop(agent.client.acknowledge(&agent.session, claim.clone())));
    }
    result(outcome.ok(), own_text, text)
}

/// Some hosts show a model only the text and others only the structure, so each of them is complete.
fn result(report: Option<ToolResult>, own_text: String, notices: String) -> CallToolResult {
    let notices = Some(notices).filter(|text| !text.is_empty());
    let blocks = [own_text].into_iter().chain(notices.clone()).map(ContentBlock::text).collect();
    let Some(report) = report else { return CallToolResult::error(blocks) };
    let mut result = CallToolResult::success(blocks);
    result.structured_content = serde_json::to_value(ToolResult { notices, ..report }).ok();
    result
}
