//! Edits to a text by whole words, numbers and lines. Unlike edits to its bytes, they mostly leave its syntax valid.

use fastrand::Rng;

/// The limits of integer types, and the numbers just past them.
const EDGES: [i128; 12] =
    [-1, 255, 256, 65535, 65536, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, 1 << 63, (1 << 64) - 1, 1 << 64];

/// `text` after one edit. `words` are those that its reader knows, in the order of its code.
pub fn edit(text: &str, words: &[&str], seed: u32) -> String {
    let mut random = Rng::with_seed(seed.into());
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    if lines.is_empty() {
        return String::new();
    }
    let at = random.usize(..lines.len());
    match random.u8(..7) {
        0 | 1 => return with_other_numbers(text, &mut random),
        2 => lines[at] = with_other_word(&lines[at], words, &mut random),
        3 => lines.insert(at, with_other_word(&lines[at], words, &mut random)),
        4 => lines[at] = with_other_quote(&lines[at], words, &mut random),
        5 => {
            let block = lines[at..lines.len().min(at + random.usize(1..4))].concat();
            lines.insert(at, block.repeat(random.usize(1..9)));
        }
        _ => drop(lines.remove(at)),
    }
    lines.concat()
}

/// Words and numbers, with each other character by itself.
fn tokens(text: &str) -> Vec<String> {
    let is_word = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
    let characters: Vec<char> = text.chars().collect();
    characters.chunk_by(|a, b| is_word(a) && is_word(b)).map(String::from_iter).collect()
}

fn with_other_numbers(text: &str, random: &mut Rng) -> String {
    let mut tokens = tokens(text);
    let numbers: Vec<&mut String> = tokens.iter_mut().filter(|token| token.as_bytes()[0].is_ascii_digit()).collect();
    let count = numbers.len();
    for number in numbers {
        if random.usize(..count) < 3 {
            let value = if random.u8(..4) == 0 { EDGES[random.usize(..EDGES.len())] } else { random.i128(0..128) };
            *number = if random.u8(..8) == 0 { format!("{value:x}") } else { value.to_string() };
        }
    }
    tokens.concat()
}

fn with_other_word(line: &str, words: &[&str], random: &mut Rng) -> String {
    let mut tokens = tokens(line);
    let own: Vec<&mut String> = tokens.iter_mut().filter(|token| token.as_bytes()[0].is_ascii_alphabetic()).collect();
    if let Some(word) = random.choice(own) {
        let choices = near(word, words, random).filter(|_| random.u8(..4) > 0).unwrap_or(words);
        random.choice(choices).into_iter().for_each(|other| *word = (*other).into());
    }
    tokens.concat()
}

/// A reader's code has the words that can stand for each other close together.
fn near<'a>(word: &str, words: &'a [&'a str], random: &mut Rng) -> Option<&'a [&'a str]> {
    let at = random.choice(Vec::from_iter((0..words.len()).filter(|at| words[*at] == word)))?;
    Some(&words[at.saturating_sub(12)..words.len().min(at + 12)])
}

/// Empties a quoted text, or puts a word in its place.
fn with_other_quote(line: &str, words: &[&str], random: &mut Rng) -> String {
    let mut parts: Vec<&str> = line.split('"').collect();
    if let Some(quoted) = random.choice((1..parts.len()).step_by(2)) {
        parts[quoted] = random.choice(words).filter(|_| random.bool()).unwrap_or(&"");
    }
    parts.join("\"")
}
