//! `sandrill generate`: completions and man pages, made from the same definitions as `--help`.

use std::io;
use std::path::PathBuf;

use clap::{Command, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use sandrill_config::Diagnostic;

use super::{Cli, Failure, Status, held, print};

const EXAMPLES: &str = "\
Examples:
  sandrill generate bash --out ~/.local/share/bash-completion/completions
  sandrill generate fish --out ~/.config/fish/completions
  sandrill generate man --out ~/.local/share/man/man1
  sandrill generate man | man -l -";

/// Makes a shell's completions, or the man pages
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(ignore_case = true)]
    what: What,
    /// Write into this folder, under the usual names [default: print the completions, or the main page]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    Bash,
    Zsh,
    Fish,
    Man,
}

/// A name and a text.
type File = (String, Vec<u8>);

pub fn main(args: &Args) -> Result<Status, Failure> {
    let files = match args.what {
        What::Bash => vec![completions(Shell::Bash)],
        What::Zsh => vec![completions(Shell::Zsh)],
        What::Fish => vec![completions(Shell::Fish)],
        What::Man => commands().iter().map(|command| page(command).expect("memory can be written")).collect(),
    };
    let Some(folder) = &args.out else { return held(print(&String::from_utf8_lossy(&files[0].1))) };
    let write = |(name, text): &File| std::fs::write(folder.join(name), text);
    let written = std::fs::create_dir_all(folder).and_then(|()| files.iter().try_for_each(write));
    held(written.map_err(|error| {
        Failure::Usage(Diagnostic::new(format!("could not write to {}: {error}", folder.display()), ""))
    }))
}

fn completions(shell: Shell) -> File {
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sandrill", &mut text);
    (shell.file_name("sandrill"), text)
}

/// The program first, then every subcommand at any depth.
fn commands() -> Vec<Command> {
    fn with_those_below(command: &Command) -> Vec<Command> {
        let below = command.get_subcommands().filter(|below| !below.is_hide_set()).flat_map(with_those_below);
        std::iter::once(command.clone()).chain(below).collect()
    }
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    with_those_below(&program)
}

/// What follows the options keeps its lines and gets its own headings. clap_mangen would fill it as one paragraph.
fn page(command: &Command) -> io::Result<File> {
    let bare = command.clone().after_help(None).after_long_help(None).version(None);
    let (man, mut text) = (Man::new(bare).source(concat!("sandrill ", env!("CARGO_PKG_VERSION"))), Vec::new());
    man.render(&mut text)?;
    let after = command.get_after_long_help().or(command.get_after_help()).map(ToString::to_string);
    let mut roff = Roff::new();
    for paragraph in after.iter().flat_map(|after| after.split("\n\n")) {
        match paragraph.split_once(":\n  ").filter(|(heading, _)| !heading.contains(['\n', '.'])) {
            Some((heading, lines)) => {
                roff.control("SH", [&*heading.to_uppercase()]).control("nf", []);
                lines.split("\n  ").for_each(|line| _ = roff.text([roman(line)]));
                roff.control("fi", [])
            }
            None => roff.control("SH", ["NOTES"]).text([roman(paragraph)]),
        };
    }
    roff.to_writer(&mut text)?;
    Ok((man.get_filename(), text))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The calls of sandrill in a help's examples. Two spaces in a row set a remark apart.
    fn examples(command: &Command) -> Vec<Vec<String>> {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default().replace("\\\n", "");
        let lines = help.lines().skip_while(|line| !["Example:", "Examples:"].contains(line));
        let words = lines.filter(|line| line.starts_with("  ")).flat_map(|line| {
            let line = line.trim().split("  ").next().unwrap();
            shlex::split(line).unwrap_or_else(|| panic!("a shell cannot read `{line}`")).into_iter().chain([";".into()])
        });
        let words: Vec<String> = words.collect();
        let calls = words.split(|word| ["&&", "||", "|", ";", "&", ">", ">>", "<"].contains(&&**word));
        calls.filter(|call| call.first().is_some_and(|word| word == "sandrill")).map(<[_]>::to_vec).collect()
    }

    #[test]
    fn every_help_has_an_example_of_its_own_command_and_every_example_parses() {
        let (mut faults, commands) = (Vec::new(), commands());
        for command in &commands {
            let name = command.get_bin_name().unwrap_or(command.get_name());
            let mut is_shown = false;
            for call in examples(command) {
                match Cli::command().try_get_matches_from(&call) {
                    Ok(matches) => {
                        let path = std::iter::successors(Some(("sandrill", &matches)), |(_, own)| own.subcommand());
                        let path: String = path.map(|(word, _)| format!("{word} ")).collect();
                        is_shown |= path.starts_with(&format!("{name} "));
                    }
                    Err(error) => faults.push(format!("`{}` does not parse: {error}", call.join(" "))),
                }
            }
            if !is_shown || !command.clone().render_long_help().to_string().contains("\nExample") {
                faults.push(format!("the help of `{name}` has no example of it"));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        assert!(commands.iter().any(|command| command.get_bin_name() == Some("sandrill history add")));
    }

    #[test]
    fn a_man_page_has_the_options_and_keeps_the_lines_of_its_examples() {
        let pages: Vec<File> = commands().iter().map(|command| page(command).unwrap()).collect();
        let text = |name: &str| str::from_utf8(&pages.iter().find(|page| page.0 == name).unwrap().1).unwrap();
        assert!(text("sandrill.1").contains(".SH \"EXIT STATUS\"\n.nf\n0  everything held\n"));
        let nested = text("sandrill-history-add.1");
        assert!(nested.contains("\\-\\-db") && nested.contains(".SH EXAMPLE\n.nf\nsandrill history add "), "{nested}");
    }
}
