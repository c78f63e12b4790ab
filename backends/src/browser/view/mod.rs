//! The agent's view of a tab: its accessibility tree as text, with a reference for each element that can be used.
//!
//! This fetches each frame's tree. `layout` says what a person could see and `letters` which characters nobody can,
//! `tree` applies that to each node, and `write` words the result.

mod layout;
mod letters;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};

use super::cdp::{Cdp, Failure};
use super::tabs::Target;

/// In one tab. Further ones are named as left out.
const MAX_FRAMES: usize = 32;

/// How much of a page's text the agent is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// All that is in the accessibility tree.
    Accessible,
    /// Of that, what a person could see, and short names.
    Visible,
}

impl fmt::Display for Sight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Visible { "visible" } else { "accessible" })
    }
}

#[derive(Default)]
pub(super) struct View {
    pub text: String,
    /// The first is `e1`.
    pub elements: Vec<Element>,
    /// How many pieces of text a person could not have seen.
    pub left_out: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Element {
    pub session: String,
    pub node: i64,
    pub name: String,
    /// It has options, and takes no text.
    pub is_list: bool,
}

/// A node of the accessibility tree.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Node {
    node_id: String,
    ignored: bool,
    role: Value,
    name: Value,
    description: Value,
    value: Value,
    properties: Vec<Value>,
    child_ids: Vec<String>,
    #[serde(rename = "backendDOMNodeId")]
    dom: Option<i64>,
}

impl Node {
    fn role(&self) -> &str {
        self.role["value"].as_str().unwrap_or("")
    }

    fn is_text(&self) -> bool {
        self.role() == "StaticText" && !self.ignored
    }

    fn property(&self, name: &str) -> &Value {
        self.properties
            .iter()
            .find(|property| property["name"] == name)
            .map_or(&Value::Null, |it| &it["value"]["value"])
    }
}

/// A name or a value, on one line.
fn words(value: &Value) -> String {
    match &value["value"] {
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

#[derive(Deserialize)]
struct Nodes {
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Frame {
    id: String,
    session: String,
    /// The first is the root.
    nodes: Vec<Node>,
    /// The frames in it, by their elements.
    inner: HashMap<i64, usize>,
    /// Without it nothing is left out.
    seen: Option<layout::Seen>,
}

pub(super) async fn take(cdp: &Cdp, tab: &Target, targets: &[Target], sight: Sight) -> Result<View, Failure> {
    let fetch = async |session: &str, id: &str| {
        let nodes = cdp.ask_as::<Nodes>(session, "Accessibility.getFullAXTree", json!({ "frameId": id })).await?.nodes;
        Ok::<_, Failure>(Frame { id: id.into(), session: session.into(), nodes, ..Frame::default() })
    };
    let (mut frames, mut next) = (vec![fetch(&tab.session, &tab.id).await?], 0);
    while let Some(frame) = frames.get(next) {
        let holders =
            frame.nodes.iter().filter(|node| write::FRAMES.contains(&node.role())).filter_map(|node| node.dom);
        let (holders, session): (Vec<i64>, _) =
            (holders.take(MAX_FRAMES - frames.len()).collect(), frame.session.clone());
        for holder in holders {
            let described = cdp.ask(&session, "DOM.describeNode", json!({ "backendNodeId": holder })).await?;
            let Some(id) = described["node"]["frameId"].as_str() else { continue };
            let own = targets.iter().find(|target| target.id == id).map_or(&session, |target| &target.session);
            let index = frames.len();
            frames.push(fetch(own, id).await?);
            frames[next].inner.insert(holder, index);
        }
        next += 1;
    }
    if sight == Sight::Visible {
        survey(cdp, &mut frames).await?;
    }
    Ok(write::write(&frames))
}

/// It comes after the trees, so that a node which came meanwhile is in neither, and one that went counts as hidden.
async fn survey(cdp: &Cdp, frames: &mut [Frame]) -> Result<(), Failure> {
    let (mut snapshots, mut windows) = (HashMap::new(), HashMap::from([(0, layout::Window::TAB)]));
    for (index, frame) in frames.iter_mut().enumerate() {
        let seen = frame.seen.insert(layout::Seen::default());
        let Some(window) = windows.remove(&index) else { continue };
        if !snapshots.contains_key(&frame.session) {
            snapshots.insert(
                frame.session.clone(),
                cdp.ask_as(&frame.session, "DOMSnapshot.captureSnapshot", layout::request()).await?,
            );
        }
        *seen = layout::survey(&snapshots[&frame.session], &frame.id, &window);
        windows.extend(frame.inner.iter().filter_map(|(holder, inner)| Some((*inner, *seen.windows.get(holder)?))));
    }
    Ok(())
}
