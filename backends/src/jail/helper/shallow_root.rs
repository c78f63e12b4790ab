//! Builds the sandbox's file system with nsjail's results, its weaknesses included.
//!
//! Every mount is writable until all are in place, so mount points are made in a bind's source. Its flags then go on
//! that mount alone, so what is mounted below a read-only bind stays writable.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use sandrill_sys::mounts::{Flags, READ_ONLY, Tree};
use sandrill_sys::{During, mounts};

use crate::jail::plan::{Mount, MountKind, Plan};

const SCRATCH: &str = "/contents";

pub(super) fn build(plan: &Plan) -> io::Result<()> {
    mounts::make_private().during("make the mounts private")?;
    let mut trees: Vec<io::Result<Option<Tree>>> = plan.mounts.iter().map(fetch).collect();
    let root = Tree::new("tmpfs", &[("size", "16m")], Flags::empty()).during("make the root")?;
    root.become_root().during("change the root")?;
    write_contents(plan, &mut trees).during("write the files that `src_content` gives")?;
    let mut placed = vec![(root, if plan.root_writable { Flags::empty() } else { READ_ONLY })];
    for (mount, tree) in plan.mounts.iter().zip(trees) {
        match tree.and_then(|tree| place(mount, tree)) {
            Ok(tree) => {
                // A new root has taken the place of all that came before it.
                if tree.is_some() && mount.target == Path::new("/") {
                    placed.clear();
                }
                placed.extend(tree.map(|tree| (tree, Flags::from_bits_retain(mount.flags))));
            }
            Err(error) if mount.required => return Err(error).during(format_args!("mount {}", mount.target.display())),
            Err(_) => {}
        }
    }
    placed.iter().try_for_each(|(tree, flags)| tree.restrict(*flags, false)).during("set a mount's flags")
}

fn fetch(mount: &Mount) -> io::Result<Option<Tree>> {
    match &mount.what {
        MountKind::Bind(source) => Tree::bind(source, Flags::empty()).during(source.display()).map(Some),
        MountKind::Filesystem { kind, options } => {
            let options: Vec<(&str, &str)> = options.iter().map(|(key, value)| (&**key, &**value)).collect();
            // The kernel refuses a writable proc beside a read-only one.
            let flags = Flags::from_bits_retain(mount.flags);
            Tree::new(kind, &options, flags - READ_ONLY).or_else(|_| Tree::new(kind, &options, flags)).map(Some)
        }
        _ => Ok(None),
    }
}

/// On a file system of their own, which only their mounts keep alive.
fn write_contents(plan: &Plan, trees: &mut [io::Result<Option<Tree>>]) -> io::Result<()> {
    if !plan.mounts.iter().any(|mount| matches!(mount.what, MountKind::Content(_))) {
        return Ok(());
    }
    Tree::new("tmpfs", &[("size", "16m")], Flags::empty())?.attach(Path::new(SCRATCH))?;
    for (index, mount) in plan.mounts.iter().enumerate() {
        if let MountKind::Content(bytes) = &mount.what {
            let path = Path::new(SCRATCH).join(index.to_string());
            trees[index] = fs::write(&path, bytes).and_then(|()| Tree::bind(&path, Flags::empty())).map(Some);
        }
    }
    rustix::mount::unmount(SCRATCH, rustix::mount::UnmountFlags::DETACH)?;
    fs::remove_dir(SCRATCH)
}

fn place(mount: &Mount, tree: Option<Tree>) -> io::Result<Option<Tree>> {
    let target = &*mount.target;
    match (&tree, &mount.what) {
        (Some(tree), _) if target == Path::new("/") => tree.become_root()?,
        (Some(tree), _) => tree.attach(target)?,
        (None, MountKind::Link(to)) => {
            fs::create_dir_all(target.parent().unwrap_or(target)).and_then(|()| symlink(to, target))?
        }
        (None, _) => return Err(io::ErrorKind::Unsupported.into()),
    }
    Ok(tree)
}
