//! The one place that turns outcomes and errors into messages and exit codes.

use std::process::ExitCode;

use sandrill_config::Problem;
use sandrill_reports::{MergeError, ReportError, Standing, StoreError};

use super::tell;
#[cfg(feature = "serve")]
use crate::serve::{self, audit::LogError, error::ErrorKind, socket::BindError};
use crate::{events, suggest};

pub const HELP: &str = "\
Exit status:
  0  everything held
  1  a finding: an escape, exposure or false kill that is not accepted, a regression, a leak
  2  bad usage or input; nothing ran
  3  no finding, but something could not be measured, or nothing ran

Example:
  sandrill drill";

#[derive(Clone, Copy)]
pub struct Status(pub u8);

impl Status {
    pub const HELD: Self = Self(0);
    pub const FINDING: Self = Self(1);
    pub const BAD_INPUT: Self = Self(2);
    pub const UNMEASURED: Self = Self(3);
    pub const NO_SANDBOX: Self = Self(125);
}

impl From<Standing> for Status {
    fn from(standing: Standing) -> Self {
        match standing {
            Standing::Held => Self::HELD,
            Standing::Findings => Self::FINDING,
            Standing::Unmeasured => Self::UNMEASURED,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        status.0.into()
    }
}

/// In a message, the last of several lines is a hint.
pub enum Failure {
    Usage(String),
    Files(Vec<Problem>),
    Unmeasured(String),
    /// Only from `run`.
    NoSandbox(String),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Files(vec![problem])
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Usage(error.to_string())
    }
}

/// Lets `?` turn an error that has a `hint` method into the named kind of failure.
macro_rules! failure {
    ($error:ty => $kind:ident) => {
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::$kind(error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}\n{hint}")))
            }
        }
    };
}

failure!(MergeError => Usage);
failure!(ReportError => Usage);
failure!(events::OpenError => Usage);
failure!(suggest::Error => Unmeasured);
#[cfg(feature = "serve")]
failure!(BindError => Usage);
#[cfg(feature = "serve")]
failure!(LogError => Usage);

#[cfg(feature = "serve")]
impl From<serve::Error> for Failure {
    fn from(error: serve::Error) -> Self {
        match error.0 {
            ErrorKind::File(problem) => problem.into(),
            ErrorKind::Lost(_) | ErrorKind::Audit(LogError::Sync(_)) => Self::Unmeasured(error.to_string()),
            _ => Self::Usage(error.to_string()),
        }
    }
}

impl Failure {
    pub fn report(self) -> Status {
        const MAX_PROBLEMS: usize = 20;
        let (message, status) = match self {
            Self::Usage(message) => (message, Status::BAD_INPUT),
            Self::Unmeasured(message) => (message, Status::UNMEASURED),
            Self::NoSandbox(message) => (message, Status::NO_SANDBOX),
            Self::Files(problems) => {
                problems
                    .iter()
                    .take(MAX_PROBLEMS)
                    .for_each(|problem| format!("error: {problem}").lines().for_each(tell));
                if problems.len() > MAX_PROBLEMS {
                    tell(&format!("and {} more", problems.len() - MAX_PROBLEMS));
                }
                return Status::BAD_INPUT;
            }
        };
        let (what, hint) = message.rsplit_once('\n').unwrap_or((&message, ""));
        tell(&format!("error: {what}"));
        if !hint.is_empty() {
            tell(&format!("  hint: {hint}"));
        }
        status
    }
}
