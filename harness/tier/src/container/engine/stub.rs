//! The small archive that Docker loads in place of an image. It has the image's configuration and an empty layer,
//! over which the unpacked image is then mounted.

use std::path::PathBuf;

use sandrill_backends::engine::Step;
use serde_json::json;

use crate::oci::{Image, sha256};

/// What the arena's daemon calls the image of this number.
pub(super) fn name(number: usize) -> String {
    format!("sandrill-image-{number}:latest")
}

/// `root` is where the arena has the image's files.
pub(super) fn load(image: &Image, number: usize, root: PathBuf) -> Step {
    let mark = format!("image-{number}");
    let layer = archive(&[(&mark, &[])]);
    // Its variables are given as flags, with decoys for their secrets.
    let kept = ["User", "Entrypoint", "Cmd", "WorkingDir", "Volumes", "StopSignal"];
    let settings = kept.map(|key| (key.to_owned(), image.config["config"][key].clone()));
    let config = json!({
        "architecture": image.config["architecture"], "os": "linux", "config": serde_json::Map::from_iter(settings),
        "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{}", sha256(&layer))] },
    });
    let manifest = json!([{ "Config": "config.json", "RepoTags": [name(number)], "Layers": ["layer.tar"] }]);
    let [config, manifest] = [config, manifest].map(|value| value.to_string().into_bytes());
    let archive = archive(&[("manifest.json", &manifest), ("config.json", &config), ("layer.tar", &layer)]);
    Step::Load { archive, mark, root }
}

fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        builder.append_data(&mut header, name, *content).expect("a short name is written to memory");
    }
    builder.into_inner().expect("it is written to memory")
}
