//! Where a node can be seen: what clips it, and what scrolling can bring into sight.

use super::shape::{self, Rect};
use super::snapshot::Area;

/// In pixels. Nobody scrolls through a smaller opening.
pub const LEAST_OPENING: f64 = 16.0;

#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// What can be brought into sight.
    pub reach: Rect,
    /// What is in sight without scrolling any box, though the page may have to be.
    pub port: Rect,
    /// The nearest box that scrolls it.
    pub scroller: Option<usize>,
    /// It stays where it is when the page scrolls.
    pub is_pinned: bool,
}

/// Those of a node's children, by their `position`, since one that is out of the flow escapes some clipping.
#[derive(Clone, Copy, Debug)]
pub struct Rooms {
    pub flow: Room,
    absolute: Room,
    fixed: Room,
}

impl Room {
    fn cut(self, rect: Rect) -> Self {
        Self { reach: self.reach.within(rect), port: self.port.within(rect), ..self }
    }

    fn inside(mut self, index: usize, area: &Area) -> Self {
        if area.style("display") == "inline" && area.style("overflow-x") != "hidden" {
            return self;
        }
        let is_contained = ["paint", "strict", "content"].iter().any(|word| area.style("contain").contains(word));
        let is_open = area.rect.within(self.reach).narrowest() >= LEAST_OPENING;
        let is_reversed = [area.style("direction") == "rtl", area.style("flex-direction") == "column-reverse"];
        for (axis, overflow) in ["overflow-x", "overflow-y"].map(|name| area.style(name)).into_iter().enumerate() {
            if matches!(overflow, "visible" | "") && !is_contained {
                continue;
            }
            let mut band = Rect::ALL;
            (band.from[axis], band.to[axis]) = (area.rect.from[axis], area.rect.to[axis]);
            self = self.cut(band);
            let (scrolled, size) = (area.scroll[axis], area.scroll[axis + 2]);
            if matches!(overflow, "auto" | "scroll") && is_open && size > band.size(axis) {
                let start = if is_reversed[axis] { band.to[axis] - size } else { band.from[axis] } - scrolled;
                (self.reach.from[axis], self.reach.to[axis]) = (start, start + size);
                self.scroller = Some(index);
            }
        }
        self
    }
}

impl Rooms {
    pub fn new(page: Rect, viewport: Rect) -> Self {
        let flow = Room { reach: page, port: page, scroller: None, is_pinned: false };
        Self { flow, absolute: flow, fixed: Room { reach: viewport, port: viewport, scroller: None, is_pinned: true } }
    }

    /// An element's own room, and those of its children. The root's overflow is the viewport's, not its own.
    pub(super) fn enter(mut self, index: usize, area: &Area, is_root: bool) -> (Room, Self) {
        let position = area.style("position");
        let clip = area.set("clip").filter(|_| matches!(position, "absolute" | "fixed"));
        let cuts = [
            clip.map(|style| shape::clip(style, area.rect)),
            area.set("clip-path").map(|style| shape::clip_path(style, area.rect)),
        ];
        for rect in cuts.into_iter().flatten().map(Option::unwrap_or_default) {
            self = Self { flow: self.flow.cut(rect), absolute: self.absolute.cut(rect), fixed: self.fixed.cut(rect) };
        }
        let own = match position {
            "absolute" => self.absolute,
            "fixed" => self.fixed,
            "sticky" => Room { is_pinned: true, ..self.flow },
            _ => self.flow,
        };
        self.flow = if is_root { own } else { own.inside(index, area) };
        let holds_all = ["transform", "scale", "filter", "contain"].iter().any(|name| area.set(name).is_some());
        if holds_all || position != "static" {
            self.absolute = self.flow;
        }
        if holds_all && !is_root {
            self.fixed = self.flow;
        }
        (own, self)
    }
}
