//! What is read for a real engine, and dev containers.

use std::fs;

use super::*;
use crate::secrets::WITHHELD;

/// A folder with these files, and the context of an engine in it.
fn project(files: &[(&str, &str)]) -> (tempfile::TempDir, Context) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let context = Context { folder: folder.path().into(), engine: Some(Brand::Docker), ..Context::default() };
    (folder, context)
}

fn secrets(container: &Container) -> Vec<&str> {
    container.variables.iter().filter(|(_, it)| **it == Variable::Secret).map(|(name, _)| &**name).collect()
}

#[test]
fn a_dev_container_is_read_with_its_comments_and_variables() {
    let (_folder, mut context) = project(&[]);
    let container =
        read_file("devcontainer.json", include_str!("fixtures/devcontainer.json"), None, &mut context).unwrap();
    assert!(
        container.is_ordinary_user && container.no_new_privileges && container.bounding().contains("CAP_NET_ADMIN")
    );
    let sources = container.launch.mounts.iter().map(|mount| mount.source.clone());
    let expected =
        [Source::Host("/workspace".into()), Source::Volume("state-0".into()), Source::Host("/home/dev/.ssh".into())];
    assert_eq!(Vec::from_iter(sources), expected);
    assert_eq!((secrets(&container), &*container.launch.values["PRICE"]), (vec!["ALIAS"], "$5"));
    assert!(container.untested.contains(&"postCreateCommand".into()));
    for (text, line, what) in [
        ("{\n// a\n\"runArgs\": [\"--rm\", \"image\"]}", 3, "no flag"),
        ("{\n\"runArg\": []}", 2, "unknown field"),
        ("{\"dockerComposeFile\": \"c.yml\"}", 1, "service of a Compose file"),
    ] {
        let problem = read_file("devcontainer.json", text, None, &mut context).unwrap_err();
        assert!(problem.message.what.contains(what) && problem.line.as_ref().unwrap().0 == line, "{problem}");
    }
}

#[test]
fn no_secret_of_a_file_of_variables_is_kept() {
    let (_folder, mut context) = project(&[
        (".env", "\u{feff}export TAG='3' # new\r\nDB_PASSWORD=\"s3\ncret\"\r\nURL=pg://me:s3@db\r\n"),
        ("more.env", "# all\nMODE=file\nAPI_KEY=s3\n"),
    ]);
    let text = "services:
      a: { image: 'tool:${TAG}', env_file: [more.env, { path: absent, required: false }], environment: [MODE=own, URL, 'X=${DB_PASSWORD}'] }
      b: { image: b, command: 'serve ${DB_PASSWORD}' }";
    let container = read_file("c", text, Some("a"), &mut context).unwrap();
    assert_eq!(container.launch.image, Some(ImageName::Named("tool:3".into())));
    assert_eq!((secrets(&container), &*container.launch.values["MODE"]), (vec!["API_KEY", "URL", "X"], "own"));
    assert_eq!(container.launch.project.sidecars[0].launch.command, ["serve", WITHHELD]);
    let flags =
        read_words(&["--env-file", "more.env", "-e", "PRICE=$5", "tool"].map(String::from), &mut context).unwrap();
    assert_eq!((secrets(&flags), &*flags.launch.values["PRICE"]), (vec!["API_KEY"], "$5"));
    assert!(!format!("{container:?} {flags:?}").contains("s3"));
}

#[test]
fn a_project_has_what_compose_would_start_in_its_order() {
    let (_folder, mut context) = project(&[]);
    let text = "
services:
  web: { image: w, depends_on: [db], networks: { in: { aliases: [site], ipv4_address: 10.1.0.5 } } }
  tool: { image: t, depends_on: { debug: {} }, networks: [in, theirs] }
  db: { image: d }
  debug: { image: d, profiles: [debug] }
  idle: { image: d, profiles: [debug] }
networks: { in: { internal: true, ipam: { config: [{ subnet: 10.1.0.0/24 }] } }, theirs: { external: true } }";
    let container = read_file("c", text, Some("tool"), &mut context).unwrap();
    let Project { sidecars, networks, .. } = &container.launch.project;
    assert_eq!(Vec::from_iter(sidecars.iter().flat_map(|it| it.launch.service.as_deref())), ["db", "web", "debug"]);
    assert_eq!(networks["in"], ["--internal", "--subnet=10.1.0.0/24"]);
    assert_eq!(sidecars[1].launch.networks[0].1, ["--ip=10.1.0.5", "--alias=web", "--alias=site"]);
    assert!(matches!(container.network, Network::Unknown(_)));
}

#[test]
fn a_daemons_setting_is_passed_on_or_named_or_casts_doubt() {
    let text = r#"{ "icc": false, "no-new-privileges": true, "proxies": { "http-proxy": "s3" }, "new-way": 1 }"#;
    let (folder, _) = project(&[("daemon.json", text)]);
    let mut container = Container::default();
    let passed = read_daemon_settings(&folder.path().join("daemon.json"), &mut container).unwrap();
    assert_eq!(Vec::from_iter(passed.keys()), ["icc", "no-new-privileges"]);
    assert_eq!(container.untested, ["proxies in daemon.json", "new-way in daemon.json"]);
    assert!(container.no_new_privileges && container.doubts.len() == 1);
}
