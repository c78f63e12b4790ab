//! Which words of a text can be read.

use super::super::letters::without_invisible;
use super::Setting;
use super::colour::Shades;
use super::paint::Canvas;
use super::shape::{Point, Rect, length};
use super::snapshot::Area;

/// In pixels on the screen: a font's size, a line's height, and a letter's mean width.
const SMALLEST_FONT: f64 = 6.0;
const LOWEST_LINE: f64 = 5.0;
const NARROWEST_LETTER: f64 = 1.5;
/// As a share of the font's size.
const MOST_BLUR: f64 = 0.15;
/// In pixels. A narrower field shows hardly a letter.
const NARROWEST_FIELD: f64 = 16.0;

/// What can be read of a text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub words: String,
    pub has_lost: bool,
}

pub(super) struct Reader<'a> {
    pub canvas: &'a Canvas,
    pub setting: &'a Setting,
    pub area: &'a Area<'a>,
}

impl Reader<'_> {
    /// Nothing, if its style alone makes it illegible.
    fn ink(&self) -> Option<Shades> {
        let (area, Setting { effects, is_drawing, stencil, .. }) = (self.area, self.setting);
        let size = length(area.style("font-size"), 0.0)?;
        // A drawing has units of its own, so only its boxes tell.
        let is_large = *is_drawing || size * effects.scale >= SMALLEST_FONT;
        let ink = match is_drawing {
            true => {
                Shades::of_colour(area.style("fill")).filtered([1.0, 0.0], area.style("fill-opacity").parse().ok()?)
            }
            false => Shades::of_colour(area.style("-webkit-text-fill-color")).over(*stencil),
        };
        (is_large && effects.blur <= MOST_BLUR * size && area.style("visibility") == "visible").then(|| effects.on(ink))
    }

    fn shows(&self, ink: Shades, point: Point) -> bool {
        let around = self.canvas.around(point, &self.setting.place);
        around.is_some_and(|(ground, veil)| ink.shows(ground, veil))
    }

    /// Of text that the browser itself lays out in an element, and of which only that element's style is known.
    pub fn reads_field(&self) -> bool {
        let (rect, shown) = (self.area.rect, self.area.rect.within(self.setting.place.room.reach));
        let indent = length(self.area.style("text-indent"), rect.size(0));
        shown.size(0) >= NARROWEST_FIELD
            && shown.size(1) >= 2.0 * LOWEST_LINE
            && indent.is_some_and(|indent| indent.abs() < rect.size(0) / 2.0)
            && self.ink().is_some_and(|ink| self.shows(ink, shown.centre()))
    }

    pub fn read(&self) -> Reading {
        let (text, mut reading) = (self.area.text, Reading::default());
        let Some(ink) = self.ink().filter(|_| !self.area.lines.is_empty() && self.canvas.spend(text.len()).is_some())
        else {
            return Reading { has_lost: true, ..reading };
        };
        if self.setting.is_drawing {
            self.read_line(ink, self.area.rect, text, &mut reading);
            return reading;
        }
        let (units, mut end): (Vec<u16>, _) = (text.encode_utf16().collect(), 0);
        let mut lines = self.area.lines.clone();
        lines.sort_by_key(|(_, part)| part.start);
        for (rect, part) in lines {
            let part = part.start.clamp(end, units.len())..part.end.clamp(end, units.len());
            reading.words.extend((part.start > end).then_some(' '));
            end = part.end;
            self.read_line(ink, rect, &String::from_utf16_lossy(&units[part]), &mut reading);
        }
        reading
    }

    /// A word's place is estimated from the share of the line's letters that come before it.
    fn read_line(&self, ink: Shades, rect: Rect, line: &str, reading: &mut Reading) {
        let count = |text: &str| without_invisible(text).0.chars().count() as f64;
        let (along, letters) = (usize::from(self.area.style("writing-mode").starts_with("vertical")), count(line));
        let is_reversed = self.area.style("direction") == "rtl";
        let reach = self.setting.place.room.reach;
        let is_legible =
            rect.within(reach).size(1 - along) >= LOWEST_LINE && rect.size(along) >= NARROWEST_LETTER * letters;
        let mut before = 0.0;
        for word in pieces(line) {
            let share = (before + count(word) / 2.0) / letters.max(1.0);
            before += count(word);
            let mut point = rect.centre();
            point[along] = rect.from[along] + rect.size(along) * if is_reversed { 1.0 - share } else { share };
            if word.trim().is_empty() || is_legible && reach.holds(point) && self.shows(ink, point) {
                reading.words += word;
            } else {
                reading.has_lost = true;
            }
        }
    }
}

/// Words, and parts of those that are long, since some writing has no spaces.
fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let mut letters = 0;
    line.split_inclusive(move |letter: char| {
        letters = if letter.is_whitespace() { 0 } else { (letters + 1) % 16 };
        letters == 0
    })
}
