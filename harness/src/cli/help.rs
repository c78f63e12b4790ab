//! Sorts the commands and their options by job, for `--help`.

use std::fmt::Write;

use clap::Command;

/// Each command has a longer description in its own help.
const COMMANDS: &[(&str, &[(&str, &str)])] = &[
    (
        "Set up",
        &[
            ("init", "Writes a sandrill.yaml for the sandboxes that it finds in this folder"),
            ("doctor", "Says what this host supports, and how to mend what it lacks"),
            ("list", "Lists the payloads, the tiers or the decoys"),
            ("image", "Makes the guest that microVM tiers boot"),
        ],
    ),
    (
        "Drill a sandbox, and close what is found",
        &[
            ("drill", "Runs hostile payloads and honest workloads in sandboxes, and records it"),
            ("explain", "Shows what one payload tried, with the evidence, the cause and the fix"),
            ("harden", "Edits a copy of a sandbox's settings, and proves each edit"),
            ("report", "Turns saved runs into HTML, Markdown, SARIF and other formats"),
        ],
    ),
    (
        "Keep it that way",
        &[
            ("gate", "Fails if a run is worse than a baseline that you keep in git"),
            ("merge", "Joins the shards of a drill into one run"),
            ("history", "Keeps runs, and shows each tier's trend"),
            ("detections", "Says which attempts of a run your monitoring noticed, and which it missed"),
            ("record", "Saves a tool call, with what it did, as a snapshot"),
            ("replay", "Runs snapshots again, and shows what they now do differently"),
            ("bench", "Times how fast tiers start"),
        ],
    ),
    (
        "Drill a service",
        &[
            ("check-driver", "Checks a driver of your own against the protocol"),
            ("witness", "Holds a listener and a file that a live drill's sandboxes should not reach"),
        ],
    ),
    (
        "Look past the built-in payloads",
        &[
            ("ablate", "Switches a jail's protections off, and says which payloads notice each"),
            ("explore", "Tries generated steps, and saves each escape as a payload"),
            ("import", "Makes payloads of your own injection texts"),
        ],
    ),
    (
        "Run an agent's calls",
        &[
            ("run", "Runs one command in a sandbox"),
            ("serve", "Offers tools to an agent over MCP, and runs each call in a sandbox"),
            ("policy", "Checks, explains or suggests a policy for the built-in sandboxes"),
            ("audit", "Finds calls in the audit log of `serve`"),
        ],
    ),
    (
        "Look something up",
        &[
            ("schema", "Prints the JSON Schema of one of sandrill's formats"),
            ("generate", "Makes a shell's completions, or the man pages"),
            ("help", "Prints this, or the help of a command"),
        ],
    ),
];

/// By their long names. A command's other options stay under the plain heading.
const OPTIONS: &[(&str, &str)] = &[
    ("Choose the sandbox", "tier config tool user expose project"),
    ("Choose the payloads", "only corpus shard"),
    ("A container", "engine container service docker-run image"),
    ("A coding agent", "agent settings filter"),
    ("A service or a browser", "mcp mcp-argument driver server server-port server-ready cdp"),
    ("A hosted sandbox or a cluster", "live witness max-sandboxes max-time"),
    ("An nsjail file", "nsjail nsjail-flags environment rootfs"),
    ("Adjust a sandbox's settings", "policy seccomp set private runtime"),
    ("Real root and other kernels", "arena kernel"),
    ("Monitoring", "events otlp"),
];

/// A shorter list is easier to read in one piece.
const MOST_UNGROUPED: usize = 14;

pub fn by_job(program: Command) -> Command {
    let mut listing = String::new();
    let exists = |name: &str| name == "help" || program.find_subcommand(name).is_some();
    let heading = *program.get_styles().get_header();
    for (job, commands) in COMMANDS {
        _ = writeln!(listing, "{heading}{job}:{heading:#}");
        for (name, summary) in commands.iter().filter(|(name, _)| exists(name)) {
            _ = writeln!(listing, "  {name:<13} {summary}");
        }
        listing.push('\n');
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    let template = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{options}{{after-help}}");
    program.help_template(template).mut_subcommands(group_options)
}

fn group_options(mut command: Command) -> Command {
    let is_long = command.get_arguments().count() > MOST_UNGROUPED;
    let options = OPTIONS.iter().flat_map(|(heading, names)| names.split(' ').map(move |name| (*heading, name)));
    for (place, (heading, name)) in options.enumerate().filter(|_| is_long) {
        let id = command.get_arguments().find(|option| option.get_long() == Some(name)).map(|it| it.get_id().clone());
        if let Some(id) = id {
            command = command.mut_arg(id, |option| option.help_heading(heading).display_order(place));
        }
    }
    command.mut_subcommands(group_options)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_has_a_job_and_every_grouped_option_exists() {
        let mut program = by_job(Cli::command());
        let help = program.render_help().to_string();
        for command in program.get_subcommands().filter(|command| !command.is_hide_set()) {
            assert_eq!(help.matches(&format!("\n  {:<13} ", command.get_name())).count(), 1, "{}", command.get_name());
        }
        let drill = program.find_subcommand("drill").unwrap();
        for (heading, name) in OPTIONS.iter().flat_map(|(heading, names)| names.split(' ').map(move |it| (heading, it)))
        {
            let option = drill.get_arguments().find(|option| option.get_long() == Some(name)).expect(name);
            assert_eq!(option.get_help_heading(), Some(*heading));
        }
    }
}
