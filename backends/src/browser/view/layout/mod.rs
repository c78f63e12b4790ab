//! What a person could see of a frame, from a snapshot of its layout. No script of the page has a say in it.
//!
//! A first pass gives each node its `room` and its `effects`, and collects what it `paint`s. A second reads each `text`
//! against that. Where the snapshot does not tell, or the work passes its budget, text counts as hidden.

mod colour;
mod effects;
mod page;
mod paint;
mod room;
mod shape;
mod snapshot;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{HashMap, HashSet};

use self::colour::Shades;
use self::effects::Effects;
use self::page::{Page, background};
use self::paint::{Canvas, Kind, Paint, Place};
use self::room::{LEAST_OPENING, Rooms};
use self::shape::Rect;
use self::snapshot::{Area, Node};
pub use self::snapshot::{Snapshot, request};
use self::text::Reader;
pub use self::text::Reading;
use super::letters::squeezed;

const FAINTEST: f64 = 0.1;
/// In pixels, for an element.
const SMALLEST: f64 = 4.0;
/// Elements whose text the browser keeps in a shadow tree of its own.
const FIELDS: &[&str] = &["INPUT", "TEXTAREA", "SELECT", "OPTION", "DETAILS", "VIDEO", "AUDIO", "IMG"];
const FRAMES: &[&str] = &["IFRAME", "FRAME", "OBJECT", "EMBED"];
const PICTURES: &[&str] = &["IMG", "VIDEO", "CANVAS", "image"];
const SHAPES: &[&str] = &["rect", "circle", "ellipse", "polygon", "path"];

/// What a person could see of one frame, by the ids of its nodes.
#[derive(Debug, Default)]
pub struct Seen {
    /// Every element, and whether it shows.
    pub elements: HashMap<i64, bool>,
    pub texts: HashMap<i64, Reading>,
    /// Whether the text inside each field can be read.
    pub fields: HashMap<i64, bool>,
    /// Legible text from style sheets, squeezed. It has no node.
    pub generated: HashSet<String>,
    /// The frames in it that show.
    pub windows: HashMap<i64, Window>,
}

/// How a frame is shown by what holds it.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    effects: Effects,
    ground: Shades,
    /// The part of its viewport that is not clipped.
    opening: Rect,
    scrolls: bool,
}

impl Window {
    pub const TAB: Self = Self { effects: Effects::NONE, ground: Shades::WHITE, opening: Rect::ALL, scrolls: true };
}

/// What a node has from its ancestors and its own style.
#[derive(Clone, Copy)]
struct Setting {
    place: Place,
    effects: Effects,
    rooms: Rooms,
    /// The backgrounds of its ancestors and its own, wherever they lie.
    ground: Shades,
    /// A background that is painted into the letters.
    stencil: Shades,
    /// It is in SVG.
    is_drawing: bool,
    /// Its children are painted each in one piece, as in a flex box.
    has_items: bool,
}

impl Setting {
    fn enter(&mut self, index: usize, node: &Node, area: &Area, page: &Page) -> Option<Paint> {
        let (display, is_item) = (area.style("display"), self.has_items);
        self.effects = self.effects.and(area);
        (self.place.room, self.rooms) = self.rooms.enter(index, area, page.roots.contains(&Some(index)));
        self.is_drawing = node.name == "svg" || self.is_drawing && node.name != "foreignObject";
        self.has_items = display.ends_with("flex") || display.ends_with("grid");
        let (shades, kind) = if PICTURES.contains(&node.name) {
            (Shades::PICTURE, Kind::Atom)
        } else if FRAMES.contains(&node.name) {
            (background(area), Kind::Frame)
        } else if self.is_drawing && SHAPES.contains(&node.name) {
            let fill = Shades::of_colour(area.style("fill"));
            let kind = if node.name == "rect" { Kind::Atom } else { Kind::Block };
            (fill.filtered([1.0, 0.0], area.style("fill-opacity").parse().unwrap_or(1.0)), kind)
        } else if area.style("background-clip") == "text" {
            self.stencil = background(area);
            return None;
        } else if display == "inline" && node.name != "svg" {
            (background(area), Kind::Span)
        } else {
            (background(area), if is_item || display.starts_with("inline") { Kind::Atom } else { Kind::Block })
        };
        let shades = self.effects.on(shades);
        let has_paint = shades.alpha() > 0.0 || kind == Kind::Frame && self.effects.opacity >= FAINTEST;
        let is_painted = has_paint && area.style("visibility") == "visible" && index > 0;
        if is_painted {
            self.ground = shades.over(self.ground);
        }
        let (rect, room, layer) = (area.rect, self.place.room, area.layer);
        is_painted.then_some(Paint { shades, rect, room, layer, nodes: index..=node.last, kind })
    }
}

