//! Words a tab's accessibility trees, a line for each thing that matters to a reader.

use serde_json::Value;

use super::letters::without_invisible;
use super::tree::{Entry, Tree};
use super::{Element, Frame, View, words};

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
/// Pages often hide these, and draw their own beside the label.
const RESTYLED: &[&str] = &["checkbox", "radio", "switch"];
const STATES: &[&str] = &["checked", "pressed", "selected", "expanded", "disabled"];
/// A name that is not on the screen is kept only if it is as short as a label.
const LABEL: Limit = Limit { letters: 40, words: 6 };
/// A tab shows about so much of a title, and a list of an option.
const TITLE: Limit = Limit { letters: 60, words: 10 };
const MAX_TEXT: usize = 4 << 20;

#[derive(Clone, Copy)]
struct Limit {
    letters: usize,
    words: usize,
}

impl Limit {
    fn admits(self, text: &str) -> bool {
        text.chars().count() <= self.letters && text.split(' ').count() <= self.words && !text.contains("://")
    }
}

pub(super) fn write(frames: &[Frame]) -> View {
    let mut writer = Writer { frames, view: View::default() };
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

/// The rest of an address is the page's to choose, and nobody reads it.
fn origin(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://").filter(|(scheme, _)| !scheme.contains(':'))?;
    Some(format!("{scheme}://{}", rest.split('/').next()?.rsplit('@').next()?))
}

struct Writer<'a> {
    frames: &'a [Frame],
    view: View,
}

impl Writer<'_> {
    fn line(&mut self, indent: usize, text: &str) {
        self.view.text += &format!("{:1$}{text}\n", "", 2 * indent.min(20));
    }

    /// What is left of text that may come from an attribute.
    fn vetted(&mut self, text: String, tree: &Tree, entry: &Entry, limit: Limit) -> String {
        if tree.frame.seen.is_none() || text.is_empty() {
            return text;
        }
        let (kept, has_run) = without_invisible(&text);
        // A short name may be made of hidden text too, which is a label only where there is no other.
        let may_be_label = entry.is_seen && (!entry.has_lost || tree.text_of(entry).is_empty());
        let is_label = (may_be_label || entry.node.role() == "RootWebArea") && limit.admits(&kept);
        let is_kept = is_label || tree.is_text_of(entry, &kept) || tree.is_on_screen(&kept);
        self.view.left_out += u64::from(has_run || !is_kept);
        if is_kept { kept } else { String::new() }
    }

    fn frame(&mut self, index: usize, indent: usize) {
        let tree = Tree::new(&self.frames[index]);
        let Some(root) = tree.entries.last() else { return };
        let url = root.node.property("url").as_str().unwrap_or("");
        // A page with no title has its address for one.
        let title = Some(words(&root.node.name)).filter(|title| index == 0 && !url.ends_with(title));
        let title = Value::from(self.vetted(title.unwrap_or_default(), &tree, root, TITLE));
        self.line(indent, format!("page {title} {}", origin(url).unwrap_or_default()).trim_end());
        self.children(&tree, root, false, indent);
    }

    /// `is_said` means that the text below is already in a line above.
    fn children(&mut self, tree: &Tree, entry: &Entry, is_said: bool, indent: usize) {
        if entry.is_cut {
            self.line(indent, "[what is nested deeper is left out]");
        }
        for child in entry.children.iter().map(|child| &tree.entries[*child]) {
            if self.view.text.len() > MAX_TEXT {
                return;
            } else if child.node.is_text() {
                self.view.left_out += u64::from(child.has_lost);
                if !is_said && !tree.text_of(child).is_empty() {
                    self.line(indent, &format!("- text: {}", tree.text_of(child)));
                }
            } else if FRAMES.contains(&child.node.role()) {
                self.holder(tree.frame, child, indent);
            } else {
                self.element(tree, child, is_said, indent);
            }
        }
    }

    fn holder(&mut self, frame: &Frame, entry: &Entry, indent: usize) {
        let dom = entry.node.dom.unwrap_or(-1);
        match frame.inner.get(&dom) {
            _ if frame.seen.as_ref().is_some_and(|seen| !seen.windows.contains_key(&dom)) => self.view.left_out += 1,
            Some(inner) => self.frame(*inner, indent + 1),
            None => self.line(indent, "[a frame is left out]"),
        }
    }

    fn element(&mut self, tree: &Tree, entry: &Entry, is_said: bool, indent: usize) {
        let (node, role, name) = (entry.node, entry.node.role(), words(&entry.node.name));
        let is_field = !node.property("editable").is_null() && node.property("focusable") == true;
        let is_control = CONTROLS.contains(&role) || is_field;
        if node.ignored || !is_control && PLAIN.contains(&role) && name.is_empty() {
            return self.children(tree, entry, is_said, indent);
        }
        let is_mere_structure = !is_control && name.is_empty() && !entry.has_lost;
        let has_label = || RESTYLED.contains(&role) && !name.is_empty() && tree.is_on_screen(&name);
        if entry.is_seen || !tree.text_of(entry).is_empty() || is_mere_structure || has_label() {
            let is_said = self.describe(tree, entry, is_control, indent);
            self.children(tree, entry, is_said, indent + 1);
        } else {
            self.view.left_out += u64::from(!name.is_empty() && !entry.has_lost);
            self.children(tree, entry, is_said, indent);
        }
    }

    /// The result is whether the line holds all the text below the node.
    fn describe(&mut self, tree: &Tree, entry: &Entry, is_control: bool, indent: usize) -> bool {
        let (node, given) = (entry.node, words(&entry.node.name));
        let is_list = node.role() == "combobox" && node.property("editable").is_null();
        let mut name = self.vetted(given.clone(), tree, entry, if node.role() == "option" { TITLE } else { LABEL });
        if name.is_empty() && !given.is_empty() && is_control {
            name = tree.text_of(entry).into();
        }
        let description = self.vetted(words(&node.description), tree, entry, LABEL);
        // A field's text is also below it, where it has been read. Text that could not be is no label.
        let value = Some(words(&node.value)).filter(|_| !entry.has_lost).unwrap_or_default();
        let value = self.vetted(value, tree, entry, if is_list { TITLE } else { LABEL });

        let mut line = format!("- {}", node.role());
        if !name.is_empty() {
            line += &format!(" {}", Value::from(&*name));
        }
        if let Some(dom) = node.dom.filter(|_| is_control) {
            let session = tree.frame.session.clone();
            self.view.elements.push(Element { session, node: dom, name: name.clone(), is_list });
            line += &format!(" [e{}]", self.view.elements.len());
        }
        for state in STATES.iter().filter(|state| *node.property(state) == true || *node.property(state) == "true") {
            line += &format!(" [{state}]");
        }
        if !description.is_empty() {
            line += &format!(" ({description})");
        }
        if !value.is_empty() {
            line += &format!(": {value}");
        }
        self.line(indent, &line);
        tree.is_text_of(entry, &name) || tree.is_text_of(entry, &value)
    }
}
