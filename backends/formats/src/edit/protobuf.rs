//! The top-level entries of protobuf text, which may be a template.

use std::ops::Range;

pub struct Entry {
    pub key: String,
    pub range: Range<usize>,
    pub value: Range<usize>,
}

/// Each word, string and mark, without the comments.
pub fn tokens(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut at, mut found) = (text.as_bytes(), 0, Vec::new());
    let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.+-".contains(byte) || !byte.is_ascii();
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        match byte {
            b'#' => at = super::line_end(text, at),
            b'"' | b'\'' => {
                at += 1;
                while at < bytes.len() && bytes[at] != byte {
                    at += 1 + usize::from(bytes[at] == b'\\');
                }
                at = (at + 1).min(bytes.len());
            }
            _ => at += bytes[at..].iter().take_while(is_word).count().max(1),
        }
        found.extend((byte != b'#' && !byte.is_ascii_whitespace()).then_some(start..at));
    }
    found
}

/// A placeholder that stands for whole entries is passed over.
pub fn entries(text: &str) -> Vec<Entry> {
    let (mut tokens, mut found) = (tokens(text).into_iter().peekable(), Vec::new());
    let is = |token: &Range<usize>, marks: &str| text[token.clone()].starts_with(|c| marks.contains(c));
    while let Some(first) = tokens.next() {
        let is_key = text[first.clone()].starts_with(|c: char| c.is_ascii_alphabetic());
        tokens.next_if(|token| is_key && is(token, ":"));
        let Some(mut value) = (if is_key { tokens.next() } else { Some(first.clone()) }) else { break };
        let mut depth = usize::from(is(&value, "{[<"));
        while let Some(token) = tokens.next_if(|next| {
            depth > 0 || text[..value.end].ends_with('$') || is_key && is(&value, "\"'") && is(next, "\"'")
        }) {
            depth = (depth + usize::from(is(&token, "{[<"))).saturating_sub(usize::from(is(&token, "}]>")));
            value.end = token.end;
        }
        let end = tokens.next_if(|token| is(token, ",;")).map_or(value.end, |token| token.end);
        found.extend(is_key.then(|| Entry { key: text[first.clone()].into(), range: first.start..end, value }));
    }
    found
}
