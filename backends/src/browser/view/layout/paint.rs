//! What is painted behind a point of text, and what in front of it.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::colour::Shades;
use super::room::Room;
use super::shape::{Point, Rect};

/// Paints are filed by the strips of the page that they touch, each so many pixels high.
const STRIP: f64 = 128.0;
/// One that touches more is looked at for every point.
const MAX_STRIPS: i64 = 64;
/// Paints looked at and bytes of text read, for one document. Past that, text counts as hidden.
const BUDGET: usize = 20_000_000;
/// Translucent paints at one point, likewise.
const MAX_STACK: usize = 64;

/// A background or a picture.
pub struct Paint {
    pub shades: Shades,
    pub rect: Rect,
    pub room: Room,
    pub layer: i64,
    /// Its node and those below that.
    pub nodes: RangeInclusive<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It is behind all the text of its layer.
    Block,
    /// It is painted in its turn among the text.
    Atom,
    /// Its bounds say little of where it is, as with a span of several lines. It counts for its own text only.
    Span,
    /// An atom that covers like a picture, and is the ground for its own document.
    Frame,
}

/// Where a node is painted.
#[derive(Clone, Copy)]
pub struct Place {
    pub node: usize,
    /// The last node below it. What an element holds does not hide it.
    pub last: usize,
    pub layer: i64,
    pub room: Room,
    /// The backgrounds of its scrolling box and of that box's ancestors.
    pub ground: Shades,
}

pub struct Canvas {
    ground: Shades,
    /// How far the page can yet scroll back, and on.
    travel: [Point; 2],
    paints: Vec<Paint>,
    strips: HashMap<i64, Vec<usize>>,
    tall: Vec<usize>,
    budget: Cell<usize>,
}

fn strip(y: f64) -> i64 {
    (y / STRIP).floor() as i64
}

impl Canvas {
    pub fn new(ground: Shades, travel: [Point; 2], mut paints: Vec<Paint>) -> Self {
        paints.sort_by_key(|paint| paint.layer);
        let (mut strips, mut tall) = (HashMap::<i64, Vec<usize>>::new(), Vec::new());
        for (index, paint) in paints.iter().enumerate() {
            let (first, last) = (strip(paint.rect.from[1]), strip(paint.rect.to[1]));
            if paint.room.is_pinned || last.saturating_sub(first) > MAX_STRIPS {
                tall.push(index);
            } else {
                (first..=last).for_each(|strip| strips.entry(strip).or_default().push(index));
            }
        }
        Self { ground, travel, paints, strips, tall, budget: BUDGET.into() }
    }

    pub fn spend(&self, work: usize) -> Option<()> {
        self.budget.get().checked_sub(work).map(|left| self.budget.set(left))
    }

    /// The ground behind a point, and the veil in front of it.
    pub fn around(&self, point: Point, place: &Place) -> Option<(Shades, Shades)> {
        let near = self.strips.get(&strip(point[1])).map_or(&[][..], |near| near);
        self.spend(near.len() + self.tall.len())?;
        // What is scrolled out of its box lies, by its numbers, among things that it never meets.
        let is_away = place.room.scroller.is_some() && !place.room.port.holds(point);
        let is_there = |index: &usize| self.meets(&self.paints[*index], point, place, is_away);
        let mut stack: Vec<usize> = near.iter().chain(&self.tall).copied().filter(is_there).collect();
        stack.sort_unstable();
        let (mut ground, mut veil, mut looked) = (Shades::CLEAR, Shades::CLEAR, 0);
        for paint in stack.iter().rev().map(|index| &self.paints[*index]) {
            let (side, shades) = match paint.is_in_front(place) {
                true if paint.kind == Kind::Frame => (&mut veil, Shades::PICTURE),
                true => (&mut veil, paint.shades),
                false => (&mut ground, paint.shades),
            };
            if *side == Shades::CLEAR || side.alpha() < 1.0 {
                *side = side.over(shades);
                looked += 1;
            }
            if looked > MAX_STACK {
                return None;
            }
        }
        Some((ground.over(if is_away { place.ground } else { self.ground }), veil))
    }

    fn meets(&self, paint: &Paint, point: Point, place: &Place, is_away: bool) -> bool {
        let [back, on] = self.travel;
        let is_held = place.node < *paint.nodes.start() && *paint.nodes.start() <= place.last;
        if is_held || paint.kind == Kind::Span && !paint.nodes.contains(&place.node) {
            false
        } else if is_away {
            paint.room.scroller == place.room.scroller && paint.rect.within(paint.room.reach).holds(point)
        } else if !paint.room.is_pinned || place.room.is_pinned {
            paint.rect.holds(point) && paint.room.port.holds(point)
        } else if paint.is_in_front(place) {
            // A bar that stays on the screen hides only what cannot be scrolled from under it.
            paint.rect.within(paint.room.port).moved(on, back).holds(point)
        } else {
            paint.rect.within(paint.room.port).moved(back, on).holds(point)
        }
    }
}

impl Paint {
    fn is_in_front(&self, place: &Place) -> bool {
        let is_later = matches!(self.kind, Kind::Atom | Kind::Frame) && *self.nodes.start() > place.node;
        self.layer > place.layer || self.layer == place.layer && is_later
    }
}
