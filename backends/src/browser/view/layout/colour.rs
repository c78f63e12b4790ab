//! Colours, and whether one can be read on another.

use color::Srgb;

use super::shape::{function, parts};

/// As WCAG counts it, from 1 to 21.
const LEAST_CONTRAST: f64 = 1.25;

/// Red, green, blue and alpha, from 0 to 1.
type Rgba = [f64; 4];

/// The darkest and the lightest colour of something that may have many.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shades([Rgba; 2]);

/// What filters make of each channel: a gain and an offset.
pub type Tone = [f64; 2];

fn luminance([red, green, blue, _]: Rgba) -> f64 {
    0.2126 * red.powf(2.2) + 0.7152 * green.powf(2.2) + 0.0722 * blue.powf(2.2)
}

fn parse(text: &str) -> Option<Rgba> {
    let colour = color::parse_color(text).ok()?.to_alpha_color::<Srgb>();
    Some(colour.components.map(|part| f64::from(part).clamp(0.0, 1.0)))
}

fn over(top: Rgba, below: Rgba) -> Rgba {
    let alpha = top[3] + below[3] * (1.0 - top[3]);
    let mix = |at: usize| (top[at] * top[3] + below[at] * below[3] * (1.0 - top[3])) / alpha.max(1e-9);
    [mix(0), mix(1), mix(2), alpha]
}

impl Shades {
    pub const CLEAR: Self = Self([[0.0; 4]; 2]);
    pub const WHITE: Self = Self([[1.0; 4]; 2]);
    /// Chromium's canvas under a dark colour scheme.
    pub const DARK: Self = Self([[0.07, 0.07, 0.07, 1.0]; 2]);
    /// Its pixels are not known.
    pub const PICTURE: Self = Self([[0.0, 0.0, 0.0, 1.0], [1.0; 4]]);

    /// What is not understood leaves no ink.
    pub fn of_colour(style: &str) -> Self {
        match style {
            "rgba(0, 0, 0, 0)" => Self::CLEAR,
            _ if style.starts_with("url(") => Self::PICTURE,
            _ => parse(style).map_or(Self::CLEAR, |colour| Self([colour; 2])),
        }
    }

    /// Of a list of gradients and pictures, the first on top.
    pub fn of_images(style: &str) -> Self {
        let layer = |(name, stops): (&str, &str)| {
            let stops = parts(stops, ',').filter_map(|stop| parse(parts(stop, ' ').next()?));
            let by_light = |a: &Rgba, b: &Rgba| luminance(*a).total_cmp(&luminance(*b)).then(b[3].total_cmp(&a[3]));
            let stops: Vec<Rgba> = if name.ends_with("gradient") { stops.collect() } else { Vec::new() };
            let ends = stops.iter().copied().min_by(by_light).zip(stops.iter().copied().max_by(by_light));
            ends.map_or(Self::PICTURE, |ends| Self(ends.into()))
        };
        parts(style, ',').filter_map(function).map(layer).fold(Self::CLEAR, Self::over)
    }

    pub fn alpha(self) -> f64 {
        self.0[0][3].max(self.0[1][3])
    }

    pub fn over(self, below: Self) -> Self {
        Self([0, 1].map(|at| over(self.0[at], below.0[at])))
    }

    pub fn filtered(self, [gain, offset]: Tone, opacity: f64) -> Self {
        let tone = |part: f64| (part * gain + offset).clamp(0.0, 1.0);
        Self(self.0.map(|[red, green, blue, alpha]| [tone(red), tone(green), tone(blue), alpha * opacity]))
    }

    /// Whether this ink stands out from some of the ground, when both are seen through a veil.
    pub fn shows(self, ground: Self, veil: Self) -> bool {
        let light = |colour| luminance(over(veil.0[0], colour)) + 0.05;
        let stands_out = |ink, ground| {
            let (ink, ground) = (light(over(ink, ground)), light(ground));
            ink.max(ground) / ink.min(ground) >= LEAST_CONTRAST
        };
        self.0.iter().any(|ink| ground.0.iter().any(|ground| stands_out(*ink, *ground)))
    }
}
