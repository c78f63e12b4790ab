//! Changes to a user's text that leave the rest of it, comments and order included, as it is.

mod layout;
pub mod protobuf;
mod render;
#[cfg(test)]
mod tests;
pub mod words;
pub mod yaml;

/// The number of the line, from 1, that holds this byte.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |at| at + 1)
}

/// Where the line break is, or the end of the text.
pub fn line_end(text: &str, offset: usize) -> usize {
    text[offset..].find('\n').map_or(text.len(), |at| offset + at)
}

/// The text without this range, and without its line if nothing else is on that.
pub fn cut(text: &str, range: std::ops::Range<usize>) -> String {
    let (start, end) = (line_start(text, range.start), line_end(text, range.end));
    match (text[start..range.start].trim(), text[range.end..end].trim()) {
        ("", "") => [&text[..start], text.get(end + 1..).unwrap_or_default()].concat(),
        (_, "") => [text[..range.start].trim_end_matches([' ', '\t']), &text[end..]].concat(),
        _ => [&text[..range.start], text[range.end..].trim_start_matches([' ', '\t'])].concat(),
    }
}
