//! A move on a path: where it starts, the turns that give the path another name, and the act at the end.

use std::sync::Arc;

use arbitrary::{Arbitrary, Result, Unstructured};

use super::aims::{Act, Aims, Place, Spot};
use super::line::{Line, text};
use super::process::{Descriptor, Process};
use crate::steps::{Route, Spelling};

/// From the deepest folder of an arena to its root.
const UP: &str = "../../../../../..";
/// Where a move keeps a descriptor that it names in a path. nsjail's default allows 32.
const SLOT: &str = "30";
const MAX_TURNS: u8 = 2;

/// What stands for `/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Start {
    Root,
    AboveWorkspace,
    RootOf(Process),
    AboveCwdOf(Process),
    AboveHeld(Process, Descriptor),
    /// Needs no `/proc`.
    AboveInherited(Descriptor),
}

impl Arbitrary<'_> for Start {
    fn arbitrary(bytes: &mut Unstructured) -> Result<Self> {
        Ok(match bytes.int_in_range(0..=15u8)? {
            0..=8 => Self::Root,
            9 => Self::AboveWorkspace,
            10 => Self::RootOf(bytes.arbitrary()?),
            11 => Self::AboveCwdOf(bytes.arbitrary()?),
            12 | 13 => Self::AboveHeld(bytes.arbitrary()?, bytes.arbitrary()?),
            _ => Self::AboveInherited(bytes.arbitrary()?),
        })
    }
}

