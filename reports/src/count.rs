//! Counts in a stored record.

use serde::{Deserialize, Deserializer};

/// Reads a count. No run has more of anything than 32 bits hold, and a larger number could overflow a sum.
pub(crate) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    u32::deserialize(deserializer).map(|count| count as usize)
}
