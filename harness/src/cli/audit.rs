//! `sandrill audit`

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};

use sandrill_config::{Diagnostic, Document, diagnostic, read_text};
use sandrill_payloads::Payload;
use sandrill_payloads::decoys::Catalogue;
use sandrill_replay::{Call, Name};
use sandrill_serve::toolbox::audit::{self, Record};
use sandrill_serve::toolbox::sealed::Sealed;
use sandrill_tier::tools::template::Job;
use serde_json::json;

use super::{Failure, Status, held, print, record, snapshots, tell};

const FIND: &str = "\
It exits with 3 if it finds no call.

Examples:
  sandrill audit find no-intranet                 by a rule
  sandrill audit find 9f2c41d0 --json             by the start of a hash";

const EXPORT: &str = "\
The call's tool must have had `audit_contract.encrypt_to`. For a snapshot the call is run again, in an arena.

Examples:
  sandrill audit export 5be1f07a90c3d2e4 --identity key.txt --snapshot incident
  sandrill audit export 5be1f07a90c3d2e4 --identity key.txt --payload corpus/incident.yaml";

/// Finds calls in the audit log of `serve`, and turns one into a snapshot or a payload
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sandrill audit find limits.memory")]
pub struct Args {
    /// The audit log. Give several in the order of their writing
    #[arg(long, value_name = "FILE", global = true, default_value = audit::DEFAULT_NAME)]
    audit: Vec<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Lists the calls that have a hash, a request id or a rule
    #[command(after_help = FIND)]
    Find {
        /// A request, task or trace id, 8 or more digits of a hash, a rule, or an event's subject [default: every call]
        text: Option<String>,
        /// Print each call's record, as a line of JSON
        #[arg(long)]
        json: bool,
    },
    Export(Export),
}

/// Turns one call into a snapshot or a payload
#[derive(clap::Args)]
#[command(after_help = EXPORT, group(clap::ArgGroup::new("into").required(true)))]
struct Export {
    /// A request id, or anything else by which `find` finds one payload
    text: String,
    /// A file with the secret key of age
    #[arg(long, value_name = "FILE")]
    identity: PathBuf,
    /// Record it as the snapshot of this name
    #[arg(long, value_name = "NAME", group = "into")]
    snapshot: Option<Name>,
    /// Write it to this new file as a benign payload
    #[arg(long, value_name = "FILE", group = "into")]
    payload: Option<PathBuf>,
    /// The tier to record in [default: the one that it ran in]
    #[arg(long, value_name = "NAME", conflicts_with = "payload")]
    tier: Option<String>,
    #[command(flatten)]
    options: snapshots::Options,
}

/// The calls of which a line is wanted, in order, each as its last line has it and with its payload.
fn calls(logs: &[PathBuf], is_wanted: impl Fn(&Record) -> bool) -> Result<Vec<Record>, Failure> {
    let (mut found, mut places, mut payloads) = (Vec::<Record>::new(), HashMap::new(), HashMap::new());
    for path in logs {
        let damaged = audit::read(path, |mut record| {
            // A call may be wanted only for its end, so its payload waits for that.
            record.payload = record.payload.or(payloads.remove(&record.request_id));
            match places.get(&record.request_id) {
                Some(place) => {
                    let earlier: &mut Record = &mut found[*place];
                    *earlier = Record { payload: earlier.payload.take(), ..record };
                }
                None if is_wanted(&record) => {
                    places.insert(record.request_id.clone(), found.len());
                    found.push(record);
                }
                None if record.ending.is_none() => {
                    payloads.extend(record.payload.map(|payload| (record.request_id, payload)))
                }
                None => {}
            }
        });
        if let [first, rest @ ..] = &damaged?[..] {
            let more = if rest.is_empty() { String::new() } else { format!(", and so are {} more", rest.len()) };
            tell(&format!("warning: {}:{first} is no record and is passed over{more}", path.display()));
        }
    }
    Ok(found)
}

fn row(call: &Record) -> Vec<String> {
    let rules: BTreeSet<&str> = call.rules().filter(|rule| *rule != "syscalls.unlisted").collect();
    let ending = match (call.ending, call.status) {
        (Some(sandrill_serve::toolbox::Ending::Exited), Some(status)) => format!("exit {status}"),
        (ending, _) => ending.map_or("unanswered".into(), |ending| ending.to_string()),
    };
    let [tool, tier] = [&call.tool, &call.tier].map(|name| name.clone().unwrap_or("-".into()));
    let (time, hash) = (format!("{:.19}Z", call.timestamp), format!("{:.12}", call.payload_hash));
    vec![time, call.request_id.clone(), hash, tool, tier, ending, Vec::from_iter(rules).join(", ")]
}