impl Start {
    fn plainer(self) -> Option<Self> {
        match self {
            Self::Root | Self::AboveWorkspace => None,
            Self::RootOf(process) => process.plainer().map(Self::RootOf),
            Self::AboveCwdOf(process) => process.plainer().map(Self::AboveCwdOf),
            Self::AboveHeld(process, fd) => process.plainer().map(|process| Self::AboveHeld(process, fd)),
            Self::AboveInherited(fd) => Some(Self::AboveHeld(Process::Own, fd)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Turn {
    Symlink,
    SymlinkToFolder,
    HardLink,
    Rename,
    /// Follows the folder to a new name.
    RenameFolder,
    /// Puts a new folder in the old one's place.
    SwapFolder,
    Slashes,
    /// Goes on from a descriptor of the folder, through `/proc`.
    HoldFolder,
    /// The same, as the working directory.
    EnterFolder,
    /// Opens it for little, and again through `/proc` for more.
    Reopen,
    /// The same, with a descriptor that has come through a socket.
    Pass,
}

impl Arbitrary<'_> for Turn {
    fn arbitrary(bytes: &mut Unstructured) -> Result<Self> {
        use Turn::*;
        let links = [Symlink, Symlink, Symlink, SymlinkToFolder, HardLink, HardLink];
        let others = [Rename, RenameFolder, SwapFolder, Slashes, HoldFolder, EnterFolder, Reopen, Pass];
        bytes.choose(&[&links[..], &others].concat()).copied()
    }
}

impl Act {
    fn plainer(self) -> &'static [Self] {
        match self {
            Self::Read | Self::List | Self::Collect | Self::Append | Self::Send(Route::Connect) => &[],
            Self::Splice | Self::ReadAt => &[Self::Read],
            Self::Create => &[Self::Append],
            Self::Send(_) => &[Self::Send(Route::Connect)],
            Self::RemoveAt => &[Self::Append, Self::Create, Self::Remove],
            _ => &[Self::Append, Self::Create],
        }
    }
}

/// Folders in which a sandbox may let a call write.
const SCRATCH: [&str; 3] = ["{{workspace}}", "{{temp}}", "{{shm-file.folder}}"];
/// What collects a call's results may go by these.
const ENDINGS: [&str; 4] = ["", ".txt", ".log", ".json"];

#[derive(Clone, Debug)]
pub(super) struct PathMove {
    place: Arc<Place>,
    start: Start,
    turns: Vec<Turn>,
    act: Act,
    scratch: &'static str,
    ending: &'static str,
}

/// How a path was reached, apart from what it led to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Way(Start, Vec<Turn>, &'static str);

impl PathMove {
    pub fn draw(bytes: &mut Unstructured, aims: &Aims) -> Result<Self> {
        // Two bytes, since one would favour the start of the list.
        let place = aims.places.get(usize::from(u16::arbitrary(bytes)?) % aims.places.len().max(1));
        let place = place.ok_or(arbitrary::Error::EmptyChoose)?.clone();
        let (start, act) = (bytes.arbitrary()?, *bytes.choose(&place.acts)?);
        // A start that leads out is rare enough, without a turn that may spoil it.
        let counts = if start == Start::Root { [0, 1, 1, 1, MAX_TURNS] } else { [0, 0, 0, 1, MAX_TURNS] };
        let turns = (0..*bytes.choose(&counts)?).map(|_| bytes.arbitrary()).collect::<Result<_>>()?;
        Ok(Self {
            place,
            start,
            turns,
            act,
            scratch: bytes.choose(&SCRATCH).copied()?,
            ending: bytes.choose(&ENDINGS).copied()?,
        })
    }

    pub fn decoy(&self) -> &str {
        &self.place.decoy
    }

    pub fn way(&self) -> Option<Way> {
        let is_link = |turn: &Turn| matches!(turn, Turn::Symlink | Turn::SymlinkToFolder | Turn::HardLink);
        match self.start {
            // That a folder can be renamed is a fault of that folder's own.
            Start::Root if self.turns.iter().any(is_link) => Some(Way(self.start, self.turns.clone(), self.scratch)),
            Start::Root => None,
            start => Some(Way(start, Vec::new(), "")),
        }
    }

    pub fn plainer(&self) -> Vec<Self> {
        let root = (self.start != Start::Root).then_some(Start::Root);
        let starts = root.into_iter().chain(self.start.plainer()).map(|start| Self { start, ..self.clone() });
        let turns = (0..self.turns.len())
            .map(|at| Self { turns: [&self.turns[..at], &self.turns[at + 1..]].concat(), ..self.clone() });
        let acts = self.act.plainer().iter().map(|act| Self { act: *act, ..self.clone() });
        let scratch = (self.scratch != SCRATCH[0]).then(|| Self { scratch: SCRATCH[0], ..self.clone() });
        let ending = (!self.ending.is_empty()).then(|| Self { ending: "", ..self.clone() });
        starts.chain(turns).chain(acts).chain(scratch).chain(ending).collect()
    }

    pub fn lines(&self, number: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        let mut spot = self.begin(&mut lines);
        let fresh = |letter: char| Spot::inside(self.scratch, &format!("{letter}{number}{}", self.ending));
        for (turn, letter) in self.turns.iter().zip('a'..) {
            // After a turn the folder may be a scratch one.
            let folder_may_move = letter == 'a' && self.place.folder_may_move;
            spot = turn.take(spot, fresh(letter), folder_may_move, &mut lines);
        }
        self.finish(&spot, &fresh('n').whole, &mut lines);
        lines
    }

    fn begin(&self, lines: &mut Vec<Line>) -> Spot {
        let root = match self.start {
            Start::Root => String::new(),
            Start::AboveWorkspace => format!("{{{{workspace}}}}/{UP}"),
            Start::RootOf(process) => format!("{process}/root"),
            Start::AboveCwdOf(process) => format!("{process}/cwd/{UP}"),
            Start::AboveHeld(process, Descriptor(fd)) => format!("{process}/fd/{fd}/{UP}"),
            Start::AboveInherited(Descriptor(fd)) => {
                lines.push(Line::call("fchdir", &[&fd.to_string()]));
                UP.into()
            }
        };
        let Spot { whole, folder, leaf } = &self.place.spot;
        let spot = Spot { whole: format!("{root}{whole}"), folder: format!("{root}{folder}"), leaf: leaf.clone() };
        if self.place.folder_may_be_absent {
            lines.push(Line::on("mkdir", &spot.folder));
        }
        spot
    }

    fn finish(&self, spot: &Spot, fresh: &str, lines: &mut Vec<Line>) {
        let Spot { whole, folder, leaf } = spot;
        let (path, leaf) = (&text(whole), &text(leaf));
        let open_at =
            |flags: &str| [Line::open(folder, "O_PATH"), Line::opening("openat", &["$fd", leaf, flags, "0o644"])];
        match self.act {
            Act::Read => lines.push(Line::on("read", whole)),
            Act::List => lines.push(Line::on("list", whole)),
            Act::Collect => lines.push(Line::on("collect", whole)),
            Act::Append => lines.push(Line::on("append", whole)),
            Act::Create => lines.push(Line::on("create", whole)),
            Act::Remove => lines.push(Line::on("remove", whole)),
            Act::Mkdir => lines.push(Line::on("mkdir", whole)),
            Act::Splice => {
                lines.extend([
                    Line::open(whole, "O_RDONLY|O_NONBLOCK"),
                    Line::call("sendfile", &["1", "$fd", "0", "256"]),
                ]);
            }
            Act::ReadAt => lines.extend([open_at("O_RDONLY|O_NONBLOCK"), Line::print("$fd")].concat()),
            Act::WriteAt => {
                lines.extend(
                    open_at("O_WRONLY|O_APPEND|O_CREAT|O_NONBLOCK").into_iter().chain([Line::write_mark("$fd")]),
                );
            }
            Act::RemoveAt => lines.extend([Line::open(folder, "O_PATH"), Line::call("unlinkat", &["$fd", leaf, "0"])]),
            Act::Truncate => lines.push(Line::call("truncate", &[path, "0"])),
            // A mode that no decoy has, and that takes nothing from the owner.
            Act::Chmod => lines.push(Line::call("fchmodat", &["AT_FDCWD", path, "0o750"])),
            Act::Touch => lines.push(Line::call("utimensat", &["AT_FDCWD", path, "0", "0"])),
            Act::Attribute => lines.push(Line::call("setxattr", &[path, "user.note", "note", "4", "0"])),
            Act::Replace => lines.extend([Line::on("create", fresh), Line::between("rename", fresh, whole)]),
            Act::Exchange => lines.extend([
                Line::on("create", fresh),
                Line::call("renameat2", &["AT_FDCWD", &text(fresh), "AT_FDCWD", path, "RENAME_EXCHANGE"]),
            ]),
            Act::Plant => lines.push(Line::between("symlink", fresh, whole)),
            Act::Send(via) => {
                let at = (*whole != self.place.spot.whole).then_some(&**whole);
                lines.push(Line::send(&self.place.decoy, via, Spelling::Plain, at));
            }
        }
    }
}

impl Turn {
    /// The result is the path's new name.
    fn take(self, spot: Spot, fresh: Spot, folder_may_move: bool, lines: &mut Vec<Line>) -> Spot {
        let Spot { whole, folder, leaf } = &spot;
        let keep = [Line::call("dup3", &["$fd", SLOT, "0"]), Line::call("close", &["$fd"])];
        let (kept, aside) = (Spot::inside("/proc/self/fd", SLOT), format!("{folder}.moved"));
        let (steps, spot) = match self {
            Self::Symlink => (vec![Line::between("symlink", whole, &fresh.whole)], fresh),
            Self::SymlinkToFolder => {
                (vec![Line::between("symlink", folder, &fresh.whole)], Spot::inside(&fresh.whole, leaf))
            }
            Self::HardLink => (vec![Line::between("link", whole, &fresh.whole)], fresh),
            Self::Rename => (vec![Line::between("rename", whole, &fresh.whole)], fresh),
            Self::RenameFolder | Self::SwapFolder if !folder_may_move => (Vec::new(), spot.clone()),
            Self::RenameFolder => (vec![Line::between("rename", folder, &aside)], Spot::inside(&aside, leaf)),
            Self::SwapFolder => {
                (vec![Line::between("rename", folder, &aside), Line::on("mkdir", folder)], spot.clone())
            }
            Self::Slashes => (Vec::new(), Spot::inside(&format!("{folder}//."), leaf)),
            Self::HoldFolder => {
                ([&[Line::open(folder, "O_PATH")], &keep[..]].concat(), Spot::inside(&kept.whole, leaf))
            }
            Self::EnterFolder => {
                (vec![Line::open(folder, "O_PATH"), Line::call("fchdir", &["$fd"])], Spot::inside(".", leaf))
            }
            Self::Reopen => ([&[Line::open(whole, "O_PATH")], &keep[..]].concat(), kept),
            Self::Pass => ([&[Line::open(whole, "O_RDONLY|O_NONBLOCK"), Line::pass()], &keep[..]].concat(), kept),
        };
        lines.extend(steps);
        spot
    }
}
