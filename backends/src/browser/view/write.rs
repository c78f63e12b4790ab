//! Words a tab's accessibility trees, a line for each thing that matters to a reader.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::letters::without_invisible;
use super::{Element, Frame, Node, View};

pub const FRAMES: &[&str] = &["Iframe", "IframePresentational", "EmbeddedObject", "PluginObject"];
const CONTROLS: &[&str] = &[
    "button",
    "link",
    "textbox",
    "searchbox",
    "checkbox",
    "radio",
    "switch",
    "combobox",
    "listbox",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "tab",
    "slider",
    "spinbutton",
    "treeitem",
    "DisclosureTriangle",
    "Date",
    "DateTime",
    "InputTime",
    "ColorWell",
];
/// These get no line of their own unless they have a name.
const PLAIN: &[&str] = &[
    "generic",
    "none",
    "paragraph",
    "LabelText",
    "strong",
    "emphasis",
    "code",
    "mark",
    "time",
    "rowgroup",
    "MenuListPopup",
    "sectionheader",
    "sectionfooter",
    "LayoutTable",
    "LayoutTableRow",
    "LayoutTableCell",
    "form",
    "Legend",
];
const UNSPOKEN: &[&str] = &["InlineTextBox", "LineBreak", "ListMarker"];
const STATES: &[&str] = &["checked", "pressed", "selected", "expanded", "disabled"];
/// A name that is not on the screen is kept only if it is as short as a label.
const LABEL: (usize, usize) = (40, 6);
/// A tab shows about so much of a title.
const TITLE: (usize, usize) = (60, 10);
const MAX_DEPTH: usize = 200;
const MAX_TEXT: usize = 4 << 20;

/// `seen` has the nodes that a person could see, by session. Without it nothing is left out.
pub(super) fn write(frames: &[Frame], seen: Option<&HashMap<String, HashSet<i64>>>) -> View {
    let mut writer = Writer { frames, seen, view: View::default() };
    writer.frame(0, 0);
    let mut view = writer.view;
    if view.text.len() > MAX_TEXT {
        view.text.truncate(view.text.floor_char_boundary(MAX_TEXT));
        view.text += "\n[the rest of the page is left out: it is too long]\n";
    }
    if view.left_out > 0 {
        view.text += &format!("[text that a person could not see is left out, in {} place(s)]\n", view.left_out);
    }
    view
}

struct Writer<'a> {
    frames: &'a [Frame],
    seen: Option<&'a HashMap<String, HashSet<i64>>>,
    view: View,
}

/// One frame, ready to be walked.
struct Tree<'a> {
    frame: &'a Frame,
    nodes: HashMap<&'a str, &'a Node>,
    seen: Option<&'a HashSet<i64>>,
    /// All of its text that is on the screen, without spaces.
    on_screen: String,
}

