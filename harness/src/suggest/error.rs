//! Why no policy could be suggested.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a candidate policy could not be written: {0}")]
    Write(std::io::Error),
    /// A tier cannot be built with a candidate policy.
    #[error("{}", .0.one_line())]
    Policy(sandrill_config::Diagnostic),
    #[error(transparent)]
    Tier(#[from] sandrill_api::Unavailable),
    #[error("the jail did not start: {0}")]
    Start(String),
    #[error("{name} cannot be measured: {cause}")]
    Unmeasurable { name: String, cause: String },
    #[error("no call, path or limit that was tried makes {name} pass: {cause}")]
    NeverPasses { name: String, cause: String },
    #[error("the time limit came before {0} passed")]
    OutOfTime(String),
    #[error("{0} does not pass steadily")]
    Unsteady(String),
    #[error("{name} passed in the search, and fails when it is run again: {cause}")]
    FailsAgain { name: String, cause: String },
}

impl Error {
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::NeverPasses { .. } => Some("hosts, variables, and what a policy hides or protects are never changed"),
            Self::OutOfTime(_) => Some("raise --time-limit"),
            Self::Unsteady(_) => Some("leave it out"),
            Self::FailsAgain { .. } => Some("leave it out, or try again"),
            _ => None,
        }
    }
}
