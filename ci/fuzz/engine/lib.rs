//! Only makes cargo build libfuzzer-sys, which `ci/fuzz/instrument` links the targets with.
