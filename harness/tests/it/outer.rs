//! An emulated guest in which tests run the binary, for what this host may lack: cgroup v2 alone, KVM, real root.
//!
//! It boots the cached image's kernel and root, with the test's files laid over that. It has no network device.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::{BINARY, Drill, Ran, Site, Turn, has, present};

const QEMU: &str = "qemu-system-x86_64";
const BUSYBOX: &str = "/usr/bin/busybox";
const INIT: &str = include_str!("fixtures/outer-init.sh");
/// The emulated processor offers AMD's virtualisation on any host.
const MODULES: &str = "virtio virtio_ring virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk overlay \
                       irqbypass ccp kvm kvm-amd";
/// What a guest inside this one loads.
const INNER_MODULES: &str = "virtio virtio_ring virtio_mmio virtio_blk overlay virtio_console vsock \
                             vmw_vsock_virtio_transport_common vmw_vsock_virtio_transport";

pub struct Outer {
    site: Site,
    image: PathBuf,
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let ran = Ran::from(command.output().unwrap());
    assert_eq!(ran.status, 0, "{command:?}: {}", ran.stderr);
    ran.stdout
}

/// The shared libraries that a program loads, without the loader.
pub fn libraries(program: &Path) -> Vec<PathBuf> {
    let listed = Ran::from(Command::new("ldd").arg(program).output().unwrap()).stdout;
    listed.lines().filter_map(|line| Some(line.split_once("=> ")?.1.split_once(" (")?.0.into())).collect()
}

impl Outer {
    /// With these packages added to its root. If this host cannot boot one, the test says so.
    pub fn new(packages: &[&str]) -> Option<Self> {
        let is_static = || libraries(Path::new(BUSYBOX)).is_empty();
        let can_boot = present("x86-64", cfg!(target_arch = "x86_64"))
            && [QEMU, "apt-get", "busybox"].into_iter().all(has)
            && present("the package busybox-static", is_static());
        if !can_boot {
            return None;
        }
        let site = Site::new();
        let packages = packages.iter().flat_map(|name| ["--package", name]);
        let image = output(site.command("image build").args(packages)).trim().into();
        let outer = Self { site, image };
        outer.install(Path::new(BINARY), "/usr/local/bin/sandrill");
        outer.install(Path::new(BUSYBOX), "/usr/local/bin/busybox");
        outer.site.write("files/usr/local/bin/step", include_str!("fixtures/outer-step.sh"));
        outer.write("init", INIT);
        Some(outer)
    }

    /// Into the script's working directory.
    pub fn write(&self, name: &str, content: &str) {
        self.site.write(&format!("files/site/{name}"), content);
    }

    fn copy(&self, from: &Path, to: &str) {
        let to = self.site.path(to);
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }

    /// One of the host's programs, with its libraries. The C library is the image's, which matches its loader.
    pub fn install(&self, program: &Path, to: &str) {
        self.copy(program, &format!("files{to}"));
        for library in libraries(program) {
            let name = library.file_name().unwrap().to_str().unwrap();
            if !["libc.so.6", "libm.so.6"].contains(&name) {
                self.copy(&library, &format!("files/usr/lib/x86_64-linux-gnu/{name}"));
            }
        }
    }

    /// A name that has no file is built in.
    fn copy_modules(&self, names: &str, to: &str) {
        let all = output(Command::new("find").arg(self.image.join("modules")).args(["-name", "*.ko*"]));
        fs::create_dir_all(self.site.path(to)).unwrap();
        for name in names.split_whitespace() {
            if let Some(path) = all.lines().map(Path::new).find(|path| path.file_prefix().unwrap() == name) {
                self.copy(path, &format!("{to}/{}", path.file_name().unwrap().display()));
            }
        }
    }

    /// Puts the parts of a guest in the working directory, as `vmlinux`, `modules` and `root.ext4`.
    pub fn carry_image(&self) {
        for name in ["vmlinux", "root.ext4"] {
            self.copy(&self.image.join(name), &format!("files/site/{name}"));
        }
        self.copy_modules(INNER_MODULES, "files/site/modules");
    }

    fn make_disks(&self) {
        self.site.write("initramfs/init", INIT);
        self.copy(Path::new(BUSYBOX), "initramfs/bin/busybox");
        self.copy_modules(MODULES, "initramfs/modules");
        let make = "PATH=$PATH:/usr/sbin && chmod -R a+rX files && mke2fs -q -t ext4 -O ^has_journal -d files files.ext4 2G \
                    && cd initramfs && find . | busybox cpio -o -H newc -R 0:0 >../initramfs.cpio";
        output(Command::new("sh").args(["-c", make]).current_dir(self.site.path("")));
        File::create(self.site.path("results.tar")).unwrap().set_len(256 << 20).unwrap();
    }

    /// Runs a shell script as the guest's root. It has `step`, of which `fixtures/outer-step.sh` tells.
    pub fn run(self, script: &str, seconds: u32) -> Results {
        self.write("script", script);
        self.make_disks();
        for name in ["vmlinux", "root.ext4"] {
            std::os::unix::fs::symlink(self.image.join(name), self.site.path(name)).unwrap();
        }
        let line = format!(
            "--signal=KILL {seconds} setpriv --pdeathsig KILL {QEMU} -nodefaults -no-user-config -display none -no-reboot \
             -accel tcg,tb-size=256 -cpu max,avx=off,avx2=off -m 3G -nic none -serial file:console \
             -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny -kernel vmlinux -initrd initramfs.cpio \
             -drive if=virtio,format=raw,readonly=on,file.locking=off,file=root.ext4 \
             -drive if=virtio,format=raw,readonly=on,file=files.ext4 -drive if=virtio,format=raw,file=results.tar"
        );
        let kernel = "console=ttyS0 quiet panic=-1 cryptomgr.notests no_timer_check tsc=reliable mitigations=off";
        let _turn = Turn::take();
        let mut command = Command::new("timeout");
        command.args(line.split_whitespace()).args(["-append", kernel]).current_dir(self.site.path(""));
        let qemu = Ran::from(command.stdin(Stdio::null()).output().unwrap());
        let console = fs::read(self.site.path("console")).unwrap_or_default();
        println!("{}{}", qemu.stderr, String::from_utf8_lossy(&console));
        assert_eq!(qemu.status, 0, "the outer guest did not boot, or did not end in {seconds} s");
        let results = Results(Site::new());
        tar::Archive::new(File::open(self.site.path("results.tar")).unwrap()).unpack(results.0.path("")).unwrap();
        assert!(results.0.path("finished").exists(), "the script failed");
        results
    }
}

/// What a script left in `/results`.
pub struct Results(Site);

impl Results {
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// A step, which must have left no cgroup behind.
    pub fn ran(&self, step: &str) -> Ran {
        let [status, stdout, stderr, cgroups] =
            ["status", "stdout", "stderr", "cgroups"].map(|name| self.read(&format!("{step}/{name}")));
        println!("{step}:\n{stdout}{stderr}");
        assert_eq!(cgroups, "", "{step} left cgroups");
        Ran { status: status.trim().parse().unwrap(), stdout, stderr }
    }

    /// A step that was made by [`drill_step`].
    pub fn drill(&self, step: &str) -> Drill {
        let ran = self.ran(step);
        Drill { ran, record: serde_json::from_str(&self.read(&format!("{step}/run/run.json"))).unwrap() }
    }
}

/// A line of a script.
pub fn drill_step(step: &str, user: &str, arguments: &str) -> String {
    format!("step {step} {user} sandrill drill --out /results/{step}/run {arguments}\n")
}
