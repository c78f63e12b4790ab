//! The one place that turns outcomes and errors into messages and exit codes.

use std::process::ExitCode;

use sandrill_config::{Diagnostic, Problem};
use sandrill_reports::detections::DetectionsError;
use sandrill_reports::{MergeError, ReportError, Standing, StoreError};
use sandrill_serve::events;
#[cfg(feature = "serve")]
use sandrill_serve::toolbox::{
    self,
    audit::LogError,
    error::ErrorKind,
    socket::{ActivationError, BindError},
};

use super::tell;
use crate::suggest;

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

pub enum Failure {
    Usage(Diagnostic),
    Files(Vec<Problem>),
    Unmeasured(Diagnostic),
    /// Only from `run`.
    NoSandbox(Diagnostic),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Files(vec![problem])
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Usage(Diagnostic::of(error))
    }
}

/// Lets `?` turn an error that has a `hint` method into the named kind of failure.
macro_rules! failure {
    ($error:ty => $kind:ident) => {
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::$kind(Diagnostic::new(&error, error.hint().unwrap_or_default()))
            }
        }
    };
}

failure!(DetectionsError => Usage);
failure!(MergeError => Usage);
failure!(ReportError => Usage);
failure!(events::OpenError => Usage);
failure!(suggest::Error => Unmeasured);
#[cfg(feature = "serve")]
failure!(BindError => Usage);
#[cfg(feature = "serve")]
failure!(ActivationError => Usage);
#[cfg(feature = "serve")]
failure!(LogError => Usage);

#[cfg(feature = "serve")]
impl From<toolbox::Error> for Failure {
    fn from(error: toolbox::Error) -> Self {
        match toolbox::error::kind_of(&error) {
            ErrorKind::File(problem) => problem.clone().into(),
            ErrorKind::Lost(_) | ErrorKind::Audit(LogError::Sync(_)) => Self::Unmeasured(Diagnostic::of(error)),
            _ => Self::Usage(Diagnostic::of(error)),
        }
    }
}

impl Failure {
    pub fn one_line(&self) -> String {
        match self {
            Self::Usage(message) | Self::Unmeasured(message) | Self::NoSandbox(message) => message.one_line(),
            Self::Files(problems) => {
                Vec::from_iter(problems.iter().map(|problem| problem.message.one_line())).join("; ")
            }
        }
    }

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
        let Diagnostic { what, hint } = message;
        tell(&format!("error: {what}"));
        if !hint.is_empty() {
            tell(&format!("  hint: {hint}"));
        }
        status
    }
}
