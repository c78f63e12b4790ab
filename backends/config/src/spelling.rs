//! Keywords as people mistype them.

use crate::{Diagnostic, diagnostic};

/// A keyword with its letter case and word separators taken out.
pub(crate) fn folded(word: &str) -> String {
    word.chars().filter(|c| !matches!(c, '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// The message for a word that is not one of `known`, with the nearest one as its hint.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    let word: String = word.chars().take(80).collect();
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |other: &str| {
        let (word, other) = (folded(&word), folded(other));
        let part = word.len() > 2 && other.len() > 2 && (other.contains(&word) || word.contains(&other));
        strsim::normalized_damerau_levenshtein(&word, &other).max(if part { 0.55 } else { 0.0 })
    };
    let nearest = known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match nearest {
        Some(nearest) if likeness(nearest) >= 0.5 => format!("did you mean `{nearest}`?"),
        Some(_) if known.len() <= 30 => format!("use one of: {}", known.join(", ")),
        Some(nearest) => format!("the nearest is `{nearest}`"),
        None => "none is defined".into(),
    };
    diagnostic!("unknown {what} `{word}`", "{hint}")
}
