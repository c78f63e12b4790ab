//! Remedies in the settings of OpenAI's Codex.

use std::path::{Path, PathBuf};

use sandrill_api::Limit;
use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::placeholders::TRUSTED;
use toml_edit::{Document, DocumentMut, Item, Table, TableLike, Value};

use super::Editor;
use super::draft::Remedy;
use super::need::Need;
use super::sources::Sources;
use super::srt::area;
use crate::edit::{line_at, yaml};

const WRITABLE: &str = "sandbox_workspace_write";
/// The name of the permission profile that takes the place of a mode.
const PROFILE: &str = "hardened";
/// A profile's name for /tmp.
const SLASH_TMP: &str = ":slash_tmp";

pub(super) struct Codex<'a>(pub &'a Sources);

/// The value at a path, and its line.
fn get(remedy: &Remedy, path: &[&str]) -> Option<(Value, usize)> {
    let document = Document::parse(&*remedy.text).ok()?;
    let item = path.iter().try_fold(document.as_item(), |above, key| above.get(key))?;
    Some((item.as_value()?.clone(), line_at(&remedy.text, item.span()?.start)))
}

fn text_at(remedy: &Remedy, path: &[&str]) -> Option<String> {
    get(remedy, path)?.0.as_str().map(String::from)
}

/// Gives a key a new value, which keeps the old one's comment.
fn set(remedy: &mut Remedy, path: &[&str], new: impl Into<Value>) {
    let (mut new, old): (Value, _) = (new.into(), get(remedy, path));
    let said = |value: &Value| {
        let keys = Vec::from_iter(path.iter().map(|key| toml_edit::Key::new(*key).to_string())).join(".");
        let value = value.as_array().map_or(value.clone(), |items| items.iter().filter_map(Value::as_str).collect());
        format!("{keys} = {}", value.as_str().map(Value::from).or(value.as_bool().map(Value::from)).unwrap_or(value))
    };
    let step = format!("set `{}`", said(&new));
    if old.as_ref().is_some_and(|(old, _)| said(old) == said(&new)) {
        return;
    }
    remedy.points_at(old.as_ref().map(|(_, line)| *line), old.as_ref().map(|(old, _)| said(old)));
    let Ok(mut document) = remedy.text.parse::<DocumentMut>() else { return remedy.advise(step) };
    let mut item = document.as_item_mut();
    for key in path {
        if item.is_none() {
            let mut table = Table::new();
            table.set_implicit(true);
            *item = table.into();
        }
        let Some(below) = item.get_mut(key) else { return remedy.advise(step) };
        item = below;
    }
    item.as_value().into_iter().for_each(|old| *new.decor_mut() = old.decor().clone());
    *item = Item::Value(new);
    remedy.text = document.to_string();
    remedy.steps.push(step);
}

fn turn_off(remedy: &mut Remedy, path: &[&str]) {
    if get(remedy, path).is_some_and(|(value, _)| value.as_bool() == Some(true)) {
        set(remedy, path, false);
    }
}

/// The profile that the settings choose, if it is one that they define.
fn own_profile(remedy: &Remedy) -> Option<String> {
    text_at(remedy, &["default_permissions"]).filter(|name| !name.starts_with(':'))
}

/// The project's trusted paths that the chosen profile makes read-only. Codex mounts each, so it needs them to exist.
pub(super) fn protected_paths(text: &str) -> Vec<PathBuf> {
    let settings = Remedy { text: text.into(), ..Remedy::default() };
    let Some(name) = own_profile(&settings) else { return Vec::new() };
    let access = |path: &Path| {
        text_at(&settings, &["permissions", &name, "filesystem", ":workspace_roots", &path.to_string_lossy()])
    };
    TRUSTED.keys().filter(|path| access(path).as_deref() == Some("read")).cloned().collect()
}

/// Takes a key or a table out, and gives the comments that went with it.
fn remove(table: &mut dyn TableLike, name: &str) -> String {
    let before = table.key(name).and_then(|key| key.leaf_decor().prefix()?.as_str()).unwrap_or_default().to_owned();
    let mut item = table.remove(name).unwrap_or_default();
    let decor = item.as_table().map(Table::decor).or(item.as_value().map(Value::decor));
    let own = decor.into_iter().flat_map(|it| [it.prefix(), it.suffix()]).flatten().filter_map(|text| text.as_str());
    let lines = own.chain([&*before]).flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty());
    let mut comments = String::from_iter(lines.map(|line| format!("{line}\n")));
    if let Some(inner) = item.as_table_like_mut() {
        let names = Vec::from_iter(inner.iter().map(|(name, _)| name.to_owned()));
        comments.extend(names.iter().map(|name| remove(inner, name)));
    }
    comments
}

