//! The browser's snapshot of a page's layout: columns of numbers, none of which is trusted to be in range.

use serde::Deserialize;

use super::shape::Rect;

pub const STYLES: &[&str] = &[
    "display",
    "position",
    "visibility",
    "opacity",
    "filter",
    "mask-image",
    "mix-blend-mode",
    "transform",
    "scale",
    "overflow-x",
    "overflow-y",
    "contain",
    "clip",
    "clip-path",
    "direction",
    "flex-direction",
    "writing-mode",
    "font-size",
    "text-indent",
    "-webkit-text-fill-color",
    "fill",
    "fill-opacity",
    "color-scheme",
    "background-color",
    "background-image",
    "background-clip",
];
/// One style may be shared by a great many nodes, so a longer one is not read. It is as unknown as a picture.
const MAX_STYLE: usize = 1024;
const TEXT_NODE: i64 = 3;

/// The parameters of `DOMSnapshot.captureSnapshot`.
pub fn request() -> serde_json::Value {
    serde_json::json!({ "computedStyles": STYLES, "includePaintOrder": true, "includeDOMRects": true })
}

#[derive(Default, Deserialize)]
pub struct Snapshot {
    pub(super) documents: Vec<Document>,
    pub(super) strings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    pub frame_id: i64,
    pub nodes: Nodes,
    pub layout: Layout,
    pub text_boxes: TextBoxes,
    pub scroll_offset_x: f64,
    pub scroll_offset_y: f64,
    pub content_width: f64,
    pub content_height: f64,
}

/// In the order of the document, with shadow trees flattened into it. The browser's own are not there.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Nodes {
    pub parent_index: Vec<i64>,
    pub node_type: Vec<i64>,
    pub node_name: Vec<i64>,
    pub backend_node_id: Vec<i64>,
    pub attributes: Vec<Vec<i64>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Layout {
    pub node_index: Vec<usize>,
    pub styles: Vec<Vec<i64>>,
    pub bounds: Vec<[f64; 4]>,
    pub text: Vec<i64>,
    pub paint_orders: Vec<i64>,
    pub scroll_rects: Vec<Vec<f64>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TextBoxes {
    pub layout_index: Vec<usize>,
    pub bounds: Vec<[f64; 4]>,
    pub start: Vec<usize>,
    pub length: Vec<usize>,
}

pub(super) struct Node<'a> {
    pub id: i64,
    /// It comes before the node.
    pub parent: Option<usize>,
    /// The index of the last node below it.
    pub last: usize,
    pub name: &'a str,
    pub is_text: bool,
    pub attributes: Vec<&'a str>,
    /// Generated content has one for itself, and then one for each piece.
    pub boxes: Vec<Area<'a>>,
}

/// A box of the layout.
#[derive(Default)]
pub(super) struct Area<'a> {
    pub rect: Rect,
    styles: Vec<&'a str>,
    /// Higher ones are painted later.
    pub layer: i64,
    /// How far it is scrolled, and the size of what it scrolls.
    pub scroll: [f64; 4],
    pub text: &'a str,
    /// Each with its part of the text, in UTF-16 units.
    pub lines: Vec<(Rect, std::ops::Range<usize>)>,
}

impl<'a> Area<'a> {
    pub fn style(&self, name: &str) -> &'a str {
        STYLES.iter().position(|own| *own == name).and_then(|at| self.styles.get(at)).map_or("", |style| style)
    }

    /// A style that is neither missing nor switched off.
    pub fn set(&self, name: &str) -> Option<&'a str> {
        Some(self.style(name)).filter(|style| !matches!(*style, "" | "none" | "auto" | "normal"))
    }
}

impl<'a> Node<'a> {
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        self.attributes.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1])
    }
}

fn bounded(style: &str) -> &str {
    if style.len() > MAX_STYLE { "url()" } else { style }
}

impl Snapshot {
    pub(super) fn string(&self, index: Option<&i64>) -> &str {
        index.and_then(|index| self.strings.get(usize::try_from(*index).ok()?)).map_or("", |text| text)
    }

    fn all(&self, indices: Option<&Vec<i64>>) -> Vec<&str> {
        indices.into_iter().flatten().map(|index| self.string(Some(index))).collect()
    }

    /// Turns a document's columns into rows.
    pub(super) fn nodes(&self, Document { nodes, layout, text_boxes, .. }: &Document) -> Vec<Node<'_>> {
        let area = |(at, bounds): (usize, &[f64; 4])| Area {
            rect: Rect::sized(*bounds),
            styles: self.all(layout.styles.get(at)).into_iter().map(bounded).collect(),
            layer: layout.paint_orders.get(at).copied().unwrap_or(0),
            scroll: layout.scroll_rects.get(at).and_then(|scroll| scroll[..].try_into().ok()).unwrap_or_default(),
            text: self.string(layout.text.get(at)),
            lines: Vec::new(),
        };
        let mut areas: Vec<Area> = layout.bounds.iter().enumerate().map(area).collect();
        let parts = text_boxes.start.iter().zip(&text_boxes.length);
        for ((at, bounds), (start, length)) in text_boxes.layout_index.iter().zip(&text_boxes.bounds).zip(parts) {
            if let Some(area) = areas.get_mut(*at) {
                area.lines.push((Rect::sized(*bounds), *start..start.saturating_add(*length)));
            }
        }
        let node = |(index, (id, parent)): (usize, (&i64, &i64))| Node {
            id: *id,
            parent: usize::try_from(*parent).ok().filter(|parent| *parent < index),
            last: index,
            name: self.string(nodes.node_name.get(index)),
            is_text: nodes.node_type.get(index) == Some(&TEXT_NODE),
            attributes: self.all(nodes.attributes.get(index)),
            boxes: Vec::new(),
        };
        let mut rows: Vec<Node> = nodes.backend_node_id.iter().zip(&nodes.parent_index).enumerate().map(node).collect();
        for (index, area) in layout.node_index.iter().zip(areas) {
            if let Some(row) = rows.get_mut(*index) {
                row.boxes.push(area);
            }
        }
        for index in (0..rows.len()).rev() {
            if let Some(parent) = rows[index].parent {
                rows[parent].last = rows[parent].last.max(rows[index].last);
            }
        }
        rows
    }
}
