//! `sandrill init`

mod found;

use std::io::Write;
use std::path::Path;

use found::Found;
use sandrill_config::{diagnostic, printable};
use sandrill_tier::{CONFIG_NAME, Config};

use super::{Failure, Status, held, print};

pub fn main() -> Result<Status, Failure> {
    // A new file would also hide one with the shorter ending.
    if let Some(name) = Config::find(None).map(Path::display) {
        return Err(Failure::Usage(diagnostic!("{name} is already there", "edit it, or move it away first")));
    }
    let is_placeholder = sandrill_payloads::placeholders::is_one(Path::new(CONFIG_NAME));
    let found = found::in_the_working_directory();
    let (text, next) = match String::from_iter(found.iter().map(Found::entry)) {
        tiers if tiers.is_empty() => (include_str!("starter.yaml").into(), "sandrill drill, or sandrill serve"),
        tiers => (include_str!("found.yaml").replacen("  # TIERS\n", &tiers, 1), "sandrill drill"),
    };
    std::fs::File::options()
        .write(true)
        .truncate(true)
        .create_new(!is_placeholder)
        .open(CONFIG_NAME)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| Failure::Usage(diagnostic!("{CONFIG_NAME} cannot be written: {error}")))?;
    let line = |tier: &Found| printable(&format!("Tier `{}` is {}", tier.name, tier.description)) + "\n";
    let lines: String = found.iter().map(line).collect();
    held(print(&format!("{lines}Wrote {CONFIG_NAME}. Edit it, then: {next}\n")))
}