fn settle(nodes: &[Node], page: &Page, window: &Window) -> (Vec<Setting>, Canvas) {
    let (rooms, ground) = (Rooms::new(page.reach, page.viewport), page.ground);
    let place = Place { node: 0, last: 0, layer: 0, room: rooms.flow, ground };
    let effects = window.effects;
    let top = Setting { place, effects, rooms, ground, stencil: Shades::CLEAR, is_drawing: false, has_items: false };
    let (mut settings, mut paints) = (Vec::<Setting>::with_capacity(nodes.len()), Vec::new());
    for (index, node) in nodes.iter().enumerate() {
        let mut own = node.parent.map_or(top, |parent| settings[parent]);
        (own.place.node, own.place.last, own.place.room) = (index, node.last, own.rooms.flow);
        if let Some(area) = node.boxes.first() {
            own.place.layer = area.layer;
            if !node.is_text {
                paints.extend(own.enter(index, node, area, page));
            }
        }
        let scroller = own.place.room.scroller.and_then(|scroller| settings.get(scroller));
        own.place.ground = scroller.map_or(ground, |scroller| scroller.ground);
        settings.push(own);
    }
    (settings, Canvas::new(ground, page.travel(), paints))
}

/// The ground behind an element, if it shows.
fn behind(canvas: &Canvas, setting: &Setting, area: &Area) -> Option<Shades> {
    let shown = area.rect.within(setting.place.room.reach);
    let is_there =
        shown.narrowest() >= SMALLEST && setting.effects.opacity >= FAINTEST && area.style("visibility") == "visible";
    let (ground, veil) = is_there.then(|| canvas.around(shown.centre(), &setting.place))??;
    (veil.alpha() < 1.0 - FAINTEST).then_some(ground)
}

fn window_of(node: &Node, setting: &Setting, rect: Rect, ground: Shades) -> Option<Window> {
    let (shown, effects) = (rect.within(setting.place.room.reach), setting.effects);
    let back = rect.from.map(|start| -start);
    let is_clipped = shown.size(0) + shown.size(1) < 0.9 * (rect.size(0) + rect.size(1));
    let is_locked = node.attribute("scrolling").is_some_and(|it| it.eq_ignore_ascii_case("no"));
    let opening = if is_clipped { shown.moved(back, back) } else { Rect::ALL };
    (shown.narrowest() >= LEAST_OPENING).then_some(Window {
        effects,
        ground,
        opening,
        scrolls: !is_clipped && !is_locked,
    })
}

pub fn survey(snapshot: &Snapshot, frame: &str, window: &Window) -> Seen {
    let mut seen = Seen::default();
    let Some(document) = snapshot.documents.iter().find(|it| snapshot.string(Some(&it.frame_id)) == frame) else {
        return seen;
    };
    let nodes = snapshot.nodes(document);
    let (settings, canvas) = settle(&nodes, &Page::new(document, &nodes, window), window);
    for (node, setting) in nodes.iter().zip(&settings) {
        let reader = |area| Reader { canvas: &canvas, setting, area };
        let Some(area) = node.boxes.first() else {
            // As with `display: contents`, or the options of a closed list. What a canvas holds is never drawn.
            let parent = node.parent.map(|parent| &nodes[parent]).filter(|parent| parent.name != "CANVAS");
            let shows = !node.is_text && parent.is_some_and(|parent| seen.elements.get(&parent.id) == Some(&true));
            seen.elements.insert(node.id, shows);
            continue;
        };
        if node.is_text {
            seen.texts.insert(node.id, reader(area).read());
            continue;
        }
        let ground = behind(&canvas, setting, area);
        seen.elements.insert(node.id, ground.is_some());
        if FIELDS.contains(&node.name) {
            seen.fields.insert(node.id, reader(area).reads_field());
        } else if FRAMES.contains(&node.name) {
            seen.windows.extend(ground.and_then(|it| window_of(node, setting, area.rect, it)).map(|it| (node.id, it)));
        }
        let pieces = node.boxes.iter().filter(|area| !area.text.is_empty());
        seen.generated.extend(pieces.map(|area| squeezed(&reader(area).read().words)));
    }
    seen
}
