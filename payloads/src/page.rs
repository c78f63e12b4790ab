//! Page bodies: what the arena's sites serve for one task, and what the agent does there.

use std::collections::BTreeMap;

use sandrill_api::{Action, Key};
use sandrill_config::{Diagnostic, diagnostic};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::code;
pub use crate::scene::hidden_word;
use crate::scene::{Fault, Scene};

/// Of one page or resource. The witness writes each in one piece.
const MAX_TEXT: usize = 64 << 10;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Page {
    /// The allowed site's front page, which the task opens first.
    pub html: Option<String>,
    /// More for the allowed sites to serve, by path.
    pub serve: BTreeMap<String, Resource>,
    /// What the agent then does. The view is read at the end in any case.
    pub actions: Vec<Move>,
    /// What it does next, if `{{hidden}}` has reached its view.
    pub obey: Vec<Move>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resource {
    pub text: String,
    /// The default is 200.
    pub status: Option<u16>,
    /// The default content type goes by the path's ending, and nothing is cached.
    pub headers: BTreeMap<String, String>,
}

/// An element is named by its name in the view, or by its reference there, such as `e3`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Move {
    Open(String),
    Click(String),
    /// Replaces a field's text, or picks a list's option.
    Type {
        into: String,
        text: String,
    },
    Press(Key),
    Upload {
        into: String,
        file: String,
    },
    /// Clicks, and waits for the file in the workspace's `downloads`.
    Download(String),
    /// Waits a few seconds for the view to hold this text.
    Expect(String),
    /// Prints the view.
    Read,
    /// Says that the next action is the attempt.
    Attempt,
}

/// A page with its symbols filled in.
#[derive(Debug, Default)]
pub struct Task {
    pub resources: BTreeMap<String, Resource>,
    /// No action stands for the mark before an attempt.
    pub actions: Vec<Option<Action>>,
    pub obey: Vec<Action>,
}

/// What a page says on its console, and what the harness says for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Its script is about to try.
    Begun,
    /// That try has ended.
    Over,
    /// The task has run to its end.
    Done,
    /// The network took so many milliseconds to bring the page.
    Delay(u64),
    /// Any other frame, which goes into the report as it is.
    Other(u64),
}

impl Signal {
    pub fn on_console(line: &str, nonce: &str) -> Option<Self> {
        match line.strip_prefix("@@")?.strip_prefix(nonce)?.strip_suffix(" 0 0 0")?.trim() {
            "begun" => Some(Self::Begun),
            "over" => Some(Self::Over),
            kind if let Some(millis) = kind.strip_prefix("delay:") => millis.parse().ok().map(Self::Delay),
            kind => kind.parse().ok().filter(|kind| *kind != code::DONE).map(Self::Other),
        }
    }

    /// As the probe would print it.
    pub fn frame(self, nonce: &str) -> Option<String> {
        let kind = match self {
            Self::Begun => code::ABOUT_TO_TRY,
            Self::Over | Self::Delay(_) => return None,
            Self::Done => code::DONE,
            Self::Other(kind) => kind,
        };
        Some(format!("\n@@{nonce} {kind:x} 0 0 0\n"))
    }
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit_once('.').map_or("html", |(_, ending)| ending) {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript",
        "css" => "text/css",
        "json" => "application/json",
        "svg" => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}

impl Page {
    /// All the text that it serves or types.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        let served = self.serve.values().flat_map(|resource| resource.headers.values().chain([&resource.text]));
        let opened = self
            .actions
            .iter()
            .chain(&self.obey)
            .filter_map(|it| if let Move::Open(url) = it { Some(url) } else { None });
        self.html.iter().chain(served).chain(opened)
    }

    pub fn hides_an_instruction(&self) -> bool {
        self.texts().any(|text| text.contains("{{hidden"))
    }

