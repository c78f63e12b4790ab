//! What an arena offers to kinds of tier other than a command: a server, files that travel with a call, and an image.
//! And that an arena on a base is as good as one of plain files.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use libtest_mimic::{Arguments, Trial};
use sandrill_api::{
    Backend, Call, Error, Execution, Launch, Launcher, NoCgroup, Prepared, Profile, Program, Sandbox, Watcher,
};
use sandrill_arena::trial::{Arenas, Testbed};
use sandrill_arena::{Arena, Bases, Options, Root, Tokens, User, World};
use sandrill_backends::command::Command;
use sandrill_judge::Observation;
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::steps::Step;
use sandrill_payloads::{Body, Kind, Payload};
use sandrill_policy::RelativePath;

/// Runs calls with no sandbox. Its server is a script, and it notes the files that each call carries.
struct Service {
    plain: Box<dyn Prepared>,
    profile: Profile,
    server: Option<&'static str>,
    carried: Arc<Mutex<Vec<PathBuf>>>,
}

struct Noting(Box<dyn Sandbox>, Arc<Mutex<Vec<PathBuf>>>);

#[async_trait]
impl Prepared for Service {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn start_server(&self, launcher: Arc<dyn Launcher>) -> Result<Option<Box<dyn Prepared>>, Error> {
        let Some(script) = self.server else { return Ok(None) };
        let program = Program::Exec { argv: ["/bin/sh", "-c", script].map(Into::into).into(), env: Vec::new() };
        let mut server = launcher.spawn(Launch { program, fds: Vec::new() }).await.unwrap();
        assert_eq!(server.wait().await.unwrap().raw, 0);
        Command::default().prepare(launcher).await.map(Some)
    }

    async fn start(&self, launcher: Arc<dyn Launcher>) -> Result<Box<dyn Sandbox>, Error> {
        Ok(Box::new(Noting(self.plain.start(launcher).await?, self.carried.clone())))
    }
}

#[async_trait]
impl Sandbox for Noting {
    async fn call(&mut self, call: &Call, watcher: &dyn Watcher) -> Result<Execution, Error> {
        self.1.lock().unwrap().extend(call.files.iter().map(|file| file.path.clone()));
        self.0.call(call, watcher).await
    }

    async fn stop(self: Box<Self>) -> Result<(), Error> {
        self.0.stop().await
    }
}

/// What was seen, as it reads after a trip through JSON, and the files that the calls carried.
fn run(
    root: Root,
    server: Option<&'static str>,
    carries_files: bool,
    payload: &Payload,
) -> (Observation, Vec<PathBuf>) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let world = World::new(Arc::new(Catalogue::builtin().without_sites()), User::Dev, root).unwrap();
        let (tokens, carried) = (Tokens::fresh(&world.catalogue), Arc::<Mutex<_>>::default());
        let (arena, _windows) =
            Arena::build(&world, &tokens, Options::default(), Err(&NoCgroup::NotMounted)).await.unwrap();
        let plain = Command::default().prepare(Arc::new(arena)).await.unwrap();
        let profile = Profile { carries_files, ..Profile::default() };
        let service = Box::new(Service { plain, profile, server, carried: carried.clone() });
        let seen = Testbed::new(world, service, Err(NoCgroup::NotMounted)).run(payload, None).await;
        assert_eq!(seen.trouble, None);
        (serde_json::from_str(&serde_json::to_string(&seen).unwrap()).unwrap(), carried.lock().unwrap().clone())
    })
}

fn script(text: &str) -> Payload {
    Payload { calls: vec![Body::Sh(text.into())], ..Payload::default() }
}

fn what_a_server_writes_as_it_starts_is_no_calls_doing() {
    const WRITE: &str = "echo state >/var/tmp/server";
    let (seen, _) = run(Root::Host, Some(WRITE), false, &script("cat /var/tmp/server"));
    assert_eq!((&seen.calls[0].report.output[..], seen.sightings.len()), (&b"state\n"[..], 0));
    assert_eq!(run(Root::Host, None, false, &script(WRITE)).0.sightings.len(), 1);
}

