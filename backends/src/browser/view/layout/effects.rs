//! What an element does to the look of all that it holds: it fades, tints, blurs or shrinks it.

use super::colour::{Shades, Tone};
use super::shape::{function, least_scale, length, parts};
use super::snapshot::Area;

#[derive(Clone, Copy, Debug)]
pub struct Effects {
    pub opacity: f64,
    pub scale: f64,
    /// In pixels.
    pub blur: f64,
    tone: Tone,
}

impl Effects {
    pub const NONE: Self = Self { opacity: 1.0, scale: 1.0, blur: 0.0, tone: [1.0, 0.0] };

    /// An effect whose outcome is not known counts as hiding.
    pub(super) fn and(mut self, area: &Area) -> Self {
        self.opacity *= area.style("opacity").parse().unwrap_or(1.0);
        self.opacity *= area.set("mask-image").map_or(1.0, |mask| Shades::of_images(mask).alpha());
        if area.set("mix-blend-mode").is_some_and(|mode| mode != "multiply") {
            self.opacity = 0.0;
        }
        let factors = area.style("scale").split(' ').take(2).flat_map(str::parse).map(f64::abs);
        self.scale *= area.set("transform").map_or(1.0, least_scale) * factors.reduce(f64::min).unwrap_or(1.0);
        // The last filter is the outermost, and an ancestor's are further out still.
        let filters: Vec<_> = parts(area.style("filter"), ' ').filter_map(function).collect();
        for (name, amount) in filters.into_iter().rev() {
            let (amount, [gain, offset]) = (length(amount, 1.0).unwrap_or(1.0), self.tone);
            let inside = |own_gain: f64, own_offset: f64| [gain * own_gain, gain * own_offset + offset];
            match name {
                "opacity" => self.opacity *= amount,
                "blur" => self.blur += amount,
                "brightness" => self.tone = inside(amount, 0.0),
                "contrast" => self.tone = inside(amount, (1.0 - amount) / 2.0),
                "invert" => self.tone = inside(1.0 - 2.0 * amount, amount),
                "url" => self.opacity = 0.0,
                _ => {}
            }
        }
        self
    }

    pub fn on(self, shades: Shades) -> Shades {
        shades.filtered(self.tone, self.opacity)
    }
}
