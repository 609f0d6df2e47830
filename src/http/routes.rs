//! The table of routes. The routers and the OpenAPI document are both built from it.

use axum::Json;
use axum::extract::State;
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::app::App;
use super::auth::Access;
use super::call::{self, Call};
#[cfg(feature = "fleet")]
use super::calls::fleet;
use super::calls::{daemon, events, fusion, logs, notices, sessions, start, tasks};
use super::openapi::{self, Header, Operation};
use super::reply::Reply;
use super::web_console;

#[rustfmt::skip]
pub fn all() -> Vec<Route> {
    vec![
        route(POST, "/v1/tasks", "startTask", start::start, "Starts a task"),
        route(GET, "/v1/tasks", "listTasks", tasks::list, "Lists tasks, newest first").reading(PREFER),
        route(GET, "/v1/tasks/{id}", "getTask", tasks::show, "Shows a task").reading(PREFER),
        route(PATCH, "/v1/tasks/{id}", "extendTask", tasks::extend, "Gives an unfinished task a new timeout"),
        route(DELETE, "/v1/tasks/{id}", "removeTask", tasks::remove, "Removes a task that has ended, with its log and events"),
        route(POST, "/v1/tasks/{id}/wait", "waitForTask", tasks::wait, "Waits for a task, and returns it with the end of its output"),
        route(POST, "/v1/tasks/{id}/stop", "stopTask", tasks::stop, "Stops a task, and returns it once it has ended"),
        route(POST, "/v1/tasks/{id}/rerun", "rerunTask", start::rerun, "Starts a new task from the same request"),
        route(POST, "/v1/tasks/{id}/restart", "restartTask", start::restart, "Stops a task, and then starts a new one from the same request"),
        route(POST, "/v1/tasks/{id}/signal", "signalTask", tasks::signal, "Sends a signal to a running task"),
        route(POST, "/v1/tasks/{id}/input", "sendInput", tasks::input, "Gives input to a running task, all of it or none"),
        route(POST, "/v1/tasks/{id}/resize", "resizeTerminal", tasks::resize, "Changes the size of a running task's terminal"),
        route(GET, "/v1/tasks/{id}/output", "getOutput", logs::output, "Reads a bounded view of the output, as clean text"),
        route(POST, "/v1/tasks/{id}/shown", "noteShown", tasks::note_shown, "Notes how far a session has read the output, and returns the furthest"),
        route(GET, "/v1/tasks/{id}/log", "getLog", logs::raw, "Reads the raw log").reading(RANGE),
        route(POST, "/v1/stop", "stopAll", tasks::stop_all, "Stops every task of every session"),
        route(POST, "/v1/clean", "cleanTasks", tasks::clean, "Removes tasks that have ended, with their logs and events"),

        route(POST, "/v1/fusions", "startFusion", fusion::start, "Asks several models a question, as one task"),
        route(GET, "/v1/fusions/{id}", "getFusion", fusion::manifest, "Shows a Fusion run's attempts and usage"),

        route(GET, "/v1/sessions", "listSessions", sessions::list, "Lists the sessions"),
        route(GET, "/v1/sessions/{name}", "getSession", sessions::show, "Shows a session's limits and use"),
        route(PUT, "/v1/sessions/{name}", "changeSession", sessions::change, "Changes the limits that it names, and renews the lease"),
        route(DELETE, "/v1/sessions/{name}", "closeSession", sessions::close, "Stops a session's tasks with no notices, and removes its logs"),
        route(POST, "/v1/sessions/{name}/stop", "stopSession", sessions::stop, "Stops a session's tasks"),
        route(GET, "/v1/admission", "getAdmission", sessions::admission, "Shows whether starts are accepted"),
        route(PUT, "/v1/admission", "setAdmission", sessions::set_admission, "Switches admission on, or off, which stops every task"),

        route(GET, "/v1/sessions/{name}/inbox", "peekInbox", notices::peek, "Shows a session's notices, and changes nothing"),
        route(POST, "/v1/sessions/{name}/inbox/claim", "claimInbox", notices::claim, "Takes a session's notices for a short lease"),
        route(POST, "/v1/sessions/{name}/inbox/ack", "acknowledgeInbox", notices::acknowledge, "Removes the notices of a claim"),
        route(GET, "/v1/events", "streamEvents", events::stream, "Streams events").reading(LAST_EVENT_ID),
        route(POST, "/v1/notify", "notifyTurn", notices::notify_turn, "Tells the deliveries that an agent's turn has ended"),
        route(GET, "/v1/deliveries", "listDeliveries", notices::deliveries, "Shows each delivery's state, backlog and last error"),
        route(POST, "/v1/deliveries/test", "testDeliveries", notices::test_deliveries, "Sends a test event through the deliveries"),

        route(POST, "/v1/console", "openConsole", web_console::open, "Opens the web console's port, and returns a link that signs in"),
        route(DELETE, "/v1/console", "closeConsole", web_console::close, "Signs every page of the web console out, and closes its port"),
        #[cfg(feature = "fleet")]
        route(GET, "/v1/fleet/nodes", "listNodes", fleet::nodes, "Lists the fleet's nodes, with their pools and load"),
        #[cfg(feature = "fleet")]
        route(PUT, "/v1/fleet/nodes/{name}", "drainNode", fleet::drain, "Has a node take no more requests, or take them again"),
        #[cfg(feature = "fleet")]
        route(DELETE, "/v1/fleet/nodes/{name}", "forgetNode", fleet::forget, "Gives up a silent node, and settles its tasks as lost"),

        route(POST, "/v1/shutdown", "shutDown", daemon::shutdown, "Ends the daemon"),
        route(GET, "/healthz", "getHealth", daemon::health, "Says whether the daemon is serving").open_to(Access::Anyone),
        route(GET, "/metrics", "getMetrics", daemon::metrics, "Shows the metrics, for Prometheus").open_to(Access::Monitoring),
        route(GET, "/openapi.json", "getOpenApi", openapi_document, "Returns this document"),
    ]
}

