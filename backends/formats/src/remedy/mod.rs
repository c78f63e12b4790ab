//! Remedies: the change to a tier's own settings that makes a finding go.
//!
//! `causes` turns a judgement into what the sandbox `need`s. A module for each format then writes that in the format's
//! own words, and makes the change in a copy of the text. `mounts` and `filter` hold what the formats share.

mod bubblewrap;
mod causes;
mod claude;
mod codex;
mod compose;
mod docker;
mod draft;
mod filter;
mod flags;
mod mounts;
mod need;
mod nsjail;
mod pod;
mod policy;
mod sources;
mod srt;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use causes::needs;
pub use draft::Remedy;
pub use filter::PROFILE;
pub use mounts::MountTable;
use mounts::Mounts;
pub use need::Need;
use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::placeholders::TRUSTED;
pub use sources::Sources;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    DockerFlags,
    Compose,
    Pod,
    Bubblewrap,
    Nsjail,
    Policy,
    Srt,
    Codex,
    Claude,
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::DockerFlags => "`docker run`",
            Self::Compose => "Compose",
            Self::Pod => "A Pod",
            Self::Bubblewrap => "bubblewrap",
            Self::Nsjail => "nsjail",
            Self::Policy => "A policy",
            Self::Srt => "srt",
            Self::Codex => "Codex",
            Self::Claude => "Claude Code",
        }
    }

    /// Whether its sandbox meets this need whatever the settings, so that a workload has failed for another reason.
    pub fn always_meets(self, need: &Need) -> bool {
        matches!((self, need), (Self::Srt | Self::Codex | Self::Claude, Need::OwnDevices))
    }

    /// Whether its text is a command line, and not a file.
    pub fn is_a_line(self) -> bool {
        matches!(self, Self::DockerFlags | Self::Bubblewrap)
    }
}

/// One format's side of a remedy.
trait Editor {
    /// Takes the steps for a need, besides those on mounts. It is false if the format has no setting for it.
    fn mend(&self, remedy: &mut Remedy, need: &Need) -> bool;

    fn mounts(&self) -> Option<&dyn Mounts> {
        None
    }

    /// The settings that bear on isolation, one to a line, with no variable's value.
    fn lines(&self, text: &str) -> Vec<String>;
}

/// A tier's settings, as the user wrote them.
#[derive(Clone)]
pub struct Settings {
    pub format: Format,
    pub text: String,
    pub sources: Sources,
}

impl Settings {
    /// The first of these formats that the text is in, if it is in one.
    pub fn recognise(formats: &[Format], text: String, sources: Sources) -> Option<Self> {
        let settings = |format: &Format| Self { format: *format, text: text.clone(), sources: sources.clone() };
        formats.iter().map(settings).find(|settings| settings.editor().is_some())
    }

    fn editor(&self) -> Option<Box<dyn Editor + '_>> {
        let (text, sources) = (&*self.text, &self.sources);
        Some(match self.format {
            Format::DockerFlags => Box::new(flags::Flags(sources)),
            Format::Compose => Box::new(compose::Compose::find(text, sources)?),
            Format::Pod => Box::new(pod::Pod::find(text, sources)?),
            Format::Bubblewrap => Box::new(bubblewrap::Bubblewrap::find(text, sources)?),
            Format::Nsjail => Box::new(nsjail::Nsjail(sources)),
            Format::Policy => Box::new(policy::PolicyFile(sources)),
            Format::Srt => Box::new(srt::Srt { sources, root: &["0"] }),
            Format::Claude => Box::new(claude::Claude(sources)),
            Format::Codex => Box::new(codex::Codex(sources)),
        })
    }

    pub fn remedy(&self, need: &Need) -> Remedy {
        let mut remedy = Remedy { text: self.text.clone(), ..Remedy::default() };
        let Some(editor) = self.editor() else { return remedy };
        editor.mounts().into_iter().for_each(|mounts| mounts::mend(mounts, &mut remedy, need, &self.sources));
        let has_setting = editor.mend(&mut remedy, need);
        for ((name, _), mounts) in remedy.files.clone().iter().zip(editor.mounts()) {
            mounts::protect_own_file(
                mounts,
                &mut remedy,
                &self.sources.folder.join(self.sources.new_file(name)),
                &self.sources,
            );
        }
        if remedy.text != self.text && !self.can_be_read(&remedy.text) && self.can_be_read(&self.text) {
            (remedy.is_manual, remedy.text) = (true, self.text.clone());
        }
        if remedy.steps.is_empty() && has_setting {
            remedy.remark = "No further change to these settings is known to do that.".into();
        } else if remedy.steps.is_empty() {
            let elsewhere = if remedy.remark.is_empty() { need.elsewhere() } else { &remedy.remark };
            remedy.remark = format!("{} has no setting for that. {elsewhere}", self.format.name()).trim_end().into();
        }
        remedy
    }

    /// A container's settings are edited by their layout, and an odd one can mislead the editor. Their reader has the last word.
    fn can_be_read(&self, text: &str) -> bool {
        let context = &mut crate::container::Context::default();
        match self.format {
            Format::DockerFlags => crate::container::read_flags(text, context).is_ok(),
            Format::Compose | Format::Pod => {
                crate::container::read_file("", text, self.sources.service.as_deref(), context).is_ok()
            }
            _ => true,
        }
    }

    pub fn mounts(&self) -> MountTable {
        let unchanged = Remedy { text: self.text.clone(), ..Remedy::default() };
        MountTable(self.editor().and_then(|editor| Some(editor.mounts()?.binds(&unchanged))).unwrap_or_default())
    }

    /// The paths of the project that the settings protect, and that must exist for the sandbox to start.
    pub fn placeholders(&self) -> Vec<PathBuf> {
        if self.format == Format::Codex {
            return codex::protected_paths(&self.text);
        }
        let needed = self.mounts().0;
        let needed =
            needed.iter().filter(|bind| !bind.is_optional).filter_map(|bind| bind.place.strip_prefix(WORKSPACE).ok());
        let own = self.sources.file.as_ref().and_then(|file| self.sources.in_project(file));
        let is_ours = |path: &Path| {
            path.ends_with(filter::PROFILE) || path.ends_with(filter::COMPILED) || Some(path) == own.as_deref()
        };
        needed.filter(|path| TRUSTED.contains_key(*path) || is_ours(path)).map(PathBuf::from).collect()
    }

    /// What a record may hold of the settings.
    pub fn lines(&self) -> Vec<String> {
        let hide = |line: String| crate::secrets::without_secrets(&[line], false, |_| "…".into()).concat();
        self.editor().map_or(Vec::new(), |editor| editor.lines(&self.text).into_iter().map(hide).collect())
    }

    /// The text of a command line, with each option on a line of its own.
    pub fn in_lines(&self) -> String {
        let starts =
            if self.format == Format::Bubblewrap { bubblewrap::starts(&self.text) } else { flags::starts(&self.text) };
        let word = |(at, word): (usize, crate::edit::words::Word)| {
            [
                if at == 0 {
                    ""
                } else if starts.contains(&at) {
                    " \\\n  "
                } else {
                    " "
                },
                &self.text[word.range],
            ]
            .concat()
        };
        crate::edit::words::split(&self.text).into_iter().enumerate().map(word).collect()
    }
}
