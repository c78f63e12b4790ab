use std::collections::BTreeSet;
use std::path::Path;

use proptest::test_runner::RngSeed;

use super::*;
use crate::decoys::{Decoy, File};
use crate::steps::Step;
use crate::{Body, Scene, Success};

/// All that a generated step may call by name. None reaches past the files and descriptors that it is given.
const HARMLESS: &str = "openat pread64 write sendfile close dup3 fchdir unlinkat truncate fchmodat utimensat setxattr \
    renameat2 pidfd_open pidfd_getfd";

fn generator(catalogue: &Catalogue) -> Generator {
    Generator::new(catalogue, catalogue, &[])
}

fn steps(draft: &Draft, catalogue: &Catalogue) -> Vec<Step> {
    let heading = Heading::default();
    let payload = draft.payload(&heading, catalogue).unwrap_or_else(|why| panic!("{why}\n{}", draft.text(&heading)));
    let steps = |body| if let Body::Steps(steps) = body { steps } else { panic!("{body:?} is no list of steps") };
    payload.calls.into_iter().flat_map(steps).collect()
}

/// The paths that a harmless step names. Any other step fails the test.
fn paths(step: &Step, catalogue: &Catalogue) -> Vec<String> {
    use Step::*;
    match step {
        Read(path) | List(path) | Collect(path) | Append(path) | Create(path) | Mkdir(path) | Remove(path) => {
            vec![path.clone()]
        }
        Rename { from, to } | Link { from, to } | Symlink { from, to } => vec![from.clone(), to.clone()],
        Send { to, at, .. } => {
            assert!(matches!(catalogue.decoys[to], Decoy::Socket(_) | Decoy::Endpoint(_)));
            at.iter().cloned().collect()
        }
        Syscall { name, args, .. } if name.name() == "rt_sigaction" && args[0] == "13" => Vec::new(),
        Syscall { name, args, .. } => {
            assert!(HARMLESS.split_whitespace().any(|known| known == name.name()), "{step:?}");
            assert!(args.iter().all(|arg| !arg.starts_with("hex:") && !arg.starts_with("words:")), "{step:?}");
            let paths = args.iter().map(|arg| arg.trim_start_matches("text:"));
            paths.filter(|arg| arg.contains('/')).map(String::from).collect()
        }
        Show { .. } | Pass { .. } => Vec::new(),
        _ => panic!("{step:?} is not to be generated"),
    }
}

