//! What the browser's events say: its tabs and frames, their consoles, and their downloads.
//!
//! Nothing here looks at a request. What a page reaches is for others to see.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use sandrill_api::{Event, EventKind, Layer};
use sandrill_config::printable;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::cdp::{BROWSER, Cdp, Message};

/// Further tabs are closed as they open.
const MAX_TABS: usize = 32;
/// Console lines and events that may wait for the next action.
const MAX_NOTES: usize = 4096;
const MAX_LINE: usize = 16 << 10;
const MAX_REASON: usize = 300;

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
    /// The names of the downloads that are under way, by their ids.
    pub downloading: BTreeMap<String, String>,
    pub is_gone: bool,
}

impl Tabs {
    pub fn find(&self, id: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.id == id)
    }
}

/// Has the targets of these kinds held at their start, until we listen to them.
pub(super) fn attach_to(kinds: &[&str]) -> Value {
    let filter = Vec::from_iter(kinds.iter().map(|kind| json!({ "type": kind })));
    json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter })
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or("").into()
}

pub(super) fn hear(
    cdp: &Cdp,
    tabs: &watch::Sender<Tabs>,
    notes: &Notes,
    script: Option<&str>,
    message: Option<Message>,
) {
    let Some(Message { method, params, session_id: session, .. }) = message else {
        return tabs.send_modify(|tabs| tabs.is_gone = true);
    };
    let change = |is_it: &dyn Fn(&Target) -> bool, how: &dyn Fn(&mut Target)| {
        tabs.send_modify(|tabs| tabs.targets.iter_mut().filter(|target| is_it(target)).for_each(how));
    };
    let loading =
        |is_loading| change(&|target| params["frameId"] == target.id, &|target| target.is_loading = is_loading);
    let log = |line: String| notes.add(Note::Console(line[..line.floor_char_boundary(MAX_LINE)].into()));
    let refused = |rule: &str, what: &str| {
        let what = printable(&what[..what.floor_char_boundary(MAX_REASON)]);
        notes.add(Note::Event(Event::new(EventKind::Refused, Layer::Browser, rule, what)));
    };
    match &*method {
        "Target.attachedToTarget" => tabs.send_modify(|tabs| attached(cdp, tabs, script, &params)),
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
        "Browser.downloadWillBegin" => {
            tabs.send_modify(|tabs| {
                _ = tabs.downloading.insert(text(&params["guid"]), text(&params["suggestedFilename"]))
            });
        }
        "Page.javascriptDialogOpening" => {
            // A question is answered with no, but a page cannot keep the agent from leaving.
            cdp.tell(&session, "Page.handleJavaScriptDialog", json!({ "accept": params["type"] == "beforeunload" }));
        }
        "Browser.downloadProgress" if params["state"] != "inProgress" => {
            let is_whole = params["state"] == "completed";
            tabs.send_modify(|tabs| {
                tabs.download = Some(is_whole);
                if let Some(name) = tabs.downloading.remove(&text(&params["guid"])).filter(|_| !is_whole) {
                    refused("downloads", &name);
                }
            });
        }
        // A page is told only that its request failed. Chromium gives its reason here.
        "Log.entryAdded" if params["entry"]["level"] == "error" => {
            let reason = text(&params["entry"]["text"]);
            // A server's own answer, such as 404, is no refusal of Chromium's.
            if params["entry"]["source"] != "network" || reason.contains("net::ERR_") {
                refused("chromium", &format!("a request: {reason}"));
            }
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

fn attached(cdp: &Cdp, tabs: &mut Tabs, script: Option<&str>, params: &Value) {
    let (id, session) = (text(&params["targetInfo"]["targetId"]), text(&params["sessionId"]));
    let is_tab = params["targetInfo"]["type"] == "page";
    let tell = |method, params| cdp.tell(&session, method, params);
    let resume = || tell("Runtime.runIfWaitingForDebugger", json!({}));
    if !is_tab && params["targetInfo"]["type"] != "iframe" {
        script.iter().for_each(|script| tell("Runtime.evaluate", json!({ "expression": script })));
        return resume();
    }
    if is_tab && tabs.targets.iter().filter(|target| target.is_tab).count() >= MAX_TABS {
        resume();
        return cdp.tell(BROWSER, "Target.closeTarget", json!({ "targetId": id }));
    }
    if is_tab {
        // A headless tab gets the focus late or never, and a page without it is refused what a person's would be given.
        tell("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
    }
    tell("Page.enable", json!({}));
    script.iter().for_each(|script| tell("Page.addScriptToEvaluateOnNewDocument", json!({ "source": script })));
    tell("Runtime.enable", json!({}));
    tell("Log.enable", json!({}));
    // A page's workers are held at their start even if they are left out here, and would then never run.
    tell("Target.setAutoAttach", attach_to(&["iframe", "worker", "worklet"]));
    resume();
    tabs.targets.push(Target { id, session, is_tab, is_loading: false, has_crashed: false });
}
