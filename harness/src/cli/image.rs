//! `sandrill image`

use sandrill_tier::image::{self, Error};

use super::{Failure, Status, held, print, tell};

const EXAMPLE: &str = "Example:\n  sandrill image build --package nodejs --package gcc";

/// Makes the guest that microVM tiers boot
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Builds a kernel and a root image from this distribution's packages, and prints their folder
    ///
    /// It needs apt and e2fsprogs, but not root, and installs nothing. If no package has changed, it makes nothing.
    #[command(after_help = EXAMPLE)]
    Build {
        /// A package to add to the shell, Python and common tools; may be repeated
        #[arg(long = "package", value_name = "NAME")]
        packages: Vec<String>,
    },
}

pub fn main(args: &Args) -> Result<Status, Failure> {
    let Action::Build { packages } = &args.action;
    let built = image::build(packages, &tell).map_err(|error| match error {
        Error::Package(message) => Failure::Usage(message),
        Error::Build(message) => Failure::Unmeasured(message),
    })?;
    tell(&format!("Image {}: {}", built.digest, built.summary));
    held(print(&format!("{}\n", built.folder.display())))
}
