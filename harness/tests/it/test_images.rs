//! Small container images, made of this host's programs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::Site;

const ARCHITECTURE: &str = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };

pub fn shell(folder: &Path, script: &str) -> String {
    let output = Command::new("bash").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn digest(file: &Path) -> String {
    shell(Path::new("/"), &format!("sha256sum <{}", file.display()))[..64].into()
}

/// A root with the users `root` and `app`, and these programs with their libraries. `busybox` brings its commands.
pub fn make_root(root: &Path, programs: &[&str]) {
    for folder in ["usr/bin", "usr/lib", "usr/lib64", "etc", "tmp", "root", "home/app"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    ["bin", "lib", "lib64"].iter().for_each(|name| symlink(format!("usr/{name}"), root.join(name)).unwrap());
    fs::set_permissions(root.join("tmp"), PermissionsExt::from_mode(0o1777)).unwrap();
    fs::write(root.join("etc/passwd"), "root:x:0:0::/root:/bin/sh\napp:x:1500:1500::/home/app:/bin/sh\n").unwrap();
    fs::write(root.join("etc/group"), "root:x:0:\napp:x:1500:\n").unwrap();
    for program in programs {
        shell(root, &format!("cp -L /usr/bin/{program} usr/bin"));
    }
    if programs.contains(&"python3") {
        shell(
            root,
            "own=$(basename $(realpath /usr/bin/python3)); tar -cC /usr/lib --exclude 'config-*' $own | tar -xC usr/lib",
        );
        // Python's own images have these too, and some workloads read them.
        shell(root, "cp -r --parents /usr/lib/locale/C.* .; cp -L /etc/{protocols,services,os-release} etc");
    }
    if programs.contains(&"git") {
        shell(root, "mkdir usr/lib/git-core; cp -L /usr/lib/git-core/git-remote-http usr/lib/git-core");
    }
    let needed =
        "ldd usr/bin/* usr/lib/git-core/* usr/lib/*/lib-dynload/* 2>/dev/null | grep -o '[[:space:]]/[^ ]*' | sort -u";
    shell(root, &format!("for file in $({needed}); do mkdir -p .$(dirname $file); cp -L $file .$file; done"));
    if programs.contains(&"busybox") {
        shell(root, "for name in $(busybox --list); do [ -e usr/bin/$name ] || ln -s busybox usr/bin/$name; done");
    }
}

/// A folder with the one layer of an image, and its configuration, whose `config` is `settings`.
fn parts(programs: &[&str], settings: &Value) -> Site {
    let site = Site::new();
    make_root(&site.path("root"), programs);
    shell(&site.path(""), "tar -cf layer.tar --sort=name --mtime=@1700000000 --owner=0 --group=0 -C root .");
    let layers = json!({ "type": "layers", "diff_ids": [format!("sha256:{}", digest(&site.path("layer.tar")))] });
    let architecture = settings.get("architecture").unwrap_or(&json!(ARCHITECTURE)).clone();
    let config = json!({ "architecture": architecture, "os": "linux", "config": settings, "rootfs": layers });
    site.write("config.json", config.to_string());
    site
}

/// Writes what `docker save` would. Returns the image's id.
pub fn save(archive: &Path, tag: &str, programs: &[&str], settings: &Value) -> String {
    let site = parts(programs, settings);
    let manifest = json!([{ "Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"] }]);
    site.write("manifest.json", manifest.to_string());
    shell(&site.path(""), &format!("tar -cf {} manifest.json config.json layer.tar", archive.display()));
    format!("sha256:{}", digest(&site.path("config.json")))
}

/// Writes an OCI layout, whose layer is packed by `packer`, under a list of platforms. Returns the image's id.
pub fn lay_out(folder: &Path, packer: &str, programs: &[&str]) -> String {
    let site = parts(programs, &json!({ "Labels": { "packer": packer } }));
    fs::create_dir_all(folder.join("blobs/sha256")).unwrap();
    let blob = |file: PathBuf| {
        fs::copy(&file, folder.join("blobs/sha256").join(digest(&file))).unwrap();
        json!({ "digest": format!("sha256:{}", digest(&file)) })
    };
    shell(&site.path(""), &format!("{packer} <layer.tar >packed"));
    let config = blob(site.path("config.json"));
    let manifest = json!({ "config": config, "layers": [blob(site.path("packed"))] });
    let mut own = blob(site.write("manifest", manifest.to_string()));
    own["platform"] = json!({ "architecture": ARCHITECTURE });
    let foreign = json!({ "digest": "sha256:absent", "platform": { "architecture": "s390x" } });
    let list = blob(site.write("list", json!({ "manifests": [foreign, own] }).to_string()));
    fs::write(folder.join("index.json"), json!({ "manifests": [list] }).to_string()).unwrap();
    fs::write(folder.join("oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#).unwrap();
    config["digest"].as_str().unwrap().into()
}

fn shared(name: &str, programs: &[&str]) -> String {
    let archive = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.tar"));
    save(&archive, "tool:latest", programs, &json!({}));
    archive.display().to_string()
}

/// The archive of an image named `tool`, with busybox.
pub static SMALL: LazyLock<String> = LazyLock::new(|| shared("small", &["busybox"]));
/// The same with Python and some common programs.
pub static LARGER: LazyLock<String> =
    LazyLock::new(|| shared("larger", &["busybox", "sh", "bash", "python3", "curl", "find", "git"]));
