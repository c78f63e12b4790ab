//! Which nodes a person could see, from a snapshot of the page's layout. No script of the page has a say in it.

use std::collections::{HashMap, HashSet};

use chromiumoxide_cdp::cdp::browser_protocol::dom_snapshot::CaptureSnapshotParams;
use serde::Deserialize;

const STYLES: &[&str] =
    &["visibility", "opacity", "font-size", "color", "overflow-x", "overflow-y", "position", "clip"];
const TEXT_NODE: i64 = 3;
/// In CSS pixels.
const SMALLEST: f64 = 5.0;
const FAINTEST: f64 = 0.1;
/// As WCAG counts it, from 1 to 21.
const LEAST_CONTRAST: f64 = 1.2;

pub fn request() -> CaptureSnapshotParams {
    let request = CaptureSnapshotParams::new(STYLES.iter().map(|name| (*name).into()).collect());
    CaptureSnapshotParams { include_blended_background_colors: Some(true), ..request }
}

#[derive(Deserialize)]
pub struct Snapshot {
    documents: Vec<Document>,
    strings: Vec<String>,
}

#[derive(Deserialize)]
struct Document {
    nodes: Nodes,
    layout: Layout,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Nodes {
    parent_index: Vec<i64>,
    node_type: Vec<i64>,
    backend_node_id: Vec<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layout {
    node_index: Vec<usize>,
    styles: Vec<Vec<i64>>,
    bounds: Vec<[f64; 4]>,
    #[serde(default)]
    blended_background_colors: Vec<i64>,
}

/// What a node passes on to those below it.
#[derive(Clone, Copy)]
struct Inherited {
    opacity: f64,
    /// Left, top, right and bottom.
    clip: [f64; 4],
    background: [f64; 3],
}

fn numbers(text: &str) -> Vec<f64> {
    text.split(|letter: char| !letter.is_ascii_digit() && !".-".contains(letter)).flat_map(str::parse).collect()
}

fn over(colour: &str, opacity: f64, behind: [f64; 3]) -> Option<[f64; 3]> {
    let parts = Some(numbers(colour)).filter(|parts| colour.starts_with("rgb") && parts.len() >= 3)?;
    let alpha = opacity * parts.get(3).unwrap_or(&1.0);
    Some(std::array::from_fn(|index| parts[index] * alpha + behind[index] * (1.0 - alpha)))
}

fn contrast(colours: [[f64; 3]; 2]) -> f64 {
    let [a, b] = colours.map(|colour| {
        let [red, green, blue] = colour.map(|part| (part / 255.0).powf(2.2));
        0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
    });
    a.max(b) / a.min(b)
}

pub fn visible(snapshot: &Snapshot) -> HashSet<i64> {
    let string = |index: Option<&i64>| index.and_then(|index| snapshot.strings.get(usize::try_from(*index).ok()?));
    let mut seen = HashSet::new();
    for Document { nodes, layout } in &snapshot.documents {
        let boxes: HashMap<usize, usize> =
            layout.node_index.iter().enumerate().rev().map(|(at, node)| (*node, at)).collect();
        let page = Inherited { opacity: 1.0, clip: [0.0, 0.0, f64::MAX, f64::MAX], background: [255.0; 3] };
        let mut passed: Vec<Inherited> = Vec::new();
        for (index, ((parent, kind), id)) in
            nodes.parent_index.iter().zip(&nodes.node_type).zip(&nodes.backend_node_id).enumerate()
        {
            let mut own = usize::try_from(*parent).ok().and_then(|parent| passed.get(parent)).copied().unwrap_or(page);
            if let Some((at, [x, y, width, height])) =
                boxes.get(&index).and_then(|at| Some((*at, *layout.bounds.get(*at)?)))
            {
                let style = |name: &str| {
                    let position = STYLES.iter().position(|own| *own == name);
                    string(layout.styles.get(at).zip(position).and_then(|(all, position)| all.get(position)))
                        .map_or("", |text| text)
                };
                let is_text = *kind == TEXT_NODE;
                let cut = |own: &mut Inherited, axis: usize, from: f64, to: f64| {
                    (own.clip[axis], own.clip[axis + 2]) = (own.clip[axis].max(from), own.clip[axis + 2].min(to));
                };
                if !is_text {
                    own.opacity *= style("opacity").parse().unwrap_or(1.0);
                    let blended = string(layout.blended_background_colors.get(at));
                    own.background =
                        blended.and_then(|colour| over(colour, 1.0, own.background)).unwrap_or(own.background);
                    if let [top, right, bottom, left] = numbers(style("clip"))[..] {
                        cut(&mut own, 0, x + left, x + right);
                        cut(&mut own, 1, y + top, y + bottom);
                    }
                }
                let room = |axis: usize, from: f64, size: f64| {
                    (from + size).min(own.clip[axis + 2]) - from.max(own.clip[axis])
                };
                let is_legible = || {
                    let ink = over(style("color"), own.opacity, own.background);
                    numbers(style("font-size")).first().is_none_or(|size| *size >= SMALLEST)
                        && ink.is_none_or(|ink| contrast([ink, own.background]) >= LEAST_CONTRAST)
                };
                let has_room = room(0, x, width) >= 2.0 && room(1, y, height) >= SMALLEST;
                if has_room && own.opacity >= FAINTEST && style("visibility") == "visible" && (!is_text || is_legible())
                {
                    seen.insert(*id);
                }
                for (axis, name, from, size) in [(0, "overflow-x", x, width), (1, "overflow-y", y, height)] {
                    if !is_text
                        && (["hidden", "clip"].contains(&style(name)) || style(name) != "visible" && size < SMALLEST)
                    {
                        cut(&mut own, axis, from, from + size);
                    }
                }
            }
            passed.push(own);
        }
    }
    seen
}