/// Says in a profile what the mode and its table say, since only a profile can have rules for paths.
fn switch_to_a_profile(remedy: &mut Remedy) {
    const STEP: &str = "use a profile under `permissions` in place of a mode, since only a profile has rules for paths";
    let mut is_read_only = false;
    for key in ["sandbox_mode", "default_permissions"] {
        if let Some((Value::String(mode), line)) = get(remedy, &[key]) {
            is_read_only |= mode.value().ends_with("read-only");
            remedy.points_at(Some(line), Some(format!("{key} = {:?}", mode.value())));
        }
    }
    let document = remedy.text.parse::<DocumentMut>().ok();
    let Some(mut document) = document.filter(|it| it.get("permissions").and_then(|all| all.get(PROFILE)).is_none())
    else {
        return remedy.advise(STEP);
    };
    let old = document.get(WRITABLE).filter(|_| !is_read_only).cloned().unwrap_or_default();
    let comments = ["sandbox_mode", WRITABLE].map(|name| remove(document.as_table_mut(), name)).concat();
    remedy.text = comments + &document.to_string();
    remedy.as_one_step(STEP, |remedy| {
        let is_on = |key: &str| old.get(key).and_then(Item::as_bool) == Some(true);
        set(remedy, &["default_permissions"], PROFILE);
        set(remedy, &["permissions", PROFILE, "extends"], if is_read_only { ":read-only" } else { ":workspace" });
        if is_on("network_access") {
            set(remedy, &["permissions", PROFILE, "network", "enabled"], true);
        }
        let roots = old.get("writable_roots").and_then(Item::as_array).into_iter().flatten().filter_map(Value::as_str);
        let closed = [("exclude_slash_tmp", SLASH_TMP), ("exclude_tmpdir_env_var", ":tmpdir")];
        let closed = closed.into_iter().filter(|(key, _)| is_on(key)).map(|(_, path)| (path, "read"));
        for (path, access) in roots.map(|root| (root, "write")).chain(closed) {
            set(remedy, &["permissions", PROFILE, "filesystem", path], access);
        }
    });
}

impl Codex<'_> {
    fn stop_writes(&self, remedy: &mut Remedy, path: &Path, profile: Option<&str>) {
        let covers = |written: &str| {
            Some(self.0.place(written)).is_some_and(|place| path.starts_with(&place) && !place.starts_with(WORKSPACE))
        };
        if let Some(name) = profile {
            let document = remedy.text.parse::<DocumentMut>().unwrap_or_default();
            let rules =
                ["permissions", name, "filesystem"].iter().try_fold(document.as_item(), |above, key| above.get(key));
            for (key, _) in rules
                .and_then(Item::as_table_like)
                .iter()
                .flat_map(|it| it.iter())
                .filter(|(key, access)| access.as_str() == Some("write") && covers(key))
            {
                set(remedy, &["permissions", name, "filesystem", key], "read");
            }
        } else if let Some((Value::Array(roots), _)) = get(remedy, &[WRITABLE, "writable_roots"]) {
            let kept: Value = roots.iter().filter_map(Value::as_str).filter(|root| !covers(root)).collect();
            set(remedy, &[WRITABLE, "writable_roots"], kept);
        }
        match profile {
            _ if !path.starts_with("/tmp") => {}
            Some(name) => set(remedy, &["permissions", name, "filesystem", SLASH_TMP], "read"),
            None => set(remedy, &[WRITABLE, "exclude_slash_tmp"], true),
        }
    }
}

impl Editor for Codex<'_> {
    fn mend(&self, remedy: &mut Remedy, need: &Need) -> bool {
        // With no sandbox at all, nothing else can help.
        for (key, open, closed) in [
            ("sandbox_mode", "danger-full-access", "workspace-write"),
            ("default_permissions", ":danger-full-access", ":workspace"),
        ] {
            if text_at(remedy, &[key]).as_deref() == Some(open)
                && !need.mends_work()
                && !matches!(need, Need::DropVariable(_))
            {
                set(remedy, &[key], closed);
                return true;
            }
        }
        if own_profile(remedy).is_none()
            && matches!(need, Need::Hide(_) | Need::HideInProject(_) | Need::ProtectProject)
        {
            switch_to_a_profile(remedy);
        }
        match (need, own_profile(remedy).as_deref()) {
            (Need::ReadOnly(path), profile) => self.stop_writes(remedy, path, profile),
            (Need::Hide(path), Some(name)) => {
                set(remedy, &["permissions", name, "filesystem", &area(path).replace('~', "~/")], "deny")
            }
            (Need::HideInProject(path), Some(name)) => {
                set(remedy, &["permissions", name, "filesystem", ":workspace_roots", &path.to_string_lossy()], "deny")
            }
            (Need::ProtectProject, Some(name)) => {
                remedy.as_one_step("make .envrc, .vscode and their like `read` under `:workspace_roots`", |remedy| {
                    for path in TRUSTED.keys().filter(|path| !path.starts_with(".git")) {
                        set(
                            remedy,
                            &["permissions", name, "filesystem", ":workspace_roots", &path.to_string_lossy()],
                            "read",
                        );
                    }
                })
            }
            (Need::Hide(_) | Need::HideInProject(_) | Need::ProtectProject, None) => {}
            (Need::Network | Need::Limit(Limit::NetworkBytes), None) => turn_off(remedy, &[WRITABLE, "network_access"]),
            (Need::Network, Some(name))
                if get(remedy, &["permissions", name, "network", "domains"]).is_none()
                    && !remedy.text.contains("network.domains") =>
            {
                turn_off(remedy, &["permissions", name, "network", "enabled"])
            }
            (Need::Network, Some(_)) => {
                remedy.advise("narrow the profile's `network.domains` to the hosts that calls need")
            }
            (Need::DropVariable(_), _) => set(remedy, &["shell_environment_policy", "inherit"], "core"),
            (Need::Temp, None) => turn_off(remedy, &[WRITABLE, "exclude_slash_tmp"]),
            _ => return false,
        }
        true
    }

    fn lines(&self, text: &str) -> Vec<String> {
        crate::agent::codex::parse_with_approvals(Path::new(""), text)
            .map_or(Vec::new(), |settings| yaml::flatten("", &settings.kept))
    }
}
