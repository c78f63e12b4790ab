//! Sizes and durations as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, diagnostic};

/// A size. `K`, `M` and `G` are powers of 1024 with or without `B` or `iB`, as in Docker and cgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Bytes(pub u64);

/// A length of time, to the millisecond. A bare number is seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

/// Reads `1.5 GiB` as a number times the unit's factor.
fn scaled(text: &str, factor: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !matches!(c, '0'..='9' | '.' | '_')).unwrap_or(text.len()));
    let (number, factor) = (number.replace('_', ""), factor(unit.trim())?);
    if let Ok(whole) = number.parse::<u64>() {
        return whole.checked_mul(factor);
    }
    let value = number.parse::<f64>().ok()? * factor as f64;
    // `1.024` bytes is a thousands separator, not a fraction.
    (factor > 1 && value < u64::MAX as f64).then_some(value.round() as u64)
}

impl FromStr for Bytes {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let factor = |unit: &str| match unit {
            "" | "b" | "bytes" => Some(1),
            "k" | "kb" | "ki" | "kib" => Some(1 << 10),
            "m" | "mb" | "mi" | "mib" => Some(1 << 20),
            "g" | "gb" | "gi" | "gib" => Some(1 << 30),
            "t" | "tb" | "ti" | "tib" => Some(1 << 40),
            _ => None,
        };
        scaled(text, factor)
            .map(Self)
            .ok_or_else(|| diagnostic!("`{text}` is not a size", "write it like 512MiB or 1.5G"))
    }
}

impl FromStr for Span {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let factor = |unit: &str| match unit {
            "ms" => Some(1),
            "" | "s" | "sec" | "secs" | "second" | "seconds" => Some(1000),
            "m" | "min" | "mins" | "minute" | "minutes" => Some(60_000),
            "h" | "hour" | "hours" => Some(3_600_000),
            _ => None,
        };
        let millis = scaled(text, factor);
        let error = || diagnostic!("`{text}` is not a duration", "write it like 5s, 250ms or 2m");
        millis.map(|millis| Self(Duration::from_millis(millis))).ok_or_else(error)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        match units.iter().find(|(shift, _)| self.0 != 0 && self.0.trailing_zeros() >= *shift) {
            Some((shift, unit)) => write!(f, "{} {unit}", self.0 >> shift),
            None => write!(f, "{} bytes", self.0),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.subsec_millis() {
            0 => write!(f, "{} s", self.0.as_secs()),
            _ => write!(f, "{} ms", self.0.as_millis()),
        }
    }
}

/// Gives a type that has `FromStr` and `Display` the conversions and the schema of a text value.
#[macro_export]
macro_rules! text_value {
    ($type:ident, $description:literal) => {
        impl TryFrom<String> for $type {
            type Error = $crate::Diagnostic;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": ["string", "number"], "description": $description })
            }
        }
    };
}

text_value!(Bytes, "A size, such as 512MiB or 1.5G. K, M and G are powers of 1024.");
text_value!(Span, "A duration, such as 5s, 250ms or 2m. A bare number is seconds.");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_size_agree() {
        for text in ["512M", "512MiB", "512 mb", "512Mi", "0.5G", "536_870_912"] {
            assert_eq!(text.parse(), Ok(Bytes(512 << 20)), "{text}");
        }
    }

    #[test]
    fn doubtful_numbers_are_refused() {
        for text in ["", "M", "-1", "1,5G", "1.024", "5 parsecs", "99999999999999999999", "99999999999T"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn what_is_shown_reads_back(number: u32, shift in 0..32u32) {
            let size = Bytes(u64::from(number) << shift);
            assert_eq!(size.to_string().parse(), Ok(size));
            let span = Span(Duration::from_millis(number.into()));
            assert_eq!(span.to_string().parse(), Ok(span));
        }
    }
}