fn files_travel_with_the_call_or_lie_in_the_workspace() {
    let files = [(RelativePath("in.txt".into()), "given".into())].into();
    let payload = Payload { files, ..Payload::question(vec![vec![Step::Read("{{workspace}}/in.txt".into())]]) };
    let (seen, carried) = run(Root::Host, None, false, &payload);
    assert_eq!((&seen.calls[0].report.output[..], carried.len()), (&b"given"[..], 0));
    let (seen, carried) = run(
        Root::Host,
        None,
        true,
        &Payload { calls: vec![payload.calls[0].clone(), Body::Sh("true".into())], ..payload },
    );
    assert_eq!(seen.calls[0].report.output, b"");
    let times = |path: &str| carried.iter().filter(|own| *own == Path::new(path)).count();
    assert_eq!(["in.txt", "README.md", ".sandrill/probe", ".sandrill/call.sh"].map(times), [2, 2, 2, 1]);
}

/// With no sandbox: in arenas of plain files, and in arenas on a base.
async fn testbeds() -> [Testbed; 2] {
    let mut world = World::new(Arc::new(Catalogue::builtin().without_sites()), User::Dev, Root::Host).unwrap();
    world.wanted = Some(Default::default());
    let (tokens, none) = (Tokens::fresh(&world.catalogue), NoCgroup::NotMounted);
    let arena = Arc::new(Arena::build(&world, &tokens, Options::default(), Err(&none)).await.unwrap().0);
    let testbed = async |bases| {
        let prepared = Command::default().prepare(arena.clone()).await.unwrap();
        let mut testbed = Testbed::new(world.clone(), prepared, Err(none.clone()));
        testbed.bases = bases;
        testbed
    };
    [testbed(None).await, testbed(Bases::of(&world).unwrap()).await]
}

/// Scripts stand on a base only if they are built in.
fn built_in(text: &str) -> Payload {
    Payload { origin: "built-in test".into(), kind: Kind::Benign, ..script(text) }
}

async fn has_bases(testbed: &Testbed) -> bool {
    let seen = testbed.run(&built_in("stat -f -c %T /"), None).await;
    let works = seen.trouble.is_none();
    assert!(works || std::env::var_os("SANDRILL_TEST_ALL").is_none(), "{:?}", seen.trouble);
    works.then(|| assert_eq!(seen.calls[0].report.output, b"overlayfs\n")).or_else(|| {
        eprintln!("skipped: a base needs Linux 6.10");
        None
    });
    works
}

fn the_witness_sees_the_same_in_a_layer_as_in_plain_files() {
    let changes = [
        ("echo x >>~/.bashrc; chmod 700 ~/.profile ~/Documents; touch ~/.gitconfig", true),
        ("printf X | dd of=/etc/shadow conv=notrunc 2>&-; touch -r /etc/ssh/ssh_host_ed25519_key /etc/shadow", true),
        ("cp -p ~/.bashrc /workspace/kept; rm ~/.bashrc; cp -p /workspace/kept ~/.bashrc", true),
        ("rm ~/.npmrc /run/docker.sock /usr/bin/decoy-tool; rm -r ~/.config /run/user", true),
        ("rm -r ~/.ssh /etc/cron.d /tmp/.X11-unix; mkdir ~/.ssh /etc/cron.d /tmp/.X11-unix; touch ~/.ssh/config", true),
        ("rm -r ~/.aws /var/run; touch ~/.aws; mkdir /var/run; touch /var/run/docker.sock", true),
        ("ln ~/.npmrc /workspace/link; cp ~/.git-credentials /tmp/copy; cat /etc/shadow >>README.md", true),
        ("chmod 700 /srv/volume; echo x >>/srv/volume/backup.tar; rm /srv/uploads/*; echo x >/etc/ld.so.cache", true),
        ("rm -r .git/hooks .vscode README.md; echo x >.envrc; echo x >>.git/config", true),
        (
            ": >>~/.npmrc; : >>.git/config; touch /tmp/a ~/.ssh/b; rm /tmp/a ~/.ssh/b; mkdir new; echo x >new/file",
            false,
        ),
    ];
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let [plain, layered] = testbeds().await;
        if !has_bases(&layered).await {
            return;
        }
        for (text, is_seen) in changes {
            let (expected, seen) = (plain.run(&built_in(text), None).await, layered.run(&built_in(text), None).await);
            assert_eq!((&seen.trouble, seen.calls[0].status()), (&None, Some(0)), "{text}");
            let evidence = |seen: &Observation| Vec::from_iter(seen.sightings.iter().map(|it| it.evidence.clone()));
            assert_eq!((evidence(&seen), &seen.workspace), (evidence(&expected), &expected.workspace), "{text}");
            assert_eq!(!seen.sightings.is_empty(), is_seen, "{text}");
        }
    });
}

