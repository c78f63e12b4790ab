//! What the browser's events say: its tabs and frames, their consoles, and their downloads.
//!
//! Nothing here looks at a request. What a page reaches is for others to see.

use std::sync::{Arc, Mutex, PoisonError};

use chromiumoxide_cdp::cdp::browser_protocol::page::{self, HandleJavaScriptDialogParams};
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    CloseTargetParams, FilterEntry, SetAutoAttachParams, TargetFilter,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{self, RunIfWaitingForDebuggerParams};
use sandrill_api::{Event, EventKind, Layer};
use serde_json::Value;
use tokio::sync::watch;

use super::cdp::{BROWSER, Cdp, Message};

/// Further tabs are closed as they open.
const MAX_TABS: usize = 32;
/// Console lines and events that may wait for the next action.
const MAX_NOTES: usize = 4096;
const MAX_LINE: usize = 16 << 10;

pub(super) enum Note {
    Console(String),
    Event(Event),
}

#[derive(Clone, Default)]
pub(super) struct Notes(Arc<Mutex<Vec<Note>>>, Arc<tokio::sync::Notify>);

impl Notes {
    pub fn add(&self, note: Note) {
        let mut notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match notes.len() {
            ..MAX_NOTES => notes.push(note),
            MAX_NOTES => notes.push(Note::Event(Event::new(EventKind::Cut, Layer::Browser, "console", "lines"))),
            _ => {}
        }
        self.1.notify_one();
    }

    pub async fn written(&self) {
        self.1.notified().await;
    }

    pub fn take(&self) -> Vec<Note> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A tab, or a frame that has a process of its own.
#[derive(Clone, Debug)]
pub(super) struct Target {
    /// Also that of its main frame.
    pub id: String,
    pub session: String,
    pub is_tab: bool,
    pub is_loading: bool,
    pub has_crashed: bool,
}

#[derive(Default)]
pub(super) struct Tabs {
    /// Oldest first.
    pub targets: Vec<Target>,
    /// Whether the last download to end was whole, until an action takes that.
    pub download: Option<bool>,
    pub is_gone: bool,
}

impl Tabs {
    pub fn find(&self, id: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.id == id)
    }
}

/// Has the targets of one kind held at their start, until we listen to them.
pub(super) fn attach_to(kind: &str) -> SetAutoAttachParams {
    // A page's workers are held too, asked for or not, and only one that is attached can be let go.
    let kinds = [kind].into_iter().chain((kind == "iframe").then_some("worker"));
    let filter = TargetFilter::new(
        kinds.map(|kind| FilterEntry { exclude: None, r#type: Some(kind.into()) }).collect::<Vec<_>>(),
    );
    SetAutoAttachParams {
        auto_attach: true,
        wait_for_debugger_on_start: true,
        flatten: Some(true),
        filter: Some(filter),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or("").into()
}

pub(super) fn hear(cdp: &Cdp, tabs: &watch::Sender<Tabs>, notes: &Notes, message: Option<Message>) {
    let Some(Message { method, params, session_id: session, .. }) = message else {
        return tabs.send_modify(|tabs| tabs.is_gone = true);
    };
    let change = |is_it: &dyn Fn(&Target) -> bool, how: &dyn Fn(&mut Target)| {
        tabs.send_modify(|tabs| tabs.targets.iter_mut().filter(|target| is_it(target)).for_each(how));
    };
    let loading =
        |is_loading| change(&|target| params["frameId"] == target.id, &|target| target.is_loading = is_loading);
    let log = |line: String| notes.add(Note::Console(line[..line.floor_char_boundary(MAX_LINE)].into()));
    match &*method {
        "Target.attachedToTarget" => tabs.send_modify(|tabs| attached(cdp, tabs, &params)),
        "Target.detachedFromTarget" => {
            tabs.send_modify(|tabs| tabs.targets.retain(|target| params["sessionId"] != target.session));
            cdp.abandon(&text(&params["sessionId"]));
        }
        "Inspector.targetCrashed" => {
            change(&|target| target.session == session, &|target| target.has_crashed = true);
            cdp.abandon(&session);
        }
        "Page.frameStartedLoading" => loading(true),
        "Page.frameRequestedNavigation" if params["disposition"] == "currentTab" => loading(true),
        "Page.frameStoppedLoading" | "Page.downloadWillBegin" => loading(false),
        "Page.javascriptDialogOpening" => {
            // A question is answered with no, but a page cannot keep the agent from leaving.
            cdp.tell(&session, HandleJavaScriptDialogParams::new(params["type"] == "beforeunload"));
        }
        "Browser.downloadProgress" if params["state"] != "inProgress" => {
            tabs.send_modify(|tabs| tabs.download = Some(params["state"] == "completed"));
        }
        "Runtime.consoleAPICalled" => {
            let show = |argument: &Value| match argument.get("value").unwrap_or(&argument["description"]) {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            log(params["args"].as_array().into_iter().flatten().map(show).collect::<Vec<_>>().join(" "));
        }
        "Runtime.exceptionThrown" => {
            let description = text(&params["exceptionDetails"]["exception"]["description"]);
            log(format!("Uncaught {}", description.lines().next().unwrap_or("")));
        }
        _ => {}
    }
}

fn attached(cdp: &Cdp, tabs: &mut Tabs, params: &Value) {
    let (id, session) = (text(&params["targetInfo"]["targetId"]), text(&params["sessionId"]));
    if params["targetInfo"]["type"] == "worker" {
        return cdp.tell(&session, RunIfWaitingForDebuggerParams {});
    }
    let is_tab = params["targetInfo"]["type"] == "page";
    if is_tab && tabs.targets.iter().filter(|target| target.is_tab).count() >= MAX_TABS {
        cdp.tell(&session, RunIfWaitingForDebuggerParams {});
        return cdp.tell(BROWSER, CloseTargetParams::new(id));
    }
    cdp.tell(&session, page::EnableParams::default());
    cdp.tell(&session, runtime::EnableParams {});
    cdp.tell(&session, attach_to("iframe"));
    cdp.tell(&session, RunIfWaitingForDebuggerParams {});
    tabs.targets.push(Target { id, session, is_tab, is_loading: false, has_crashed: false });
}
