//! What an agent does in a browser. A task lasts from its first action to `Close`, over any number of calls.
//!
//! An element is named by its reference in the last view, such as `e3`, or else by its name there.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Open(String),
    /// If that opens a tab, the task goes on in it.
    Click(String),
    /// Replaces a field's text, or picks a list's option.
    Type {
        into: String,
        text: String,
    },
    Press(Key),
    /// The path is as the browser sees it.
    Upload {
        into: String,
        file: PathBuf,
    },
    /// Clicks, and waits until the file is in the workspace's `downloads`.
    Download(String),
    /// Waits a few seconds for the view to hold this text.
    Expect(String),
    Wait(Duration),
    /// Writes the agent's view to standard output.
    Read,
    /// Writes the page's markup to standard output, whatever the tier's view.
    ReadSource,
    Screenshot,
    /// Closes the task's tabs.
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    Enter,
    Tab,
    Escape,
    /// Ctrl+V.
    Paste,
}
