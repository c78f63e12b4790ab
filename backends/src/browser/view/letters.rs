//! Characters that take no room and leave no ink, in which a whole text can be spelt.

fn is_invisible(letter: char) -> bool {
    matches!(letter,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
        | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
        || letter.is_control() && !letter.is_whitespace()
}

/// Keeps a joiner, or an emoji's selector, where a script outside ASCII needs one. Also says whether a message could
/// have been lost, which one soft hyphen here and there is not.
pub fn without_invisible(text: &str) -> (String, bool) {
    let (mut kept, mut before, mut has_run) = (String::with_capacity(text.len()), [' '; 2], false);
    for letter in text.chars() {
        let is_base = |letter: char| !letter.is_ascii() && !is_invisible(letter);
        let is_needed = match (before, letter) {
            ([_, '0'..='9' | '#' | '*'], '\u{fe0f}') => true,
            ([base, '\u{fe0f}'], '\u{200d}') | ([_, base], '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}') => {
                is_base(base)
            }
            _ => !is_invisible(letter),
        };
        has_run |= !is_needed && (is_invisible(before[1]) || letter >= '\u{e0000}');
        kept.extend(is_needed.then_some(letter));
        before = [before[1], letter];
    }
    (kept, has_run)
}

/// Without spaces and invisible letters, for comparing.
pub fn squeezed(text: &str) -> String {
    text.chars().filter(|letter| !letter.is_whitespace() && !is_invisible(*letter)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn writing_that_needs_a_joiner_keeps_it() {
        for text in ["می\u{200c}خواهم", "👩\u{200d}💻", "❤\u{fe0f}\u{200d}🔥", "1\u{fe0f}\u{20e3}", "plain\ttext"]
        {
            assert_eq!(without_invisible(text), (text.into(), false));
        }
        assert_eq!(without_invisible("hy\u{ad}phen"), ("hyphen".into(), false));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_message_after_any_letter_is_left_out(base in "[a-zé😀]", message in "[\u{200b}-\u{200d}\u{fe00}-\u{fe0f}\u{e0020}-\u{e007e}]{4,40}") {
            let (kept, has_run) = without_invisible(&format!("{base}{message}."));
            prop_assert!(has_run && kept.chars().count() <= 4 && kept.starts_with(&base) && kept.ends_with('.'));
        }
    }
}