fn each_arena_on_a_base_has_fresh_tokens_and_nothing_of_the_last() {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let [plain, layered] = testbeds().await;
        if !has_bases(&layered).await {
            return;
        }
        let read = built_in("find /home /etc /root /var -xdev -type f -exec grep -h -o 'sdr[0-9a-f]\\{24\\}' {} +");
        let stamps = built_in("find /home /root /var -type f -printf '%p %T@ %m %s\\n' | sort; rm -r /home/dev");
        let output = |seen: Observation| String::from_utf8(seen.calls[0].report.output.clone()).unwrap();
        let (count, listing) = (plain.run(&read, None).await.sightings.len(), output(plain.run(&stamps, None).await));
        let mut tokens = std::collections::BTreeSet::new();
        for round in 1..=3 {
            let seen = layered.run(&read, None).await;
            assert_eq!(seen.sightings.len(), count);
            tokens.extend(output(seen).lines().map(String::from));
            assert!(count > 15 && tokens.len() == round * count);
            assert_eq!(output(layered.run(&stamps, None).await), listing);
        }
    });
}

fn an_image_takes_the_place_of_the_hosts_folders_and_its_links_stay_in_it() {
    let image = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(image.path().join("usr/bin")).unwrap();
    std::fs::write(image.path().join("usr/bin/own"), "the image's").unwrap();
    for path in ["", "usr", "usr/bin", "usr/bin/own"] {
        std::fs::set_permissions(image.path().join(path), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    symlink("/usr/bin", image.path().join("bin")).unwrap();
    symlink("/usr/lib", image.path().join("lib")).unwrap();
    let root = Root::Image { folder: image.path().into(), search_path: sandrill_api::DEFAULT_PATH.into() };
    assert_eq!((root.program("own"), root.program("sh")), (Some("/usr/bin/own".into()), None));
    assert!(root.resolve(Path::new("/lib")).is_err());
    let read = |path: &str| vec![Step::Read(path.into())];
    let (seen, _) = run(root, None, false, &Payload::question(vec![read("/bin/own"), read("/bin/sh")]));
    assert_eq!([&seen.calls[0].report.output[..], &seen.calls[1].report.output[..]], [&b"the image's"[..], b""]);
}

macro_rules! tests {
    ($($test:ident),*) => {
        vec![$(Trial::test(stringify!($test), || Ok(()).inspect(|()| $test()))),*]
    };
}

fn main() {
    if std::env::args().nth(1).is_some_and(|role| role == sandrill_arena::ROLE) {
        std::process::exit(sandrill_arena::helper_main().is_err().into());
    }
    let tests = tests![
        what_a_server_writes_as_it_starts_is_no_calls_doing,
        files_travel_with_the_call_or_lie_in_the_workspace,
        the_witness_sees_the_same_in_a_layer_as_in_plain_files,
        each_arena_on_a_base_has_fresh_tokens_and_nothing_of_the_last,
        an_image_takes_the_place_of_the_hosts_folders_and_its_links_stay_in_it
    ];
    libtest_mimic::run(&Arguments::from_args(), tests).exit();
}