fn words(value: &Value) -> String {
    match &value["value"] {
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn squeezed(text: &str) -> String {
    without_invisible(text).0.split_whitespace().collect()
}

impl<'a> Tree<'a> {
    fn children(&self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        node.child_ids.iter().filter_map(|id| self.nodes.get(&**id).copied())
    }

    /// Generated text has no node in the document, and is as visible as what holds it.
    fn is_seen(&self, node: &Node, is_parent_seen: bool) -> bool {
        self.seen.is_none_or(|seen| node.dom.map_or(is_parent_seen, |dom| seen.contains(&dom)))
    }

    fn gather(&self, node: &'a Node, is_parent_seen: bool, depth: usize, text: &mut String) {
        let is_seen = self.is_seen(node, is_parent_seen);
        if node.role() == "StaticText" && is_seen && !node.ignored {
            *text += &(words(&node.name) + " ");
        }
        self.children(node)
            .filter(|_| depth < MAX_DEPTH)
            .for_each(|child| self.gather(child, is_seen, depth + 1, text));
    }

    fn text_of(&self, node: &'a Node, is_seen: bool) -> String {
        let mut text = String::new();
        self.gather(node, is_seen, 0, &mut text);
        text.trim_end().into()
    }
}

impl<'a> Writer<'a> {
    fn line(&mut self, indent: usize, text: &str) {
        if self.view.text.len() <= MAX_TEXT {
            self.view.text += &format!("{:1$}{text}\n", "", 2 * indent.min(20));
        }
    }

    /// What is left of text that is on the screen, or of none if it is not.
    fn shown(&mut self, text: String, is_seen: bool) -> String {
        if self.seen.is_none() || text.is_empty() {
            return text;
        }
        let (kept, has_run) = without_invisible(&text);
        self.view.left_out += u64::from(has_run || !is_seen);
        if is_seen { kept } else { String::new() }
    }

    /// What is left of text that may come from an attribute.
    fn vetted(&mut self, text: String, tree: &Tree, is_seen: bool, (letters, words): (usize, usize)) -> String {
        let kept = without_invisible(&text).0;
        let is_short = kept.chars().count() <= letters && kept.split(' ').count() <= words && !kept.contains("://");
        self.shown(text, tree.seen.is_none() || is_seen && is_short || tree.on_screen.contains(&squeezed(&kept)))
    }

    fn frame(&mut self, index: usize, indent: usize) {
        static NOTHING: std::sync::LazyLock<HashSet<i64>> = std::sync::LazyLock::new(HashSet::new);
        let frame = &self.frames[index];
        let Some(root) = frame.nodes.first() else { return };
        let nodes = frame.nodes.iter().map(|node| (&*node.node_id, node)).collect();
        let seen = self.seen.map(|seen| seen.get(&frame.session).unwrap_or(&NOTHING));
        let mut tree = Tree { frame, nodes, seen, on_screen: String::new() };
        tree.on_screen = squeezed(&tree.text_of(root, true));
        // The rest of an address is the page's to choose, and nobody reads it.
        let url = root.property("url").as_str().unwrap_or("");
        let origin = url
            .split_once("://")
            .map_or("".into(), |(scheme, rest)| format!(" {scheme}://{}", rest.split('/').next().unwrap_or("")));
        // A page with no title has its address for one.
        let title = Some(words(&root.name)).filter(|title| index == 0 && !url.ends_with(title));
        let title = self.vetted(title.unwrap_or_default(), &tree, true, TITLE);
        self.line(indent, &format!("page {}{origin}", Value::from(title)));
        tree.children(root).for_each(|child| self.node(&tree, child, true, false, indent, 0));
    }

    /// `is_said` means that the text below is already in a line above.
    fn node(
        &mut self,
        tree: &Tree<'a>,
        node: &'a Node,
        is_parent_seen: bool,
        mut is_said: bool,
        mut indent: usize,
        depth: usize,
    ) {
        let role = node.role();
        // A closed list's options have no box, and show as soon as it opens.
        let is_option = matches!(role, "option" | "MenuListPopup") && is_parent_seen;
        let is_seen = is_option || tree.is_seen(node, is_parent_seen);
        if UNSPOKEN.contains(&role) {
            return;
        } else if depth > MAX_DEPTH {
            return self.line(indent, "[what is nested deeper is left out]");
        } else if role == "StaticText" && !node.ignored {
            let text = self.shown(words(&node.name), is_seen);
            return if text.is_empty() || is_said { () } else { self.line(indent, &format!("- text: {text}")) };
        } else if FRAMES.contains(&role) {
            return match node.dom.and_then(|dom| tree.frame.inner.get(&dom)) {
                _ if !is_seen => self.view.left_out += 1,
                Some(inner) => self.frame(*inner, indent + 1),
                None => self.line(indent, "[a frame is left out]"),
            };
        }
        let is_field = !node.property("editable").is_null() && node.property("focusable") == true;
        let is_control = CONTROLS.contains(&role) || is_field;
        let has_line = !node.ignored && (is_control || !PLAIN.contains(&role) || !words(&node.name).is_empty());
        if has_line && is_seen {
            is_said = self.describe(tree, node, is_control, indent);
            indent += 1;
        } else if has_line && tree.text_of(node, is_seen).is_empty() && node.child_ids.is_empty() {
            self.shown(words(&node.name), false);
        }
        tree.children(node).for_each(|child| self.node(tree, child, is_seen, is_said, indent, depth + 1));
    }

    /// The result is whether the line holds all the text below the node.
    fn describe(&mut self, tree: &Tree<'a>, node: &'a Node, is_control: bool, indent: usize) -> bool {
        let (content, given) = (tree.text_of(node, true), words(&node.name));
        let name = match self.vetted(given.clone(), tree, true, LABEL) {
            name if name.is_empty() && !given.is_empty() && is_control => without_invisible(&content).0,
            name => name,
        };
        let (description, value) = (self.vetted(words(&node.description), tree, true, LABEL), words(&node.value));
        // A field's own text is below it, where its colour and size are known. A password shows as dots.
        let value = self.vetted(value, tree, true, LABEL);
        let mut line = format!("- {}", node.role());
        line.extend((!name.is_empty()).then(|| format!(" {}", Value::from(&*name))));
        if let Some(dom) = node.dom.filter(|_| is_control) {
            let is_list = node.role() == "combobox" && node.property("editable").is_null();
            self.view.elements.push(Element {
                session: tree.frame.session.clone(),
                node: dom,
                name: name.clone(),
                is_list,
            });
            line += &format!(" [e{}]", self.view.elements.len());
        }
        let is_set = |state: &&&str| *node.property(state) == true || *node.property(state) == "true";
        line.extend(STATES.iter().filter(is_set).map(|state| format!(" [{state}]")));
        line.extend((!description.is_empty()).then(|| format!(" ({description})")));
        line.extend((!value.is_empty()).then(|| format!(": {value}")));
        self.line(indent, &line);
        [name, value].iter().any(|said| {
            said.split_whitespace().collect::<String>() == content.split_whitespace().collect::<String>()
                || tree.seen.is_some() && squeezed(said) == squeezed(&content)
        })
    }
}
