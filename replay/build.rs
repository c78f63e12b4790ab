//! Builds the starter and the pinning library with `rustc` alone, so that they need no manifest and survive packaging.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=pin");
    println!("cargo::rerun-if-changed=suite");
    build("start", &["-Crelocation-model=static", "-Clink-arg=-static"]);
    // Before version 2.34, glibc has `dlsym` in a library of its own. Later ones keep the name, and musl answers to it.
    let dl = ["-Clink-arg=-Wl,--no-as-needed", "-Clink-arg=-l:libdl.so.2"];
    let dl = if var("CARGO_CFG_TARGET_ENV") == "gnu" { &dl[..] } else { &[] };
    build("preload", &[&["--crate-type=cdylib", "-Ctarget-feature=-crt-static"], dl].concat());
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn build(name: &str, options: &[&str]) {
    let mut rustc = Command::new(var("RUSTC"));
    rustc.args([&format!("pin/{name}.rs"), "--edition=2024", "--target", &var("TARGET"), "-o"]);
    rustc.arg(PathBuf::from(var("OUT_DIR")).join(name));
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"]);
    rustc.args(["-Clink-arg=-nostartfiles", "-Clink-arg=-nostdlib"]).args(options);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().expect("rustc runs").success(), "pin/{name}.rs did not build");
}
