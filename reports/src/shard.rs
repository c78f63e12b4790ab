//! One part of a drill that is spread over several machines.

use std::fmt;
use std::str::FromStr;

use sandrill_config::{Diagnostic, diagnostic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST: usize = 1000;

/// Part `number` of `of`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub number: usize,
    pub of: usize,
}

impl Shard {
    /// Deals in turn, so that each shard gets its share of every category, the slow ones too.
    pub fn take<T>(self, all: Vec<T>) -> Vec<T> {
        all.into_iter().skip(self.number - 1).step_by(self.of).collect()
    }

    pub(crate) fn is_valid(self) -> bool {
        (1..=self.of).contains(&self.number) && self.of <= MOST
    }
}

impl FromStr for Shard {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let read = || {
            let (number, of) = text.split_once('/')?;
            Some(Self { number: number.trim().parse().ok()?, of: of.trim().parse().ok()? })
        };
        let shard = read().filter(|shard| shard.is_valid());
        shard.ok_or_else(|| diagnostic!("write K/N, such as 1/3, with K from 1 to N and N up to {MOST}"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_is_in_exactly_one_shard() {
        for (count, of) in (0..20).flat_map(|count| (1..8).map(move |of| (count, of))) {
            let all: Vec<usize> = (0..count).collect();
            let mut dealt: Vec<usize> = (1..=of).flat_map(|number| Shard { number, of }.take(all.clone())).collect();
            dealt.sort_unstable();
            assert_eq!(dealt, all);
        }
    }

    #[test]
    fn only_a_real_part_is_read() {
        assert_eq!("2/3".parse(), Ok(Shard { number: 2, of: 3 }));
        for text in ["0/3", "4/3", "1/0", "1", "1/2/3", "-1/3", "1/1001", ""] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
