//! Rectangles, and the CSS values that cut or shrink them.

pub type Point = [f64; 2];

/// In CSS pixels of its document. An index is an axis: across, then down.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub from: Point,
    pub to: Point,
}

impl Rect {
    pub const ALL: Self = Self { from: [-1e12; 2], to: [1e12; 2] };

    pub fn sized([x, y, width, height]: [f64; 4]) -> Self {
        Self { from: [x, y], to: [x + width, y + height] }
    }

    pub fn size(self, axis: usize) -> f64 {
        (self.to[axis] - self.from[axis]).max(0.0)
    }

    pub fn narrowest(self) -> f64 {
        self.size(0).min(self.size(1))
    }

    pub fn centre(self) -> Point {
        [0, 1].map(|axis| self.from[axis].midpoint(self.to[axis]))
    }

    pub fn holds(self, point: Point) -> bool {
        (0..2).all(|axis| self.from[axis] <= point[axis] && point[axis] < self.to[axis])
    }

    pub fn within(self, other: Self) -> Self {
        Self {
            from: [0, 1].map(|axis| self.from[axis].max(other.from[axis])),
            to: [0, 1].map(|axis| self.to[axis].min(other.to[axis])),
        }
    }

    /// Moves its two corners.
    pub fn moved(self, from: Point, to: Point) -> Self {
        Self { from: [0, 1].map(|axis| self.from[axis] + from[axis]), to: [0, 1].map(|axis| self.to[axis] + to[axis]) }
    }
}

/// Splits at a separator that is not in brackets.
pub fn parts(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let splits = move |letter| {
        depth += i64::from(letter == '(') - i64::from(letter == ')');
        letter == separator && depth == 0
    };
    text.split(splits).map(str::trim).filter(|part| !part.is_empty())
}

/// The name and the arguments of `name(arguments)`.
pub fn function(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(')')?.split_once('(')
}

/// A computed length is in pixels, a share of `whole`, or a sum of the two.
pub fn length(text: &str, whole: f64) -> Option<f64> {
    let term = |text: &str| match text.strip_suffix('%') {
        Some(share) => share.parse().ok().map(|share: f64| share / 100.0 * whole),
        None => text.trim_end_matches("px").parse().ok(),
    };
    match function(text) {
        Some(("calc", sum)) => sum.replace("- ", "-").replace("+ ", "").split(' ').map(term).sum(),
        _ => term(text),
    }
}

/// What the `clip` property leaves of a box.
pub fn clip(style: &str, rect: Rect) -> Option<Rect> {
    let [top, right, bottom, left] = parts(function(style)?.1, ',').collect::<Vec<_>>()[..] else { return None };
    let edge = |text, axis: usize, auto| length(text, 0.0).map_or(auto, |length| rect.from[axis] + length);
    Some(Rect {
        from: [edge(left, 0, rect.from[0]), edge(top, 1, rect.from[1])],
        to: [edge(right, 0, rect.to[0]), edge(bottom, 1, rect.to[1])],
    })
}

/// The bounds of what `clip-path` leaves of a box, if it is a shape that is understood.
pub fn clip_path(style: &str, rect: Rect) -> Option<Rect> {
    let along = |text: &str, axis: usize| length(text, rect.size(axis));
    let point = |text: &str| {
        let mut both = parts(text, ' ');
        Some([rect.from[0] + along(both.next()?, 0)?, rect.from[1] + along(both.next()?, 1)?])
    };
    let Some((name, arguments)) = parts(style, ' ').find_map(function) else { return Some(rect) };
    match name {
        "inset" => {
            let sides: Vec<&str> = parts(arguments, ' ').take_while(|side| *side != "round").collect();
            let top = *sides.first()?;
            let (right, bottom) = (*sides.get(1).unwrap_or(&top), *sides.get(2).unwrap_or(&top));
            let left = *sides.get(3).unwrap_or(&right);
            Some(rect.moved([along(left, 0)?, along(top, 1)?], [-along(right, 0)?, -along(bottom, 1)?]))
        }
        "circle" | "ellipse" => {
            let (radii, centre) = arguments.split_once("at ").unwrap_or((arguments, "50% 50%"));
            let (centre, radii): (_, Vec<&str>) = (point(centre)?, parts(radii, ' ').collect());
            let radius = |axis: usize| along(radii.get(axis).or(radii.first()).unwrap_or(&"50%"), axis);
            let [across, down] = [radius(0)?, radius(1)?];
            Some(Rect { from: centre, to: centre }.moved([-across, -down], [across, down]))
        }
        "polygon" => polygon(&parts(arguments, ',').filter_map(point).collect::<Vec<_>>()),
        _ => None,
    }
}

/// A sliver has wide bounds and shows nothing, so it has none.
fn polygon(corners: &[Point]) -> Option<Rect> {
    let extreme =
        |pick: fn(f64, f64) -> f64| corners.iter().copied().reduce(|a, b| [0, 1].map(|at| pick(a[at], b[at])));
    let bounds = Rect { from: extreme(f64::min)?, to: extreme(f64::max)? };
    let edges = corners.iter().zip(corners.iter().cycle().skip(1));
    let area = edges.map(|(a, b)| a[0] * b[1] - a[1] * b[0]).sum::<f64>().abs() / 2.0;
    (area >= 0.4 * bounds.size(0) * bounds.size(1)).then_some(bounds)
}

/// By how much a transform scales, in the direction in which it shrinks most.
pub fn least_scale(transform: &str) -> f64 {
    let arguments = function(transform).map_or("", |(_, arguments)| arguments);
    let numbers: Vec<f64> = parts(arguments, ',').flat_map(str::parse).collect();
    let ([a, b, c, d, _, _] | [a, b, _, _, c, d, _, _, _, _, _, _, _, _, _, _]) = numbers[..] else { return 1.0 };
    ((a + d).hypot(b - c) - (a - d).hypot(b + c)).abs() / 2.0
}