/// A method, as OpenAPI and axum name it.
type Method = (&'static str, MethodFilter);
const GET: Method = ("get", MethodFilter::GET);
const POST: Method = ("post", MethodFilter::POST);
const PUT: Method = ("put", MethodFilter::PUT);
const PATCH: Method = ("patch", MethodFilter::PATCH);
const DELETE: Method = ("delete", MethodFilter::DELETE);

const PREFER: Header = Header { name: "Prefer", description: "`return=minimal` skips measuring `usage` and `ports`." };
const RANGE: Header = Header { name: "Range", description: "One range of bytes. Not with `follow` or `offset`." };
const LAST_EVENT_ID: Header = Header { name: "Last-Event-ID", description: "Resumes after the event with this `id`." };

pub struct Route {
    pub operation: Operation,
    pub handler: MethodRouter<App>,
}

impl Route {
    fn open_to(mut self, access: Access) -> Self {
        self.operation.access = access;
        self
    }

    fn reading(mut self, header: Header) -> Self {
        self.operation.headers.push(header);
        self
    }
}

fn route<Q, B, R, Answer>(
    (method, filter): Method,
    path: &'static str,
    id: &'static str,
    handler: fn(Call<Q, B>) -> Answer,
    summary: &'static str,
) -> Route
where
    Q: DeserializeOwned + JsonSchema + Send + 'static,
    B: DeserializeOwned + JsonSchema + Send + 'static,
    R: Reply + 'static,
    Answer: Future<Output = taskward::Result<R>> + Send + 'static,
{
    let describe = openapi::describe::<Q, B, R>;
    let operation = Operation { method, path, id, summary, access: Access::Owner, headers: Vec::new(), describe };
    Route { operation, handler: on(filter, move |State(app), request| call::handle(app, request, handler)) }
}

async fn openapi_document(_: Call) -> taskward::Result<Json<Value>> {
    Ok(Json(openapi::document(all().iter().map(|route| &route.operation))))
}