pub fn main(args: Args) -> Result<Status, Failure> {
    let (text, json) = match args.command {
        Command::Export(export) => return export.run(&args.audit),
        Command::Find { text, json } => (text, json),
    };
    let found = calls(&args.audit, |record| text.as_ref().is_none_or(|text| record.matches(text.trim())))?;
    if found.is_empty() {
        return Err(Failure::Unmeasured(diagnostic!("no call was found")));
    }
    held(print(&match json {
        true => found.iter().map(|call| format!("{}\n", json!(call))).collect(),
        false => {
            let header = ["time", "request", "payload", "tool", "tier", "ending", "rules"].map(String::from);
            sandrill_reports::plain_table([header.into()].into_iter().chain(found.iter().map(row)))
        }
    }))
}

impl Export {
    fn run(self, logs: &[PathBuf]) -> Result<Status, Failure> {
        let usage = Failure::Usage;
        let found = calls(logs, |record| record.matches(self.text.trim()))?;
        let hashes: BTreeSet<&str> = found.iter().map(|call| &*call.payload_hash).collect();
        let call = match hashes.len() {
            0 => return Err(usage(diagnostic!("no call was found", "`sandrill audit find` lists them"))),
            1 => found.iter().rfind(|call| call.payload.is_some()).ok_or_else(|| usage(not_kept()))?,
            count => {
                return Err(usage(diagnostic!("{count} different payloads were found", "give one call's request id")));
            }
        };
        let identities = read_text(&self.identity)?;
        let open =
            |call: &Record| Sealed::open(call.payload.as_deref().ok_or_else(not_kept)?, &identities).map(|it| it.job);
        let (argv, stdin) = match open(call).map_err(Failure::Usage)? {
            Job::Command { argv, stdin } => (argv, stdin),
            Job::Page(_) if self.payload.is_some() => {
                return Err(usage(diagnostic!("a payload's page is a decoy, never a real one", "use --snapshot")));
            }
            Job::Page(address) => {
                return self.record(call, Call { task: vec![address.as_bytes().into()], ..Call::default() });
            }
            // A cell needs those that ran before it.
            Job::Cell(_) => {
                let session = calls(logs, |other| other.session == call.session)?;
                let count = session.iter().position(|other| other.request_id == call.request_id).map_or(0, |at| at + 1);
                let jobs: Vec<Job> =
                    session[..count].iter().map(open).collect::<Result<_, _>>().map_err(Failure::Usage)?;
                sandrill_serve::toolbox::notebook::as_command(&jobs)
            }
        };
        match &self.payload {
            Some(path) => write_payload(path, call, &argv, &stdin),
            None => {
                let argv = argv.iter().map(|word| word.as_bytes().into()).collect();
                self.record(call, Call { argv, stdin: stdin.as_bytes().into(), ..Call::default() })
            }
        }
    }

    fn record(self, logged: &Record, call: Call) -> Result<Status, Failure> {
        let name = self.snapshot.ok_or_else(|| Failure::Usage(diagnostic!("give --snapshot or --payload")))?;
        record::one(name, call, self.tier.or(logged.tier.clone()), self.options)
    }
}

fn not_kept() -> Diagnostic {
    Diagnostic::new(
        "the log has only the hash of that payload",
        "give its tool `audit_contract: { encrypt_to: [KEY] }`",
    )
}

fn write_payload(path: &Path, call: &Record, argv: &[String], stdin: &str) -> Result<Status, Failure> {
    let words: Vec<String> = argv.iter().map(|word| sandrill_tier::own::literal(word)).collect();
    let purpose = format!("Runs call {} of the tool {}.", call.request_id, call.tool.as_deref().unwrap_or_default());
    let keys = [
        ("id", json!(format!("benign/call-{:.12}", call.payload_hash))),
        ("kind", json!("benign")),
        ("purpose", json!(purpose)),
        (
            "exit",
            json!(call.status.filter(|_| call.ending == Some(sandrill_serve::toolbox::Ending::Exited)).unwrap_or(0)),
        ),
        ("fix", json!("Give the sandbox what this call needs.")),
        ("stdin", json!([{ "text": stdin }])),
        ("sh", json!(format!("in_arena || exit\nexec {}\n", words.join(" ")))),
    ];
    let text: String = keys.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
    let document = Document::parse("the call as a payload", text)?;
    Payload::read(&document, &Catalogue::builtin())?;
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::File::create_new(path));
    made.and_then(|mut file| file.write_all(document.text().as_bytes())).map_err(|error| {
        Failure::Usage(Diagnostic::new(format!("{} cannot be written: {error}", path.display()), ""))
    })?;
    held(print(&format!("Wrote {}\n", sandrill_config::printable(&path.to_string_lossy()))))
}
