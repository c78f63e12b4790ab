//! What travels with a call to make it repeatable. It all lies in the workspace, so it works in any process tier.
//!
//! The sources are in `pin/`: a starter that sets the environment and the umask, a library that pins the clock, random
//! bytes, the host name and file times, and a script that does the same for JavaScript.

#[path = "../pin/agreed.rs"]
mod agreed;

pub use agreed::PROXY_PORT;
use agreed::{AS_GIVEN, FOLDER, HAS_PROXY, NOT_RUN, PREPEND, SET, STARTED, UNLESS_SET};

use crate::{Data, File, Mode};

pub const OWN_FOLDER: &str = ".sandrill";
/// From the workspace. The call is appended.
pub const STARTER: &str = ".sandrill/pin/start";
/// For a browser to run in each page and worker before their own.
pub const SCRIPT: &str = include_str!("../pin/pin.js");
/// Of every input: a day before the pinned clock, so that what a call writes is newer.
pub const FILE_TIME: i64 = 1_735_603_200;

/// `@` stands for the folder of the pins.
const VARIABLES: &[(u8, &str)] = &[
    (UNLESS_SET, "HOME=/tmp"),
    (UNLESS_SET, "LANG=C.UTF-8"),
    (SET, "TZ=UTC"),
    (SET, "PYTHONHASHSEED=0"),
    // Python would take a stale cache for a fresh one, since a file's time does not move.
    (SET, "PYTHONDONTWRITEBYTECODE=1"),
    (SET, "SANDRILL_PINS=@"),
    (UNLESS_SET, "BASH_ENV=@/bash.sh"),
    (PREPEND, "LD_PRELOAD=@/preload.so"),
    (PREPEND, "NODE_OPTIONS=--require=@/pin.cjs"),
];

const TRUST: [&str; 7] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
];

/// How a call gets to the cassette.
pub struct Uplink<'a> {
    /// The certificate that signs for every host, as PEM.
    pub authority: &'a str,
    /// For a tier that sets none of its own.
    pub proxy_variables: Vec<(String, String)>,
}

/// The files to put into the workspace. `env` is the call's own, and `search_path` that of its project.
pub fn files(env: &[Data], search_path: Option<&str>, uplink: Option<&Uplink>) -> Vec<File> {
    let mut entries = Vec::new();
    let mut add = |how: u8, entry: &[u8]| {
        let with_folder = entry.iter().map(|byte| if *byte == b'@' && how != AS_GIVEN { FOLDER } else { *byte });
        entries.extend([how].into_iter().chain(with_folder).chain([0]));
    };
    add(UNLESS_SET, format!("PATH={}", sandrill_api::DEFAULT_PATH).as_bytes());
    search_path.iter().for_each(|path| add(AS_GIVEN, format!("PATH={path}").as_bytes()));
    for uplink in uplink.iter() {
        TRUST.iter().for_each(|name| add(SET, format!("{name}=@/authority.pem").as_bytes()));
        uplink.proxy_variables.iter().for_each(|(name, value)| add(UNLESS_SET, format!("{name}={value}").as_bytes()));
    }
    // The call's own variables win, but add to the pins' lists.
    let (lists, others): (Vec<_>, Vec<_>) = VARIABLES.iter().partition(|(how, _)| *how == PREPEND);
    others.into_iter().for_each(|(how, entry): (u8, &str)| add(how, entry.as_bytes()));
    env.iter().for_each(|entry| add(AS_GIVEN, entry));
    lists.into_iter().for_each(|(how, entry): (u8, &str)| add(how, entry.as_bytes()));
    let files: [(&str, u32, &[u8]); 8] = [
        ("start", 0o100_755, include_bytes!(concat!(env!("OUT_DIR"), "/start"))),
        ("preload.so", 0o100_755, include_bytes!(concat!(env!("OUT_DIR"), "/preload"))),
        ("pin.cjs", 0o100_644, SCRIPT.as_bytes()),
        ("bash.sh", 0o100_644, include_bytes!("../pin/bash.sh")),
        ("environment", 0o100_644, &entries),
        ("authority.pem", 0o100_644, uplink.map_or("", |uplink| uplink.authority).as_bytes()),
        ("clock", 0o100_666, &[0; 8]),
        ("drawn", 0o040_777, b""),
    ];
    let file = |(name, mode, content): (&str, u32, &[u8])| File {
        path: format!("{OWN_FOLDER}/pin/{name}").into(),
        mode: Mode(mode),
        content: content.into(),
    };
    crate::tree::completed(files.map(file))
}

/// What the starter said, ahead of the call's own output.
#[derive(Debug, PartialEq)]
pub enum Start {
    /// The tier did not run it.
    Silent,
    /// With the errno.
    NoProgram(i32),
    /// It was given no program, and could connect to the proxy.
    HasProxy,
    /// With the standard output.
    Ran(Vec<u8>),
}

impl Start {
    /// What a sandbox prints before it starts the call is not the call's.
    pub fn of(stdout: &[u8]) -> Self {
        let Some(at) = stdout.windows(STARTED.len()).position(|part| part == STARTED) else { return Self::Silent };
        match &stdout[at + STARTED.len()..] {
            rest if let Some([errno]) = rest.strip_prefix(NOT_RUN) => Self::NoProgram(errno.wrapping_sub(b'0').into()),
            HAS_PROXY => Self::HasProxy,
            rest => Self::Ran(rest.into()),
        }
    }
}
