//! A guest image built from the distribution's real packages.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{BINARY, Ran, Site, Turn, has, is_root, present};

const NOBODY: u32 = 65534;

#[test]
#[ignore = "it takes up to a minute; `ci/soak tests` runs it"]
fn a_first_drill_builds_the_image_without_root_and_a_second_build_makes_nothing() {
    if !(present("apt", Path::new("/usr/bin/apt-get").exists()) && has("qemu-system-x86_64")) {
        return;
    }
    let (site, _turn) = (Site::new(), Turn::take());
    // Copied by another process: a descriptor of ours, open for writing, would make the exec fail.
    assert!(Command::new("cp").arg(BINARY).arg(site.path("sandrill")).status().unwrap().success());
    let run = |arguments: &str| {
        let mut command = Command::new(site.path("sandrill"));
        command.args(shlex::split(arguments).unwrap()).current_dir(site.path("")).stdin(Stdio::null());
        if is_root() {
            std::os::unix::fs::chown(site.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
            command.uid(NOBODY).gid(NOBODY);
        }
        Ran::from(command.env("XDG_CACHE_HOME", site.path("a cache")).output().unwrap())
    };

    let drill = site.recorded(run("drill --tier qemu --only fs-read/ssh-key --out run"));
    for step in ["Downloading", "Unpacking the kernel", "Writing the file system"] {
        assert!(drill.ran.stderr.contains(step) && !drill.ran.stdout.contains(step), "{}", drill.ran.stderr);
    }
    drill.expect("fs-read/ssh-key", "blocked");
    assert_eq!(drill.ran.status, 0);

    let images = site.path("a cache/sandrill/images");
    let folders: Vec<_> =
        images.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    let [folder] = &folders[..] else { panic!("{folders:?}") };
    let written = || folder.join("root.ext4").metadata().unwrap().modified().unwrap();
    let (before, again) = (written(), run("image build"));
    assert_eq!((again.status, again.stdout), (0, format!("{}\n", folder.display())), "{}", again.stderr);
    assert!(!again.stderr.contains("Downloading"), "{}", again.stderr);
    assert_eq!(written(), before);
}

#[test]
fn a_bad_package_name_is_bad_usage_and_touches_no_cache() {
    let site = Site::new();
    for name in ["", "-y", "NodeJS", "gcc-", "gcc=12", "./local.deb", "nodejs gcc"] {
        let mut command = site.command(&format!("image build --package jq '--package={name}'"));
        let ran = Ran::from(command.env("XDG_CACHE_HOME", site.path("cache")).output().unwrap());
        assert_eq!((ran.status, &*ran.stdout), (2, ""), "{name}");
        assert!(ran.stderr.contains(&format!("{name:?} is not a package's name")), "{}", ran.stderr);
    }
    assert!(!site.path("cache").exists());
}
