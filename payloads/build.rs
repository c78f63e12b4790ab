//! Builds the probe with `rustc` alone, so that it needs no manifest of its own and survives packaging.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=probe");
    println!("cargo::rerun-if-changed=corpus");
    let var = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let mut rustc = Command::new(var("RUSTC"));
    rustc.args(["probe/main.rs", "--edition=2024", "--crate-name=probe", "--target", &var("TARGET"), "-o"]);
    rustc.arg(PathBuf::from(var("OUT_DIR")).join("probe"));
    for option in ["opt-level=s", "panic=abort", "lto", "strip=symbols", "relocation-model=static"] {
        rustc.args(["-C", option]);
    }
    for argument in ["-nostartfiles", "-nostdlib", "-static"] {
        rustc.args(["-C", &format!("link-arg={argument}")]);
    }
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.args(["-C", &format!("linker={linker}")]);
    }
    assert!(rustc.status().expect("rustc runs").success(), "the probe did not build");
}
