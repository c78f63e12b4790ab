//! `sandrill policy`: commands about a policy and its layers.

mod check;
mod explain;
mod suggest;

use std::path::{Path, PathBuf};

use sandrill_policy::Policy;
use sandrill_policy::layers::{Entry, Origin, Stack};
use sandrill_policy::rules::Rule;

use super::{Failure, Status};

/// Checks a policy and its layers, says what they make of a call, or suggests one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sandrill policy check --policy platform.yaml --policy tenant.yaml
  sandrill policy explain --policy platform.yaml subprocess.run -- bash -c id

A layer may be a .rego file. Its rules see input.call, and argv, path, host, ip, port, module, tier, tool and task:
  package sandrill
  deny contains \"no-curl\" if {
    input.call == \"subprocess.run\"
    input.argv[0] == \"curl\"
  }")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Check(check::Args),
    Explain(explain::Args),
    Suggest(suggest::Args),
}

pub fn main(args: Args) -> Result<Status, Failure> {
    match args.command {
        Command::Check(args) => check::main(&args),
        Command::Explain(args) => explain::main(&args),
        Command::Suggest(args) => suggest::main(&args),
    }
}

fn open(layers: &[PathBuf]) -> Result<Stack, Failure> {
    Ok(Stack::open(Policy::default(), layers, Path::new(""))?)
}

fn origin_of<'a>(stack: &'a Stack, rule: &Rule) -> Option<Origin<'a>> {
    stack.origin(|entry| matches!(entry, Entry::Rule(own) if (own.layer, &own.id) == (rule.layer, &rule.id)))
}

/// The layer, the file and the line. What no layer says comes from the default.
fn place(origin: Option<Origin>) -> String {
    let Some(origin) = origin else { return "the default policy".into() };
    format!("{}, {origin}", layer_name(origin.layer))
}

fn layer_name(index: usize) -> String {
    format!("layer {} ({})", index + 1, ["platform", "tenant"].get(index).unwrap_or(&"user"))
}
