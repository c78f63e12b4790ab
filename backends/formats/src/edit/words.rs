//! Edits a command line, and keeps its quotes, variables and line breaks.

use std::ops::Range;

pub struct Word {
    pub range: Range<usize>,
    /// Without its quotes. A variable or a `$(…)` stays as it is written.
    pub value: String,
}

pub fn split(line: &str) -> Vec<Word> {
    let (mut words, mut word) = (Vec::new(), None::<Word>);
    let (mut quote, mut closer, mut chars) = (None, None, line.char_indices().peekable());
    while let Some((at, c)) = chars.next() {
        let next = chars.peek().map(|(_, next)| *next);
        if c == '\\' && next == Some('\n') && quote != Some('\'') {
            chars.next();
            continue;
        } else if quote.or(closer).is_none() && " \t\n".contains(c) {
            words.extend(word.take());
            continue;
        } else if word.is_none() && c == '#' {
            chars.by_ref().find(|(_, c)| *c == '\n');
            continue;
        }
        let own = word.get_or_insert(Word { range: at..at, value: String::new() });
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '\\') => own.value.extend(chars.next().map(|(_, c)| c)),
            (Some('"'), '\\') if next.is_some_and(|next| "\"\\$`".contains(next)) => {
                own.value.extend(chars.next().map(|(_, c)| c))
            }
            _ => {
                closer = match (closer, c) {
                    (Some(closer), _) => Some(closer).filter(|closer| *closer != c),
                    (None, '$') if next == Some('(') && quote.is_none() => Some(')'),
                    (None, '`') if quote.is_none() => Some(c),
                    (None, _) => None,
                };
                own.value.push(c);
            }
        }
        own.range.end = chars.peek().map_or(line.len(), |(at, _)| *at);
    }
    words.into_iter().chain(word).collect()
}

/// One word for a shell. With `keeps_variables`, the shell fills in those that it holds.
pub fn quote(value: &str, keeps_variables: bool) -> String {
    if !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=/.,:@%".contains(c)) {
        value.into()
    } else if keeps_variables && value.contains(['$', '`']) {
        format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        format!("'{}'", value.replace('\'', r"'\''"))
    }
}

pub fn join(values: &[impl AsRef<str>], keeps_variables: bool) -> String {
    Vec::from_iter(values.iter().map(|value| quote(value.as_ref(), keeps_variables))).join(" ")
}

/// Puts `new` in the place of these words. In a line that has breaks, an insertion gets a line of its own.
pub fn splice(line: &str, words: Range<usize>, new: &str) -> String {
    let all = split(line);
    let end_of = |count: usize| count.checked_sub(1).map_or(0, |last| all[last].range.end);
    let gap =
        match all.windows(2).map(|pair| &line[pair[0].range.end..pair[1].range.start]).find(|gap| gap.contains('\n')) {
            Some(gap) if !gap.contains('#') => gap,
            _ => " ",
        };
    let (start, end) = (end_of(words.start), end_of(words.end));
    match (words.is_empty(), new, words.start) {
        (true, _, 0) => [new, gap, line.trim_start()].concat().trim_end().into(),
        (true, ..) => [&line[..start], gap, new, &line[start..]].concat(),
        (false, "", 0) => line[all.get(words.end).map_or(end, |next| next.range.start)..].into(),
        (false, "", _) => [&line[..start], &line[end..]].concat(),
        (false, ..) => [&line[..all[words.start].range.start], new, &line[end..]].concat(),
    }
}
