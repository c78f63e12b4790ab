//! Builds a guest's init with `rustc` alone, so that it needs no manifest of its own and survives packaging.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=guest");
    let var = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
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
