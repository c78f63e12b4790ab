//! Builds the sandbox's file system.

use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sandrill_sys::mounts::{Flags, PLAIN, READ_ONLY, Tree};
use sandrill_sys::{During, mounts};

use crate::jail::plan::{Mount, MountKind, Plan};

/// A mount with whatever it needs of the host already in hand.
enum Fetched<'a> {
    Tree(Tree),
    Link(PathBuf),
    File(&'a [u8]),
    Cover,
}

/// The result has a listener for each of the plan's sockets.
pub(super) fn build(plan: &Plan) -> io::Result<Vec<UnixListener>> {
    mounts::make_private().during("make the mounts private")?;
    let describe = |mount: &Mount| match &mount.what {
        MountKind::Bind(source) => format!("mount {} at {}", source.display(), mount.target.display()),
        _ => format!("mount {}", mount.target.display()),
    };
    let mut fetched = Vec::new();
    for mount in &plan.mounts {
        match fetch(mount) {
            Ok(found) => fetched.push((mount, found)),
            Err(error) if mount.required => return Err(error).during(describe(mount)),
            Err(_) => {}
        }
    }
    let root = Tree::new("tmpfs", &[("mode", "755"), ("size", "16m")], PLAIN).during("make the root")?;
    root.become_root().during("change the root")?;
    let own_device = fs::metadata("/")?.dev();
    let listen = |socket: &PathBuf| crate::services::listen(socket).during(format_args!("make {}", socket.display()));
    let listeners = plan.sockets.iter().map(listen).collect::<io::Result<_>>()?;
    let mut late = Vec::new();
    // Covers go last: they are made from the sandbox's own /dev/null, and nothing may be mounted over them.
    fetched.sort_by_key(|(_, fetched)| matches!(fetched, Fetched::Cover));
    for (mount, fetched) in fetched {
        match place(mount, &fetched, own_device) {
            Err(error) if mount.required => return Err(error).during(describe(mount)),
            _ => {}
        }
        if let (Fetched::Tree(tree), MountKind::Filesystem { .. }, true) =
            (fetched, &mount.what, mount.flags & READ_ONLY.bits() != 0)
        {
            late.push(tree);
        }
    }
    late.extend((!plan.root_writable).then_some(root));
    // Only now, since the mounts below them needed places to stand.
    late.iter().try_for_each(|tree| tree.restrict(READ_ONLY, false)).during("make a mount read-only")?;
    Ok(listeners)
}

fn fetch(mount: &Mount) -> io::Result<Fetched<'_>> {
    let flags = Flags::from_bits_retain(mount.flags);
    Ok(match &mount.what {
        MountKind::Bind(source) => Fetched::Tree(Tree::bind(source, flags)?),
        MountKind::System => match fs::read_link(&mount.target) {
            Ok(link) if link.starts_with("usr") => Fetched::Link(link),
            _ => Fetched::Tree(Tree::bind(&mount.target, flags)?),
        },
        MountKind::Filesystem { kind, options } => {
            let options: Vec<(&str, &str)> = options.iter().map(|(key, value)| (&**key, &**value)).collect();
            // The kernel refuses a writable proc beside a read-only one.
            Fetched::Tree(Tree::new(kind, &options, if kind == "tmpfs" { flags - READ_ONLY } else { flags })?)
        }
        MountKind::Link(to) => Fetched::Link(to.clone()),
        MountKind::File(bytes) | MountKind::Content(bytes) => Fetched::File(bytes),
        MountKind::Cover => Fetched::Cover,
    })
}

fn place(mount: &Mount, fetched: &Fetched, own_device: u64) -> io::Result<()> {
    let (target, flags) = (&*mount.target, Flags::from_bits_retain(mount.flags));
    let parent = target.parent().unwrap_or(target);
    let is_free = || {
        let nearest = target.ancestors().find_map(|path| path.symlink_metadata().ok().map(|found| (path, found)));
        nearest.is_some_and(|(path, found)| path != target && found.dev() == own_device)
    };
    match fetched {
        Fetched::Tree(tree) if target == Path::new("/") => tree.become_root(),
        Fetched::Tree(tree) => tree.attach(target),
        Fetched::Link(to) if is_free() => fs::create_dir_all(parent).and_then(|()| symlink(to, target)),
        Fetched::File(bytes) if is_free() => fs::create_dir_all(parent).and_then(|()| fs::write(target, bytes)),
        Fetched::Cover if target.is_dir() => Tree::new("tmpfs", &[("mode", "0")], flags)?.attach(target),
        // Without `nodev` it would read as empty. With it, opening fails.
        Fetched::Cover if target.exists() => Tree::bind(Path::new("/dev/null"), flags)?.attach(target),
        _ => Ok(()),
    }
}
