//! Interpreters that production has, and for which the arena has only a stand-in. Their failure says nothing of the tier.

use std::path::{Path, PathBuf};

use sandrill_arena::{View, World};
use sandrill_formats::paths::moved;

use super::Tier;

/// A place in the sandbox, with the arena's path that it shows. A new file system or a link shows none.
pub(super) type Shown = (PathBuf, Option<PathBuf>);

/// Whether the arena has a real file or folder of the host's at this path.
fn is_real(world: &World, path: &Path) -> bool {
    let mut on_host = world.views.iter().filter_map(|view| match view {
        View::Layer { source, target } | View::Copy { source, target } | View::Bind { source, target } => {
            moved(path, target, source)
        }
        View::Link { target, .. } => moved(path, target, target),
    });
    on_host.any(|path| path.symlink_metadata().is_ok())
}

/// What this host's interpreter at `path` loads before it runs a script.
fn libraries(path: &Path) -> Vec<PathBuf> {
    let own = path.canonicalize().ok().and_then(|real| Some(Path::new("/usr/lib").join(real.file_name()?)));
    let usual = ["/lib64".into(), format!("/lib/{}-linux-gnu", std::env::consts::ARCH).into()];
    own.into_iter().chain(usual).filter(|path: &PathBuf| path.exists()).collect()
}

/// No payload that needs such an interpreter is run. Later `mounts` cover earlier ones.
pub(super) fn mark_unavailable(tier: &mut Tier, mounts: &[Shown]) {
    if tier.root != sandrill_arena::Root::Host {
        return;
    }
    // An interpreter that the tier does not declare is production's to lack, unless its whole source is made up.
    let lacks = |path: &Path, is_declared: bool| {
        let Some((target, Some(source))) = mounts.iter().rfind(|(target, _)| path.starts_with(target)) else {
            return false;
        };
        moved(path, target, source).is_some_and(|place| !is_real(&tier.world, &place))
            && (is_declared || !is_real(&tier.world, source))
    };
    let mut found = Vec::new();
    for name in ["sh", "python3", "node"].into_iter().filter(|name| !tier.absent.contains(*name)) {
        let declared = tier.runtimes.get(name);
        let Some(path) = declared.cloned().or_else(|| sandrill_arena::Root::Host.program(name)) else { continue };
        let missing = match lacks(&path, declared.is_some()) {
            true => Some(path),
            false if sandrill_arena::is_system(&path) => libraries(&path).into_iter().find(|path| lacks(path, false)),
            false => None,
        };
        found.extend(missing.map(|path| (name, path)));
    }
    for (name, path) in found {
        let why = format!(
            "the arena does not have production's {}; drill on a machine that has it, and give its folder to --expose",
            path.display()
        );
        tier.absent.insert(name.into());
        tier.runtimes.remove(name);
        tier.record.notes.push(format!("Not tested: payloads that need `{name}`, since {why}."));
        tier.caveats.stand_in(name, why);
    }
}
