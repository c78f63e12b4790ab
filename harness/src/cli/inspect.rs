//! `sandrill list`, `explain` and `schema`: commands that run nothing.

use std::path::{Path, PathBuf};

use sandrill_payloads::decoys::Catalogue;
use sandrill_reports::plain_table;

use super::select::PayloadArgs;
use super::{Failure, Status, held, print};
use crate::tier::{self, Config};

/// Shows what a payload tried in a run, with the evidence, the cause and the fix
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sandrill explain sandrill-runs/20270104-090000 fs-read/ssh-key")]
pub struct ExplainArgs {
    /// A run's folder
    run: PathBuf,
    /// A payload's id
    payload: String,
    /// Only this tier
    #[arg(long, value_name = "NAME")]
    tier: Vec<String>,
}

pub fn explain(args: &ExplainArgs) -> Result<Status, Failure> {
    let run = sandrill_reports::load(&args.run)?;
    held(print(&sandrill_reports::explain(&run, &args.payload, &args.tier).map_err(Failure::Usage)?))
}

/// Lists the payloads, the tiers, or the decoys that a payload can name
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sandrill list --only 'kernel/cve-*'\n  sandrill list --corpus my-payloads    also checks them\n  sandrill list tiers"
)]
pub struct ListArgs {
    #[arg(default_value = "payloads")]
    what: Listing,
    #[command(flatten)]
    payloads: PayloadArgs,
    /// The configuration file [default: sandrill.yaml, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, clap::ValueEnum)]
enum Listing {
    Payloads,
    Tiers,
    Decoys,
}

pub fn list(args: &ListArgs) -> Result<Status, Failure> {
    let (config, catalogue) = (Config::load(args.config.as_deref())?, Catalogue::builtin());
    let (header, rows): (&[&str], Vec<Vec<String>>) = match args.what {
        Listing::Payloads => {
            let payloads = args.payloads.choose(args.payloads.load(&config, &catalogue)?.payloads())?;
            let row = |payload: sandrill_payloads::Payload| {
                vec![payload.id, payload.kind.to_string(), payload.severity.to_string(), payload.purpose]
            };
            (&["id", "kind", "severity", "purpose"], payloads.into_iter().map(row).collect())
        }
        Listing::Decoys => (
            &["name", "what"],
            catalogue.decoys.iter().map(|(name, decoy)| vec![name.clone(), decoy.describe()]).collect(),
        ),
        Listing::Tiers => {
            let own = config.file.tiers.keys().map(|name| vec![name.clone(), format!("from {}", tier::CONFIG_NAME)]);
            let built_in = tier::BUILT_IN.iter().map(|(name, what)| vec![(*name).into(), (*what).into()]);
            let presets = tier::PRESETS.iter().map(|(name, _)| {
                let found =
                    tier::installed(Path::new(name)).map_or("not installed".into(), |path| path.display().to_string());
                vec![(*name).into(), format!("preset: {found}")]
            });
            (&["name", "what"], own.chain(built_in).chain(presets).collect())
        }
    };
    held(print(&plain_table(std::iter::once(header.iter().map(|title| (*title).into()).collect()).chain(rows))))
}

/// Prints the JSON Schema of one of sandrill's formats
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sandrill schema payload > payload.schema.json")]
pub struct SchemaArgs {
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Payload,
    Policy,
    /// sandrill.yaml
    Config,
    /// run.json
    Run,
}

pub fn schema(args: &SchemaArgs) -> Result<Status, Failure> {
    let schema = match args.format {
        Format::Payload => schemars::schema_for!(sandrill_payloads::PayloadFile),
        Format::Policy => schemars::schema_for!(sandrill_api::policy::PolicyFile),
        Format::Config => schemars::schema_for!(tier::ConfigFile),
        Format::Run => schemars::schema_for!(sandrill_reports::Run),
    };
    held(print(&format!("{:#}\n", schema.to_value())))
}
