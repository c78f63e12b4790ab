//! Where each value of a YAML or JSON document stands in its text.

use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::{line_end, line_start};

pub(super) struct Span {
    pub range: Range<usize>,
    pub shape: Shape,
}

pub(super) enum Shape {
    Scalar(String),
    Alias,
    /// The children of a map are its keys and values in turn.
    Collection {
        is_map: bool,
        is_flow: bool,
        children: Vec<Span>,
    },
}

impl Span {
    /// The ranges of all scalars, inside which a `#` starts no comment.
    pub fn scalars(&self) -> Vec<Range<usize>> {
        match &self.shape {
            Shape::Collection { children, .. } => children.iter().flat_map(Self::scalars).collect(),
            _ => vec![self.range.clone()],
        }
    }
}

/// People indent with tabs, and close a bracket further left than YAML allows. Both are mended by putting spaces in the
/// place of other bytes, so every offset stays as it is.
pub(super) fn parse(text: &str) -> Option<Span> {
    const MAX_MENDS: usize = 64;
    let mut text = text.replace('\t', " ");
    for _ in 0..MAX_MENDS {
        let line = match parse_strictly(&text) {
            Ok(span) => return span,
            Err(line) => line,
        };
        let (line_break, _) = text.match_indices('\n').nth(line.checked_sub(2)?)?;
        let start = line_start(&text, line_break);
        let from = text[start..line_break].find(" #").map_or(line_break, |comment| start + comment);
        text.replace_range(from..=line_break, &" ".repeat(line_break + 1 - from));
    }
    None
}

/// The error is the line of a fault in the indentation.
fn parse_strictly(text: &str) -> Result<Option<Span>, usize> {
    let offsets: Vec<usize> = text.char_indices().map(|(at, _)| at).collect();
    let mut open: Vec<Span> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = match event {
            Err(error) if error.info().starts_with("invalid indentation") => return Err(error.marker().line()),
            Err(_) => return Ok(None),
            Ok(found) => found,
        };
        let [start, end] = [span.start, span.end].map(|mark| offsets.get(mark.index()).copied().unwrap_or(text.len()));
        let done = match event {
            // The parser puts a value that is left out where the next token starts.
            Event::Scalar(value, ScalarStyle::Plain, ..)
                if !text[start..].starts_with(&*value) && value == "~" || value.is_empty() =>
            {
                let at = open.last().map_or(start, |above| after_colon(text, above));
                Span { range: at..at, shape: Shape::Scalar(String::new()) }
            }
            Event::Scalar(value, style, ..) => {
                Span { range: start..scalar_end(text, start..end, style), shape: Shape::Scalar(value.into()) }
            }
            Event::Alias(_) => Span { range: start..end, shape: Shape::Alias },
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                let is_map = matches!(event, Event::MappingStart(..));
                let is_flow = end > start && text[start..].starts_with(if is_map { '{' } else { '[' });
                open.push(Span {
                    range: start..start,
                    shape: Shape::Collection { is_map, is_flow, children: Vec::new() },
                });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(mut done) = open.pop() else { break };
                if matches!(done.shape, Shape::Collection { is_flow: true, .. }) {
                    done.range.end = start + 1;
                }
                done
            }
            _ => continue,
        };
        match open.last_mut() {
            Some(Span { range, shape: Shape::Collection { children, .. } }) => {
                range.end = done.range.end;
                children.push(done);
            }
            _ => return Ok(Some(done)),
        }
    }
    Ok(None)
}

fn after_colon(text: &str, above: &Span) -> usize {
    let from = above.range.end;
    text[from..line_end(text, from)].find(':').map_or(from, |colon| from + colon + 1)
}

/// The parser's own range may take in the spaces and the comment after a scalar.
fn scalar_end(text: &str, range: Range<usize>, style: ScalarStyle) -> usize {
    let quote = match style {
        ScalarStyle::SingleQuoted => b'\'',
        ScalarStyle::DoubleQuoted => b'"',
        _ => return range.start + text[range].trim_end().len(),
    };
    let (bytes, mut at) = (text.as_bytes(), range.start + 1);
    while at < bytes.len() {
        match bytes[at] {
            b'\\' if quote == b'"' => at += 2,
            b'\'' if quote == b'\'' && bytes.get(at + 1) == Some(&quote) => at += 2,
            byte if byte == quote => return at + 1,
            _ => at += 1,
        }
    }
    range.end
}
