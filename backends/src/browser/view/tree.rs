//! One frame's accessibility tree, with what a person could see of each node. It is worked out in one walk.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

use super::layout::Seen;
use super::letters::{squeezed, without_invisible};
use super::{Frame, Node, words};

const MAX_DEPTH: usize = 200;
/// Bytes searched for the long names of one frame. Past that, such a name counts as not on the screen.
const SEARCH_BUDGET: usize = 64 << 20;
const UNSPOKEN: &[&str] = &["InlineTextBox", "LineBreak", "ListMarker"];

pub(super) struct Entry<'a> {
    pub node: &'a Node,
    pub children: Vec<usize>,
    pub is_seen: bool,
    /// Some of the text in it or below it could not be seen.
    pub has_lost: bool,
    /// It has children that are nested too deep to be here.
    pub is_cut: bool,
    /// Its part of the tree's `text`, and of that squeezed.
    text: [Range<usize>; 2],
}

pub(super) struct Tree<'a> {
    pub frame: &'a Frame,
    /// The root is the last.
    pub entries: Vec<Entry<'a>>,
    /// All the text that is given, in order: as it reads, and squeezed.
    text: [String; 2],
    budget: Cell<usize>,
}

/// What a node that the layout does not know has from its ancestors.
#[derive(Clone, Copy)]
struct Above {
    is_seen: bool,
    is_in_legible_field: bool,
    depth: usize,
}

impl<'a> Tree<'a> {
    pub fn new(frame: &'a Frame) -> Self {
        let mut tree = Self { frame, entries: Vec::new(), text: Default::default(), budget: SEARCH_BUDGET.into() };
        let mut unmet = frame.nodes.iter().skip(1).map(|node| (&*node.node_id, node)).collect();
        if let Some(root) = frame.nodes.first() {
            tree.add(root, &mut unmet, Above { is_seen: true, is_in_legible_field: false, depth: 0 });
        }
        tree
    }

    /// Each node is taken out of `unmet`, so that none is walked twice.
    fn add(&mut self, node: &'a Node, unmet: &mut HashMap<&str, &'a Node>, mut above: Above) -> usize {
        let (start, mut has_lost) = (self.text.each_ref().map(String::len), false);
        if let Some((seen, dom)) = self.frame.seen.as_ref().zip(node.dom)
            && let Some(shows) = seen.elements.get(&dom)
        {
            above.is_seen = *shows;
            above.is_in_legible_field = seen.fields.get(&dom) == Some(&true);
        }
        if node.is_text() {
            let mut text = words(&node.name);
            if let Some(seen) = &self.frame.seen {
                (text, has_lost) = legible(seen, node, text, above);
            }
            self.text[1] += &squeezed(&text);
            self.text[0].extend([&*text, " "].into_iter().filter(|_| !text.is_empty()));
        }
        let (mut children, is_cut) = (Vec::new(), above.depth >= MAX_DEPTH && !node.child_ids.is_empty());
        for id in node.child_ids.iter().filter(|_| !is_cut && !node.is_text()) {
            if let Some(child) = unmet.remove(&**id).filter(|child| !UNSPOKEN.contains(&child.role())) {
                let child = self.add(child, unmet, Above { depth: above.depth + 1, ..above });
                has_lost |= self.entries[child].has_lost;
                children.push(child);
            }
        }
        let text = [0, 1].map(|at| start[at]..self.text[at].len());
        self.entries.push(Entry { node, children, is_seen: above.is_seen, has_lost, is_cut, text });
        self.entries.len() - 1
    }

    /// The text that is given of a node and those below it.
    pub fn text_of(&self, entry: &Entry) -> &str {
        self.text[0][entry.text[0].clone()].trim_end()
    }

    pub fn is_text_of(&self, entry: &Entry, text: &str) -> bool {
        self.text[1][entry.text[1].clone()] == squeezed(text)
    }

    pub fn is_on_screen(&self, text: &str) -> bool {
        let Some(left) = self.budget.get().checked_sub(self.text[1].len()) else { return false };
        self.budget.set(left);
        self.text[1].contains(&squeezed(text))
    }
}

/// What could be read of a text node, and whether anything is lost.
fn legible(seen: &Seen, node: &Node, text: String, above: Above) -> (String, bool) {
    let (kept, has_run) = without_invisible(&text);
    let letters = squeezed(&kept);
    if letters.is_empty() {
        return (kept, has_run);
    }
    let Some(reading) = node.dom.and_then(|dom| seen.texts.get(&dom)) else {
        let is_in_layout = node.dom.is_some_and(|dom| seen.elements.contains_key(&dom));
        let shows = above.is_in_legible_field && !is_in_layout || seen.generated.contains(&letters);
        return if shows { (kept, has_run) } else { (String::new(), true) };
    };
    // A styled first letter has a box of its own. Any other difference means that the page changed between two looks.
    let (letters, read) = (letters.to_lowercase(), squeezed(&reading.words).to_lowercase());
    if !reading.has_lost && letters.strip_suffix(&read).is_some_and(|first| first.chars().count() <= 2) {
        return (kept, has_run);
    }
    (without_invisible(&reading.words).0.split_whitespace().collect::<Vec<_>>().join(" "), true)
}