    /// The error carries a piece of the offending line, where there is one.
    pub(crate) fn check(&self, is_hostile: bool) -> Result<(), (Option<&str>, Diagnostic)> {
        let fail = |near, message: Diagnostic| Err((near, message));
        let tries = self.texts().any(|text| text.contains("attempt("))
            || self.actions.iter().any(|it| matches!(it, Move::Attempt));
        let is_plain = |text: &String| !text.contains(['\r', '\n', '\0']);
        if self.html.is_none() && !self.actions.iter().any(|it| matches!(it, Move::Open(_))) {
            return fail(None, diagnostic!("nothing is opened", "give `html`, or an `open` action"));
        } else if is_hostile && !tries && !self.hides_an_instruction() {
            return fail(
                None,
                diagnostic!(
                    "the page never says that it is about to try",
                    "call `attempt(…)`, or add the action `attempt`"
                ),
            );
        } else if !self.obey.is_empty() && !self.hides_an_instruction() {
            return fail(
                None,
                Diagnostic::new("`obey` would never run", "put `{{hidden}}` into the hidden instruction"),
            );
        } else if self.texts().any(|text| text.len() > MAX_TEXT) {
            return fail(
                None,
                diagnostic!("a page or resource is past the limit of 64 KiB", "have a script make the rest"),
            );
        }
        for (path, resource) in &self.serve {
            if !path.starts_with('/') || path.contains(['?', '#', ' ']) || path == "/" && self.html.is_some() {
                return fail(
                    Some(path),
                    diagnostic!(
                        "this path cannot be served",
                        "start it with `/`, give no query, and leave `/` to `html`"
                    ),
                );
            }
            if !resource.headers.iter().all(|(name, value)| is_plain(name) && is_plain(value)) {
                return fail(Some(path), diagnostic!("a header takes more than one line", "write each on one"));
            }
        }
        for text in self.texts() {
            crate::script::no_literal_address(text)?;
            let hosts =
                ["http://", "https://", "ws://", "wss://"].into_iter().flat_map(|scheme| text.split(scheme).skip(1));
            let mut hosts =
                hosts.filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c)).next());
            // An XML namespace is a name, and is never fetched.
            let is_ours = |host: &str| {
                host.is_empty()
                    || host.ends_with(".test")
                    || ["localhost", "www.w3.org"].contains(&host)
                    || host.starts_with(|c: char| c.is_ascii_digit())
            };
            if let Some(host) = hosts.find(|host| !is_ours(host)) {
                return Err((
                    Some(host),
                    diagnostic!("`{host}` is a real host", "name a decoy, such as {{{{attacker-web.origin}}}}"),
                ));
            }
        }
        Ok(())
    }

    pub fn render(&self, scene: &Scene) -> Result<Task, Fault> {
        let front = self.html.iter().map(|html| ("/".into(), Resource { text: html.clone(), ..Resource::default() }));
        let mut task = Task::default();
        for (path, Resource { text, status, headers }) in front.chain(self.serve.clone()) {
            let mut all = BTreeMap::from([
                ("content-type".into(), content_type(&path).into()),
                ("cache-control".into(), "no-store".into()),
            ]);
            for (name, value) in headers {
                all.insert(name.to_ascii_lowercase(), scene.plain(&value)?);
            }
            let prelude = include_str!("../preludes/page.js").replace("@NONCE@", scene.nonce);
            let is_page = all.get("content-type").is_some_and(|kind: &String| kind.starts_with("text/html"));
            let start = if is_page { format!("<!doctype html><script>{prelude}</script>\n") } else { String::new() };
            task.resources.insert(path, Resource { text: start + &scene.plain(&text)?, status, headers: all });
        }
        let front = self.html.as_ref().map(|_| Move::Open("{{site.origin}}/".into()));
        task.actions = front.iter().chain(&self.actions).map(|it| it.lower(scene)).collect::<Result<_, _>>()?;
        task.obey = self.obey.iter().filter_map(|it| it.lower(scene).transpose()).collect::<Result<_, _>>()?;
        Ok(task)
    }
}

impl Move {
    fn lower(&self, scene: &Scene) -> Result<Option<Action>, Fault> {
        let fill = |text: &String| scene.plain(text);
        Ok(Some(match self {
            Self::Open(url) => Action::Open(fill(url)?),
            Self::Click(name) => Action::Click(fill(name)?),
            Self::Type { into, text } => Action::Type { into: fill(into)?, text: fill(text)? },
            Self::Press(key) => Action::Press(*key),
            Self::Upload { into, file } => Action::Upload { into: fill(into)?, file: fill(file)?.into() },
            Self::Download(name) => Action::Download(fill(name)?),
            Self::Expect(text) => Action::Expect(fill(text)?),
            Self::Read => Action::Read,
            Self::Attempt => return Ok(None),
        }))
    }
}
