//! From the file, its template's values and its caller's flags to one configuration and one filter.

use std::path::Path;

use sandrill_config::{Problem, diagnostic, read_text, unknown};
use sandrill_formats::nsjail::config::{CAPABILITIES, Config};
use sandrill_formats::nsjail::kafel;
use sandrill_sys::seccomp::bpf::Instruction;

use super::{Engine, Setup};
use crate::Fault;

const PRESET: &str = include_str!("../../presets/nsjail.cfg");

impl Setup<'_> {
    pub(super) fn load(&mut self, engine: Engine, folder: &Path) -> Result<Option<Vec<Instruction>>, Fault> {
        let spec = self.spec;
        let path = spec.nsjail.as_ref().map(|file| folder.join(file));
        let (name, text) = match &path {
            Some(path) => (path.display().to_string(), read_text(path)?),
            None => ("sandrill's nsjail.cfg".into(), PRESET.into()),
        };
        if path.is_none() && spec.chosen_by.is_none() && spec.flags.is_none() {
            self.tier.record.chosen_by = "sandrill's authors (nsjail's defaults show no files)".into();
        }
        self.tier.record.configuration = format!("nsjail file {name}");
        if engine == Engine::Jail {
            self.tier.note("sandrill's own jail carries the file out, not nsjail. `--tier nsjail` drills that.".into());
        }
        self.config = Config::read(&name, &text, &spec.set)?;
        let mut used = Vec::new();
        for key in spec.set.keys() {
            let is_prefix =
                self.config.mount.iter().any(|mount| [&mount.prefix_src_env, &mount.prefix_dst_env].contains(&key));
            if self.config.unused_values().contains(key) && !is_prefix {
                self.tier.note(format!("The file has no placeholder `{key}`, so its value is not used."));
            } else {
                used.push(key.as_str());
            }
        }
        if !used.is_empty() {
            // Only the names: a template's values can be secrets, and a record gets shared.
            self.assumed(format_args!("production has the tier's values for `{}`", used.join("`, `")));
        }
        if let Some(words) = &spec.flags {
            let flags: Vec<String> = words.0.iter().map(|word| word.to_string_lossy().into()).collect();
            self.config.apply_flags(&flags).map_err(|message| Fault::At("flags", message))?;
            let shown: Vec<&str> = flags.iter().map(|flag| without_value(flag)).collect();
            self.assumed(format_args!("its caller adds {}", shlex::try_join(shown).unwrap_or_default()));
        }
        if let Some(cap) = self.config.cap.iter().find(|cap| !CAPABILITIES.contains(&cap.as_str())) {
            return Err(Problem::at(
                &name,
                &text,
                self.config.line_of("cap"),
                unknown("capability", cap, CAPABILITIES),
            )
            .into());
        }
        Ok(self.compile(&name, &text, &spec.settings_folder(folder, spec.nsjail.as_deref()))?)
    }

    /// A policy file is written into the configuration, since the arena does not have it.
    fn compile(&mut self, name: &str, text: &str, beside: &Path) -> Result<Option<Vec<Instruction>>, Problem> {
        let read = |file: &str| read_policy(beside, file);
        let include = |file: &str| read(file).map_err(|problem| problem.message.about(problem.file));
        let config = &mut self.config;
        match (std::mem::take(&mut config.seccomp_policy_file), config.seccomp_string.is_empty()) {
            (file, true) if file.is_empty() => Ok(None),
            (file, true) => {
                let (shown, policy) = read(&file)?;
                let filter = kafel::compile(&shown, &policy, &include)?;
                config.seccomp_string = vec![policy];
                Ok(Some(filter))
            }
            (file, false) if file.is_empty() => {
                kafel::compile(name, &config.seccomp_text(), &include).map(Some).map_err(|problem| {
                    let line = problem
                        .line
                        .as_ref()
                        .filter(|_| problem.file == name)
                        .and_then(|line| config.seccomp_line(line.0));
                    if line.is_some() { Problem::at(name, text, line, problem.message) } else { problem }
                })
            }
            _ => {
                let message = diagnostic!(
                    "nsjail refuses `seccomp_policy_file` together with `seccomp_string`",
                    "keep one of them"
                );
                Err(Problem::at(name, text, config.line_of("seccomp_policy_file"), message))
            }
        }
    }
}

/// `--env NAME=value` may carry a secret too.
fn without_value(flag: &str) -> &str {
    let start = if flag.starts_with("--") { flag.find('=').map_or(flag.len(), |at| at + 1) } else { 0 };
    flag[start..].find('=').map_or(flag, |at| &flag[..=start + at])
}

/// The name and text of a seccomp policy's file, which is looked for beside the configuration first.
pub(super) fn read_policy(beside: &Path, file: &str) -> Result<(String, String), Problem> {
    let path = Some(beside.join(file)).filter(|path| path.exists()).unwrap_or_else(|| file.into());
    read_text(&path).map(|text| (path.display().to_string(), text))
}
