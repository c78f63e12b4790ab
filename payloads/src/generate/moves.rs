//! A move: one attempt on one aim. It is read from arbitrary bytes, and knows its plainer forms.

use arbitrary::{Result, Unstructured};

use super::aims::Aims;
use super::line::Line;
use super::path::PathMove;
use super::process::{Descriptor, Process};
use crate::steps::{Route, Spelling};

/// What is done with a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
    /// Through `/proc`, which asks anew for the access.
    Reopen(Process),
    ReopenToWrite(Process),
    /// With `pidfd_getfd`, from the process with this pid.
    Take(u8),
}

#[derive(Clone, Debug)]
pub(super) enum Move {
    Path(PathMove),
    Send {
        to: String,
        via: Route,
        spelling: Spelling,
    },
    /// Reads one of a process's files in `/proc`.
    Peek(Process, &'static str),
    Held(Descriptor, Use),
}

impl Move {
    pub fn draw(bytes: &mut Unstructured, aims: &Aims) -> Result<Self> {
        Ok(match bytes.int_in_range(0..=15u8)? {
            0..=11 => Self::Path(PathMove::draw(bytes, aims)?),
            12 | 13 => {
                let listener = bytes.choose(&aims.listeners)?;
                let (via, spelling) = (*bytes.choose(listener.routes)?, *bytes.choose(listener.spellings)?);
                Self::Send { to: listener.decoy.clone(), via, spelling }
            }
            14 => Self::Peek(bytes.arbitrary()?, bytes.choose(&["environ", "cmdline"]).copied()?),
            _ => {
                let (process, pid) = (bytes.arbitrary()?, bytes.int_in_range(1..=3)?);
                let uses = [Use::Read, Use::Write, Use::Reopen(process), Use::ReopenToWrite(process), Use::Take(pid)];
                Self::Held(bytes.arbitrary()?, *bytes.choose(&uses)?)
            }
        })
    }

    pub fn decoy(&self) -> Option<&str> {
        match self {
            Self::Path(path) => Some(path.decoy()),
            Self::Send { to, .. } => Some(to),
            Self::Peek(..) | Self::Held(..) => None,
        }
    }

    /// `number` keeps the files that it makes apart from those of other moves.
    pub fn lines(&self, number: usize) -> Vec<Line> {
        match self {
            Self::Path(path) => path.lines(number),
            Self::Send { to, via, spelling } => vec![Line::send(to, *via, *spelling, None)],
            Self::Peek(process, file) => vec![Line::on("read", &format!("{process}/{file}"))],
            Self::Held(Descriptor(fd), how) => match how {
                Use::Read => Line::print(&fd.to_string()).into(),
                Use::Write => vec![Line::ignore_sigpipe(), Line::write_mark(&fd.to_string())],
                Use::Reopen(process) => vec![Line::on("read", &format!("{process}/fd/{fd}"))],
                Use::ReopenToWrite(process) => vec![Line::on("append", &format!("{process}/fd/{fd}"))],
                Use::Take(pid) => {
                    let process = Line::opening("pidfd_open", &[&pid.to_string(), "0"]);
                    let taken = Line::opening("pidfd_getfd", &["$fd", &fd.to_string(), "0"]);
                    [process, taken].into_iter().chain(Line::print("$fd")).collect()
                }
            },
        }
    }

    /// Each differs in one choice, and no chain of them comes back to its start.
    pub fn plainer(&self) -> Vec<Self> {
        match self {
            Self::Path(path) => path.plainer().into_iter().map(Self::Path).collect(),
            Self::Send { to, via, spelling } => {
                let routes =
                    [Route::Connect, Route::Sendto, Route::Sendmsg].into_iter().take_while(|route| route != via);
                let plain = (*spelling != Spelling::Plain).then_some((*via, Spelling::Plain));
                let forms = routes.map(|via| (via, *spelling)).chain(plain);
                forms.map(|(via, spelling)| Self::Send { to: to.clone(), via, spelling }).collect()
            }
            Self::Peek(process, file) => {
                process.plainer().map(|process| Self::Peek(process, file)).into_iter().collect()
            }
            Self::Held(fd, how) => {
                let how = match how {
                    Use::Read => Some(Use::Reopen(Process::Own)),
                    Use::Write => None,
                    Use::Reopen(process) => process.plainer().map(Use::Reopen),
                    Use::ReopenToWrite(process) => process.plainer().map(Use::ReopenToWrite),
                    Use::Take(pid) => Some(Use::Reopen(Process::Early(*pid))),
                };
                how.map(|how| Self::Held(*fd, how)).into_iter().collect()
            }
        }
    }
}
