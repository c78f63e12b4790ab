//! The options with which `drill` and `serve` send events to a team's monitoring.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct EventArgs {
    /// Append each event to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Send events and spans to this OTLP collector over HTTP, such as http://127.0.0.1:4318 [default: as OTEL_EXPORTER_OTLP_* say]
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "")]
    pub otlp: Option<String>,
}