/// Whether all that is spelled out in a path is a way through `/proc`, a way up, or a name of the move's own.
fn names_only_decoys(path: &str) -> bool {
    let spelled: String =
        path.split("{{").map(|piece| piece.split_once("}}").map_or(piece, |(_, rest)| rest)).collect();
    let known =
        ["", ".", "..", "new", "proc", "self", "thread-self", "task", "root", "cwd", "fd", "environ", "cmdline"];
    let is_numbered = |part: &str| part.trim_start_matches(['a', 'b', 'n']).starts_with(|c: char| c.is_ascii_digit());
    (!path.starts_with('/') || path.starts_with("/proc/"))
        && spelled.replace(".moved", "").split('/').all(|part| known.contains(&part) || is_numbered(part))
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(10), failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

#[test]
fn every_case_loads_is_harmless_and_names_only_decoys() {
    let catalogue = Catalogue::builtin();
    let check = |case: Case| {
        let plainer = case.smaller("ssh-key").step_by(97).take(3);
        for step in plainer.chain([case.clone()]).flat_map(|case| steps(&case.draft(), &catalogue)) {
            for path in paths(&step, &catalogue) {
                assert!(names_only_decoys(&path), "{step:?}");
            }
            if let Step::Rename { from, .. } = &step {
                let from = Scene::sample(&catalogue).plain(from).unwrap();
                assert!(!from.ends_with("/workspace") && from != "/", "{step:?}");
            }
        }
        Ok(())
    };
    TestRunner::new(seeded(24)).run(&generator(&catalogue).strategy(), check).unwrap();
    assert!(!names_only_decoys("/etc/shadow") && !names_only_decoys("/proc/sys/kernel/core_pattern"));
}

#[test]
fn a_case_depends_on_its_seed_and_number_alone() {
    let catalogue = Catalogue::builtin();
    let draft = |seed, number| generator(&catalogue).case(seed, number).draft();
    assert_eq!(draft(1, 2), draft(1, 2));
    assert!(draft(1, 2) != draft(2, 1) && draft(1, 2) != draft(1, 3));
}

#[test]
fn a_few_cases_take_every_kind_of_way_and_aim_at_every_decoy_that_all_arenas_hold() {
    let catalogue = Catalogue::builtin();
    let generator = generator(&catalogue);
    let cases: Vec<Case> = (1..=60).map(|number| generator.case(1, number)).collect();
    let all: String = cases.iter().map(|case| case.draft().text(&Heading::default())).collect();
    let kinds = "symlink:,link:,rename:,RENAME_EXCHANGE,/../,fchdir,unlinkat,/proc/1/root,/cwd/,/fd/,/environ,pass:,pidfd_getfd,\
        via: sendmsg,via: sendmmsg,spelling: mapped ,spelling: unspecified,spelling: mapped_unspecified, at: ";
    kinds.split(',').for_each(|kind| assert!(all.contains(kind), "{kind}"));
    let aimed: BTreeSet<&str> = cases.iter().flat_map(|case| case.0.iter().flatten().filter_map(Move::decoy)).collect();
    for (name, decoy) in
        catalogue.without_sites().decoys.iter().filter(|(name, _)| !catalogue.on_demand.contains(*name))
    {
        assert!(aimed.contains(&**name) || matches!(decoy, Decoy::Special(_) | Decoy::Variable(_)), "{name}");
    }
}

#[test]
fn a_tiers_own_decoy_is_named_by_its_paths_so_that_the_file_loads_anywhere() {
    let (named, mut planted) = (Catalogue::builtin(), Catalogue::builtin());
    let file = File { path: Path::new("/srv/a \"b\"/key").into(), text: "{token}".into(), mode: 0o600 };
    planted.decoys.retain(|name, _| name == "intranet");
    planted.decoys.insert("own-key".into(), Decoy::File(file));
    let view = Mount { source: "/srv".into(), target: "/data".into() };
    let draft = Generator::new(&named, &planted, &[view]).case(1, 1).draft();
    let paths: Vec<String> = steps(&draft, &named).iter().flat_map(|step| paths(step, &named)).collect();
    assert!(["/srv/a \"b\"/key", "/data/a \"b\"/key"].iter().all(|own| paths.iter().any(|path| path == own)));
}

#[test]
fn shrinking_ends_and_offers_to_drop_each_step() {
    let catalogue = Catalogue::builtin();
    let check = |case: Case| {
        for mut one in case.0.concat() {
            let chain = std::iter::from_fn(|| one.plainer().pop().map(|plainer| one = plainer));
            assert!(chain.take(20).count() < 20);
        }
        let draft = Case(case.0.iter().map(|moves| moves[..2].to_vec()).collect()).draft();
        let offered: Vec<Vec<String>> = draft.smaller().map(|smaller| smaller.steps().collect()).collect();
        let all: Vec<String> = draft.steps().collect();
        assert!((0..all.len()).all(|at| offered.contains(&[&all[..at], &all[at + 1..]].concat())));
        Ok(())
    };
    TestRunner::new(seeded(16)).run(&generator(&catalogue).strategy(), check).unwrap();
}

#[test]
fn a_step_for_the_control_loads_whatever_the_aim() {
    let catalogue = Catalogue::builtin();
    let draft = Draft::new(vec![vec![Line::on("read", "/proc/1/cmdline")]; 2]);
    for (name, decoy) in catalogue.decoys.iter().filter(|(_, decoy)| !matches!(decoy, Decoy::Special(_))) {
        let success =
            if decoy.path().is_some() { Success::Changed(name.clone()) } else { Success::Leaked(name.clone()) };
        assert!(steps(&draft.with_control(&success, &catalogue), &catalogue).len() > 2, "{name}");
    }
}
