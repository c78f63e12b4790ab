//! Under `cargo test`, puts every seed and every kept input through its target. Under `ci/fuzz/run`, it is the fuzzer.
#![allow(unexpected_cfgs, reason = "ci/fuzz/instrument sets `fuzzing`")]
#![cfg_attr(fuzzing, no_main)]

use sandrill_fuzz::check_of;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    static CHECK: std::sync::OnceLock<fn(&[u8])> = std::sync::OnceLock::new();
    CHECK.get_or_init(|| check_of(&std::env::var("SANDRILL_FUZZ_TARGET").unwrap()))(bytes);
});

// Half of the edits to a text are ours, and the rest are libFuzzer's own.
#[cfg(fuzzing)]
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    static WORDS: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| {
        let dictionary = std::fs::read_to_string(std::env::var("SANDRILL_FUZZ_WORDS").unwrap()).unwrap();
        dictionary.leak().lines().map(|line| line.trim_matches('"')).collect()
    });
    static SEEDS: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| {
        let files = std::fs::read_dir(std::env::var("SANDRILL_FUZZ_SEEDS").unwrap()).unwrap();
        files.flat_map(|file| std::fs::read_to_string(file?.path())).collect()
    });
    // Most of a corpus is soon inputs that are refused early, so some edits start again from a valid one.
    let text = match seed % 6 {
        0 => SEEDS.get(seed as usize / 6 % SEEDS.len().max(1)).map(String::as_str),
        1 | 2 => str::from_utf8(&bytes[..size]).ok(),
        _ => None,
    };
    match text.map(|text| sandrill_fuzz::edit(text, &WORDS, seed)).filter(|text| (1..=max_size).contains(&text.len())) {
        Some(edited) => {
            bytes[..edited.len()].copy_from_slice(edited.as_bytes());
            edited.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(bytes, size, max_size),
    }
});

#[cfg(not(fuzzing))]
fn main() {
    let own = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    for line in sandrill_fuzz::TARGETS.lines() {
        let mut words = line.split(' ');
        let target = words.next().unwrap();
        let mut files = Vec::new();
        for place in words.skip(1).map(|seed| own.join("../..").join(seed)).chain([own.join("inputs").join(target)]) {
            files.extend(place.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
            files.push(place);
        }
        files.retain(|file| file.is_file());
        assert!(!files.is_empty(), "{target} has no seed");
        for file in &files {
            let bytes = std::fs::read(file).unwrap();
            assert!(std::panic::catch_unwind(|| check_of(target)(&bytes)).is_ok(), "{target} fails {}", file.display());
        }
        println!("{target}: {} inputs pass", files.len());
    }
}
