//! Limits as they are written in a file.

use std::fmt;
use std::str::FromStr;

use sandrill_api::{Limit, Limits};
use sandrill_config::{Bytes, Diagnostic, Span, diagnostic};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsFile {
    /// Memory of all processes together, with files in a tmpfs.
    memory: Option<Size>,
    /// Processes and threads at one time.
    pids: Option<Count>,
    /// CPU time of each process.
    cpu_time: Option<Time>,
    wall_time: Option<Time>,
    /// The size of any one file that a call writes.
    file_size: Option<Size>,
    /// Standard output and standard error together.
    output: Option<Size>,
    /// Bytes sent and received.
    network_bytes: Option<Size>,
    /// All that one temporary folder holds. The default is the memory limit.
    temp_space: Option<Size>,
    /// The files and folders in one temporary folder. The default is one for each 4 KiB of its space.
    temp_files: Option<Count>,
}

impl LimitsFile {
    /// The limits that it names, with `None` for `unlimited`.
    pub fn given(&self) -> impl Iterator<Item = (Limit, Option<u64>)> {
        let given = [
            (Limit::Memory, self.memory.map(|size| size.0)),
            (Limit::Pids, self.pids.map(|count| count.0)),
            (Limit::CpuTime, self.cpu_time.map(|time| time.0)),
            (Limit::WallTime, self.wall_time.map(|time| time.0)),
            (Limit::FileSize, self.file_size.map(|size| size.0)),
            (Limit::Output, self.output.map(|size| size.0)),
            (Limit::NetworkBytes, self.network_bytes.map(|size| size.0)),
            (Limit::TempSpace, self.temp_space.map(|size| size.0)),
            (Limit::TempFiles, self.temp_files.map(|count| count.0)),
        ];
        given.into_iter().filter_map(|(limit, amount)| Some((limit, amount?)))
    }

    pub fn apply(&self, limits: &mut Limits) {
        for (limit, amount) in self.given() {
            match amount {
                Some(amount) => limits.0.insert(limit, amount),
                None => limits.0.remove(&limit),
            };
        }
    }

    /// These, and for each that is not given the one in `base`.
    pub fn or(&self, base: &Self) -> Self {
        Self {
            memory: self.memory.or(base.memory),
            pids: self.pids.or(base.pids),
            cpu_time: self.cpu_time.or(base.cpu_time),
            wall_time: self.wall_time.or(base.wall_time),
            file_size: self.file_size.or(base.file_size),
            output: self.output.or(base.output),
            network_bytes: self.network_bytes.or(base.network_bytes),
            temp_space: self.temp_space.or(base.temp_space),
            temp_files: self.temp_files.or(base.temp_files),
        }
    }

    pub fn set(&mut self, limit: Limit, amount: u64) {
        let amount = Some(amount);
        match limit {
            Limit::Memory => self.memory = Some(Size(amount)),
            Limit::Pids => self.pids = Some(Count(amount)),
            Limit::CpuTime => self.cpu_time = Some(Time(amount)),
            Limit::WallTime => self.wall_time = Some(Time(amount)),
            Limit::FileSize => self.file_size = Some(Size(amount)),
            Limit::Output => self.output = Some(Size(amount)),
            Limit::NetworkBytes => self.network_bytes = Some(Size(amount)),
            Limit::TempSpace => self.temp_space = Some(Size(amount)),
            Limit::TempFiles => self.temp_files = Some(Count(amount)),
        }
    }

    pub fn to_limits(&self) -> Limits {
        let mut limits = Limits::default();
        self.apply(&mut limits);
        limits
    }
}

macro_rules! amount {
    ($type:ident, $description:literal, $most:expr, $parse:expr) => {
        #[derive(Clone, Copy, Debug, Deserialize)]
        #[serde(try_from = "String")]
        struct $type(Option<u64>);

        impl FromStr for $type {
            type Err = Diagnostic;

            fn from_str(text: &str) -> Result<Self, Diagnostic> {
                if ["unlimited", "none"].iter().any(|word| text.trim().eq_ignore_ascii_case(word)) {
                    return Ok(Self(None));
                }
                match $parse(text)? {
                    // Tools disagree on whether 0 means nothing or everything.
                    0 => Err(diagnostic!("a limit of 0 is ambiguous", "write `unlimited`, or an amount above 0")),
                    amount if amount > $most => {
                        Err(diagnostic!("`{text}` is too large for a limit", "write `unlimited`"))
                    }
                    amount => Ok(Self(Some(amount))),
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    Some(amount) => amount.fmt(f),
                    None => f.write_str("unlimited"),
                }
            }
        }

        sandrill_config::text_value!($type, $description);
    };
}

amount!(Size, "A size such as 512MiB, or `unlimited`.", 1 << 50, |text: &str| text.parse::<Bytes>().map(|size| size.0));
amount!(Time, "A duration such as 5s, or `unlimited`.", 1 << 40, |text: &str| {
    text.parse::<Span>().map(|span| span.0.as_millis() as u64)
});
amount!(Count, "A whole number, or `unlimited`.", 1 << 22, |text: &str| {
    let number = text.trim().trim_end_matches(".0").parse::<u64>();
    number.map_err(|_| diagnostic!("`{text}` is not a count", "write digits only, or `unlimited`"))
});
