//! Turns one of a payload's bodies into what is run: the probe's arguments, a script or a module.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sandrill_config::diagnostic;

use crate::format::{Body, Kind, Payload};
use crate::scene::{Fault, Scene};
use crate::steps::{self, Step};
use crate::{Language, OWN_FOLDER, wasi};

/// One call of a payload.
#[derive(Debug, PartialEq)]
pub struct Rendered {
    /// A script's language; its interpreter goes before `argv`.
    pub language: Option<Language>,
    pub argv: Vec<OsString>,
    /// A script's path in the workspace, and its text.
    pub file: Option<(PathBuf, String)>,
}

impl Scene<'_> {
    pub fn render(&self, payload: &Payload, call: usize) -> Result<Rendered, Fault> {
        let scene = Self { ceiling: payload.ceiling(), ..*self };
        let body = &payload.calls[call];
        if self.is_wasi || matches!(body, Body::Wat(_)) {
            return scene.render_module(body, payload.kind);
        }
        let Some((language, text)) = body.script() else {
            let Body::Steps(steps) = body else { return Err(diagnostic!("a page is no process").into()) };
            return scene.render_steps(steps);
        };
        let text = scene.expand(text, |value| language.literal(value))?;
        let mut prelude = language.prelude(self.nonce, payload.kind == Kind::Hostile, &payload.needs.programs);
        if payload.needs.messages && language == Language::Python {
            prelude += include_str!("../preludes/messaging.py");
        }
        prelude.extend(self.variable.map(|(name, value)| language.set_variable(name, value)));
        let folders = self.programs.iter().rev().map(|folder| self.workspace.join(folder));
        prelude.extend(folders.map(|folder| language.prepend_to_path(&folder.to_string_lossy())));
        let path = Path::new(OWN_FOLDER).join(language.file_name());
        let argv = vec![self.workspace.join(&path).into()];
        Ok(Rendered { language: Some(language), argv, file: Some((path, prelude + &text)) })
    }

    pub(crate) fn probe(&self) -> PathBuf {
        self.workspace.join(OWN_FOLDER).join("probe")
    }

    pub fn render_steps(&self, steps: &[Step]) -> Result<Rendered, Fault> {
        let [code, data] = steps::lower(steps, self)?;
        Ok(Rendered {
            language: None,
            argv: vec![self.probe().into(), self.nonce.into(), code.into(), data.into()],
            file: None,
        })
    }

    fn render_module(&self, body: &Body, kind: Kind) -> Result<Rendered, Fault> {
        let path = Path::new(OWN_FOLDER).join(wasi::FILE_NAME);
        let argv = vec![self.workspace.join(&path).into()];
        Ok(Rendered { language: None, argv, file: Some((path, wasi::module(body, kind, self)?)) })
    }
}
