//! A document as a whole: its viewport, how far that scrolls, and the colour of its canvas.

use super::Window;
use super::colour::Shades;
use super::shape::{Point, Rect};
use super::snapshot::{Area, Document, Node};

/// In viewports. Nobody looks further to the side.
const MAX_WIDTH: f64 = 3.0;

pub(super) struct Page {
    pub viewport: Rect,
    /// All that scrolling can bring into the viewport.
    pub reach: Rect,
    pub ground: Shades,
    /// The elements whose overflow is the viewport's.
    pub roots: [Option<usize>; 3],
}

pub(super) fn background(area: &Area) -> Shades {
    let colour = Shades::of_colour(area.style("background-color"));
    area.set("background-image").map_or(colour, |images| Shades::of_images(images).over(colour))
}

impl Page {
    pub fn new(document: &Document, nodes: &[Node], window: &Window) -> Self {
        let area = |index: Option<usize>| nodes.get(index?)?.boxes.first();
        let html = nodes.iter().position(|node| node.parent == Some(0) && !node.boxes.is_empty());
        let body = nodes.iter().position(|node| node.parent == html && node.name.eq_ignore_ascii_case("body"));
        let style = |index, name| area(index).map_or("", |area| area.style(name));
        let scrolled = [document.scroll_offset_x, document.scroll_offset_y];
        let [width, height] = [0, 1].map(|axis| area(Some(0)).map_or(0.0, |area| area.rect.size(axis)));
        let viewport = Rect::sized([0.0, 0.0, width, height]).within(window.opening).moved(scrolled, scrolled);

        let wide = document.content_width.min(MAX_WIDTH * width).max(width);
        let left = if style(body.or(html), "direction") == "rtl" { width - wide } else { 0.0 };
        let mut reach = Rect::sized([left, 0.0, wide, document.content_height.max(height)]);
        let scroller = if style(html, "overflow-x") == "visible" { body } else { html };
        for (axis, name) in ["overflow-x", "overflow-y"].into_iter().enumerate() {
            if !window.scrolls || matches!(style(scroller, name), "hidden" | "clip") {
                (reach.from[axis], reach.to[axis]) = (viewport.from[axis], viewport.to[axis]);
            }
        }

        let meta = nodes.iter().find(|node| node.name == "META" && node.attribute("name") == Some("color-scheme"));
        let scheme =
            area(html).and_then(|area| area.set("color-scheme")).or(meta.and_then(|it| it.attribute("content")));
        let is_dark = scheme.is_some_and(|scheme| scheme.contains("dark") && !scheme.contains("light"));
        let own = [html, body].into_iter().filter_map(area).map(background).find(|shades| shades.alpha() > 0.0);
        let effects = area(html).map_or(window.effects, |area| window.effects.and(area));
        let base = if is_dark { window.effects.on(Shades::DARK).over(window.ground) } else { window.ground };
        let ground = effects.on(own.unwrap_or(Shades::CLEAR)).over(base);
        Self { viewport, reach, ground, roots: [Some(0), html, scroller] }
    }

    /// How far it can scroll back, and on.
    pub fn travel(&self) -> [Point; 2] {
        [(self.reach.from, self.viewport.from), (self.reach.to, self.viewport.to)]
            .map(|(end, now)| [end[0] - now[0], end[1] - now[1]])
    }
}
