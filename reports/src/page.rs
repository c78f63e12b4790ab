//! Plain text for a terminal: wrapped lines and tables.

use sandrill_config::printable;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use crate::Replay;
use crate::words::{self, counted};

const WIDTH: usize = 116;

/// Lines of text in which nothing can act on a terminal.
#[derive(Default)]
pub struct Page(pub String);

impl Page {
    pub fn line(&mut self, text: &str) {
        self.0 += printable(text).trim_end();
        self.0.push('\n');
    }

    /// Wraps `text` at spaces, to the right of `label`.
    pub fn item(&mut self, label: &str, text: &str) {
        let (mut line, indent) = (label.to_owned(), label.chars().count());
        for word in text.split_whitespace() {
            if line.chars().count() > indent && line.chars().count() + word.chars().count() > WIDTH {
                self.line(&std::mem::replace(&mut line, " ".repeat(indent)));
            }
            line += word;
            line.push(' ');
        }
        self.line(&line);
    }

    /// A table whose first column is names and whose others are figures.
    pub fn table(&mut self, header: &[&str], rows: impl Iterator<Item = Vec<String>>) {
        let header = header.iter().map(|title| (*title).into()).collect();
        let mut table = builder(std::iter::once(header).chain(rows)).build();
        self.0 += &format!("\n{}\n", table.with(Style::psql()).modify(Columns::new(1..), Alignment::right()));
    }

    /// At most `limit` lines of each difference.
    pub fn differences(&mut self, indent: usize, replay: &Replay, limit: usize) {
        for difference in &replay.differences {
            self.item(&" ".repeat(indent), &format!("{}:", difference.what));
            // Not through `line`, which would drop spaces at the end.
            for line in difference.diff.iter().take(limit) {
                self.0 += &format!("{:indent$}  {}\n", "", words::diff_line(line));
            }
            if difference.diff.len() > limit {
                let rest = counted(difference.diff.len() - limit, "more line");
                self.line(&format!("{:indent$}  and {rest}; see `sandrill explain`", ""));
            }
        }
    }
}

/// A table with a header and no frame.
pub fn plain_table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let table = builder(rows).build().with(Style::blank()).to_string();
    table.lines().map(|line| line.trim().to_owned() + "\n").collect()
}

fn builder(rows: impl IntoIterator<Item = Vec<String>>) -> Builder {
    rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()).collect()
}
