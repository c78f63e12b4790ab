//! Seccomp profiles as Docker, Podman and OCI runtimes read them.
//!
//! `format` is the file. Resolving it does what a container engine does, and gives the `oci` form that a runtime takes.
//! `rules` applies libseccomp's rules of precedence to that for each `abi`, and `generate` makes the filter.

mod abi;
mod format;
mod generate;
mod oci;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use abi::Abi;
use format::{File, Kernel, Machine};
pub use oci::Oci;
use sandrill_config::{Diagnostic, Document, Problem, diagnostic, read_text};
use sandrill_sys::seccomp::bpf;
use sandrill_sys::seccomp::bpf::Instruction;

/// A profile in Docker's form, of which OCI's is a part.
pub struct Profile {
    document: Document,
    file: File,
}

impl Profile {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        Self::parse(&path.display().to_string(), read_text(path)?)
    }

    pub fn parse(name: &str, text: impl Into<String>) -> Result<Self, Problem> {
        let document = Document::parse(name, text)?;
        let file: File = document.read()?;
        file.check(&document)?;
        Ok(Self { document, file })
    }

    /// The value of `linux.seccomp` on this machine, for a container with this bounding set (`CAP_KILL` and the like).
    pub fn resolve(&self, capabilities: &[&str]) -> Oci {
        self.file.resolve(&Machine { abi: Abi::NATIVE, kernel: Kernel::running(), capabilities })
    }

    /// The filter that libseccomp would make of that. One whose meaning libseccomp leaves open is refused.
    pub fn compile(&self, capabilities: &[&str]) -> Result<Vec<Instruction>, Problem> {
        let profile = self.resolve(capabilities);
        let tables: Vec<_> = Abi::NATIVE.family(&profile).into_iter().map(|abi| rules::table(&profile, abi)).collect();
        if let Some(clash) = tables[0].clash() {
            let message = Diagnostic::new(
                format!(
                    "this rule and rule {} can both match one call of `{}`, and their actions differ",
                    clash.earlier + 1,
                    sandrill_api::syscall::name_of(clash.number.into())
                ),
                "libseccomp does not say which wins; change their `args` so that only one can match",
            );
            return Err(self.document.problem(&["syscalls", &clash.later.to_string()], message));
        }
        let filter = generate::filter(&tables, profile.default_answer());
        // Room is left for the pass that goes in front.
        if filter.len() > bpf::MAX_LENGTH - 32 {
            let message = diagnostic!("its filter is longer than the kernel allows", "use fewer rules with `args`");
            return Err(Problem::new(self.document.name(), message));
        }
        Ok(filter)
    }
}

impl Oci {
    /// The names that stand for no call of a supported architecture. Runtimes pass over them, misspelt ones too.
    pub fn unknown_names(&self) -> BTreeSet<&str> {
        let is_known = |name: &str| Abi::ALL.iter().any(|abi| !abi.routes(name).is_empty());
        self.syscalls.iter().flat_map(|rule| &rule.names).map(String::as_str).filter(|name| !is_known(name)).collect()
    }

    /// Whether it leaves any call to another program to decide.
    pub fn notifies(&self) -> bool {
        self.syscalls.iter().map(|rule| rule.action).chain([self.default_action]).any(|it| it == oci::Action::Notify)
    }
}
