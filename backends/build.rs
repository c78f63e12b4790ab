//! Builds the hooks' library and a guest's init with `rustc` alone, so that they need no manifest and survive packaging.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    build_hooks();
    build_init();
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn build_hooks() {
    println!("cargo::rerun-if-changed=hooks");
    let mut rustc = Command::new(var("RUSTC"));
    rustc.args(["hooks/library/main.rs", "--edition=2024", "--crate-name=hooks", "--crate-type=cdylib"]);
    rustc.args(["--target", &var("TARGET"), "-o"]).arg(PathBuf::from(var("OUT_DIR")).join("hooks"));
    let options = "opt-level=s panic=abort lto strip=symbols target-feature=-crt-static link-arg=-nostdlib";
    rustc.args(options.split(' ').map(|option| format!("-C{option}")));
    if var("CARGO_CFG_TARGET_ENV") == "gnu" {
        // Only before glibc 2.34 is `dlsym` there. Later, each start would load that library for nothing.
        rustc.args(["-Clink-arg=-Wl,--as-needed", "-Clink-arg=-l:libdl.so.2"]);
    }
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().expect("rustc runs").success(), "the hooks' library did not build");
}

fn build_init() {
    println!("cargo::rerun-if-changed=guest");
    let init = PathBuf::from(var("OUT_DIR")).join("init");
    // An empty init makes the tier say that this build has none.
    fs::write(&init, "").expect("the output folder can be written");
    if env::var_os("CARGO_FEATURE_MICROVM").is_none() || var("CARGO_CFG_TARGET_ARCH") != "x86_64" {
        return;
    }
    let mut rustc = Command::new(var("RUSTC"));
    rustc.args(["guest/main.rs", "--edition=2024", "--crate-name=init", "--target", &var("TARGET"), "-o"]).arg(&init);
    for option in ["opt-level=s", "panic=abort", "lto", "strip=symbols", "target-feature=+crt-static"] {
        rustc.args(["-C", option]);
    }
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.args(["-C", &format!("linker={linker}")]);
    }
    let built = rustc.output().expect("rustc runs");
    let said = String::from_utf8_lossy(&built.stderr);
    if said.contains("find -lc") || said.contains("find library -lc") {
        println!("cargo::warning=the microVM tiers are left out: their init needs a static C library (glibc-static)");
        fs::write(&init, "").expect("the output folder can be written");
    } else {
        assert!(built.status.success(), "the guest's init did not build:\n{said}");
    }
}
