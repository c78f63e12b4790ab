//! `sandrill init`

use std::io::Write;
use std::path::Path;

use sandrill_config::diagnostic;
use sandrill_tier::{CONFIG_NAME, Config};

use super::{Failure, Status, held, print};

pub fn main() -> Result<Status, Failure> {
    // A new file would also hide one with the shorter ending.
    if let Some(name) = Config::find(None).map(Path::display) {
        return Err(Failure::Usage(diagnostic!("{name} is already there", "edit it, or move it away first")));
    }
    let is_placeholder = sandrill_payloads::placeholders::is_one(Path::new(CONFIG_NAME));
    std::fs::File::options()
        .write(true)
        .truncate(true)
        .create_new(!is_placeholder)
        .open(CONFIG_NAME)
        .and_then(|mut file| file.write_all(include_bytes!("starter.yaml")))
        .map_err(|error| Failure::Usage(diagnostic!("{CONFIG_NAME} cannot be written: {error}")))?;
    held(print(&format!("Wrote {CONFIG_NAME}. Edit it, then: sandrill drill, or sandrill serve\n")))
}
