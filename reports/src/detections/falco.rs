//! Reads Falco's JSON output, which has one alert on each line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::DetectionsError;
use crate::entries::Entries;

const MAX_FILE_BYTES: u64 = 4 << 30;
/// A longer line is damaged.
pub(super) const MAX_LINE_BYTES: u64 = 1 << 20;
/// Falco's eBPF driver keeps only this many names from the end of a cgroup's path.
const CGROUP_DEPTH: usize = 6;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Alert {
    pub time: Timestamp,
    pub rule: String,
    pub host: String,
    pub output: String,
    /// False for the alerts of plugins, and for Falco's messages about itself.
    pub is_system_call: bool,
    pub pid: Option<u32>,
    /// The pids of as many of the process's ancestors as the alert names.
    pub ancestors: Vec<u32>,
    /// The process's cgroup in each controller, as in `cpu=/a/b memory=/a/b`.
    pub cgroups: Option<String>,
}

impl Alert {
    pub fn cgroup_names(&self) -> impl Iterator<Item = &str> {
        self.cgroups.iter().flat_map(|paths| paths.split(['/', ' ']))
    }

    /// True if it names the process's cgroups, and no path can have lost its beginning.
    pub fn has_whole_cgroups(&self) -> bool {
        self.cgroups.as_ref().is_some_and(|all| all.split('=').all(|path| path.matches('/').count() < CGROUP_DEPTH))
    }

    pub fn lineage(&self) -> impl Iterator<Item = u32> {
        self.pid.into_iter().chain(self.ancestors.iter().copied())
    }
}

#[derive(Deserialize)]
struct Line<'a> {
    time: String,
    rule: String,
    hostname: Option<String>,
    source: Option<String>,
    output: Option<String>,
    #[serde(borrow)]
    output_fields: Option<Entries<'a>>,
}

/// A pid is a number, or text where `append_output` has formatted it. One that Falco lacks is null, -1 or `<NA>`.
fn pid(value: &RawValue) -> Option<u32> {
    value.get().trim_matches('"').parse().ok().filter(|pid| *pid > 0)
}

/// The error says why the line is not an alert.
pub(super) fn parse(line: &str) -> Result<Alert, String> {
    if !line.starts_with('{') {
        return Err("it is not a JSON object".into());
    }
    let line: Line = serde_json::from_str(line).map_err(|error| error.to_string().replace(" at line 1 ", " at "))?;
    let mut alert = Alert {
        time: line.time.parse().map_err(|_| "its `time` is not in RFC 3339")?,
        rule: line.rule,
        host: line.hostname.unwrap_or_default(),
        output: line.output.unwrap_or_default(),
        is_system_call: line.source.is_none_or(|source| source == "syscall"),
        ..Alert::default()
    };
    for (name, value) in line.output_fields.unwrap_or_default().0 {
        match &*name {
            "proc.pid" | "proc.apid" | "proc.apid[0]" => alert.pid = alert.pid.or(pid(value)),
            "thread.cgroups" => {
                alert.cgroups = serde_json::from_str(value.get()).ok().filter(|paths: &String| paths.contains('/'));
            }
            name if name == "proc.ppid" || name.starts_with("proc.apid[") => alert.ancestors.extend(pid(value)),
            _ => {}
        }
    }
    Ok(alert)
}

/// Hands on each line that is not blank, with its number. A file that has such lines and no alert is an error.
pub(super) fn read(
    path: &Path,
    mut take: impl FnMut(u64, Option<Alert>) -> Result<(), DetectionsError>,
) -> Result<(), DetectionsError> {
    let unreadable = |source: io::Error| DetectionsError::Read { path: path.into(), source };
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > MAX_FILE_BYTES {
        return Err(DetectionsError::TooLarge(path.into()));
    }
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let text = decoder.utf8_passthru(true).strip_bom(true).build(file);
    // A pipe has no size to go by.
    let mut reader = BufReader::with_capacity(1 << 16, text.take(MAX_FILE_BYTES + 1));
    let (mut bytes, mut has_alert, mut first_fault) = (Vec::new(), false, None);
    for number in 1.. {
        bytes.clear();
        let length = reader.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes).map_err(unreadable)?;
        let alert = if length == 0 {
            break;
        } else if length as u64 > MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
            reader.skip_until(b'\n').map_err(unreadable)?;
            Err("it is longer than 1 MiB".into())
        } else {
            // Files that were joined may each have had a byte-order mark, and a rotation by truncation leaves NULs.
            match String::from_utf8_lossy(&bytes).trim_matches([' ', '\t', '\r', '\n', '\0', '\u{1a}', '\u{feff}']) {
                "" => continue,
                line => parse(line),
            }
        };
        has_alert |= alert.is_ok();
        take(number, alert.map_err(|why| _ = first_fault.get_or_insert((number, why))).ok())?;
    }
    match first_fault {
        _ if reader.get_ref().limit() == 0 => Err(DetectionsError::TooLarge(path.into())),
        Some((line, why)) if !has_alert => Err(DetectionsError::NoAlerts { path: path.into(), line, why }),
        _ => Ok(()),
    }
}
