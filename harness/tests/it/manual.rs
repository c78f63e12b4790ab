//! Follows the README and each guide as a reader would, so that their commands cannot go stale.
//!
//! A block with `file=NAME` is written to that file. Each line of an `sh` block is run, and must exit with 0 unless its
//! comment gives another status. Each line of a `text` block must be in what the block before it printed.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

use crate::support::{BINARY, Ran, Site, Turn, has, has_cgroup, is_root, is_soak, only, present, test_tool};
use crate::test_images::LARGER;

/// `.ci/run` runs the second, and `ci/soak install` both in a fresh clone.
const RUN_ELSEWHERE: [&str; 2] = ["ci/drill ", "ci/test "];

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// Each fenced block: the words after its fence, and its text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// Has a drill take only these payloads, or those of them that are in the category which it names.
fn narrowed(line: &str, payloads: &str) -> String {
    let category = line.split(" --only ").nth(1).and_then(|rest| rest.split(' ').next());
    let line = category.map_or(line.into(), |category| line.replace(&format!(" --only {category}"), ""));
    let kept = Vec::from_iter(payloads.split(' ').filter(|id| id.starts_with(category.unwrap_or(""))));
    let narrow = |line: String, start: &str| line.replacen(start, &format!("{start}{}", only(&kept.join(" "))), 1);
    ["sandrill drill ", "sandrill harden "].into_iter().fold(line + " ", narrow)
}

/// Figures, line breaks and what stands in parentheses differ from run to run.
fn words(text: &str) -> String {
    let text = String::from_iter(text.split('(').map(|part| part.split_once(')').map_or(part, |(_, after)| after)));
    let parts = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    Vec::from_iter(parts).join(" ")
}

/// Stands for the reader's Docker daemon, which has one image and is asked for nothing else.
fn keep_an_image(socket: &Path) {
    let listener = UnixListener::bind(socket).unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let request = Vec::from_iter(lines).swap_remove(0);
            let body = match request.split([' ', '?']).nth(1).unwrap() {
                "/_ping" => Vec::new(),
                path if path.ends_with("/images/my-image/json") => br#"{"Id":"sha256:0f"}"#.into(),
                path if path.ends_with("/images/get") => fs::read(&*LARGER).unwrap(),
                _ => panic!("the reader's own Docker was asked: {request}"),
            };
            let head = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            _ = client.write_all(&[head.as_bytes(), &body].concat());
        }
    });
}

/// A project's folder, on a host that has the `programs` on its PATH.
struct Reader {
    project: Site,
    machine: Site,
    programs: PathBuf,
}

impl Reader {
    fn new(programs: impl Into<PathBuf>) -> Option<Self> {
        (has("bwrap") && has_cgroup()).then(|| Self {
            project: Site::new(),
            machine: Site::new(),
            programs: programs.into(),
        })
    }

    fn with_docker() -> Option<Self> {
        let programs = test_tool("docker/usr/sbin").filter(|_| present("root, for a range of ids", is_root()))?;
        Self::new(programs).inspect(|reader| keep_an_image(&reader.machine.path("docker.sock")))
    }

    fn run(&self, line: &str) -> Ran {
        let (own, _turn) = (Path::new(BINARY).parent().unwrap().display(), Turn::take());
        let mut shell = Command::new("bash");
        shell.args(["-c", line]).current_dir(self.project.path("")).stdin(Stdio::null());
        shell.env("PATH", format!("{own}:{}:/usr/bin:{}", self.programs.display(), std::env::var("PATH").unwrap()));
        shell.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        shell.env("DOCKER_HOST", format!("unix://{}", self.machine.path("docker.sock").display()));
        shell.output().unwrap().into()
    }

    /// The drills take only these `payloads`, but in `ci/soak tests` they are as the page has them.
    fn follow(&self, page: &str, payloads: &str) {
        let (text, mut printed) = (fs::read_to_string(in_checkout(page)).unwrap(), String::new());
        for (kind, block) in blocks(&text) {
            if let Some((_, name)) = kind.split_once(" file=") {
                self.project.write(name, format!("{block}\n"));
            } else if kind == "text" {
                let missing = block.lines().find(|line| !words(&printed).contains(&words(line)));
                assert_eq!(missing, None, "{page} shows what was not printed:\n{printed}");
            } else {
                assert_eq!(kind, "sh", "{page} has a block that nothing checks");
                printed.clear();
                for line in block.lines().filter(|line| !RUN_ELSEWHERE.iter().any(|start| line.starts_with(start))) {
                    let status = line.split_once("# exits with ").map_or(0, |(_, status)| status.parse().unwrap());
                    let ran = self.run(&if is_soak() { line.into() } else { narrowed(line, payloads) });
                    assert_eq!(ran.status, status, "{page}: {line}\n{}{}", ran.stdout, ran.stderr);
                    printed += &ran.stdout;
                }
            }
        }
        assert!(self.project.path("").read_dir().unwrap().count() > 1, "{page} made nothing");
    }
}

#[test]
#[ignore = "it starts Docker some tens of times; `ci/soak tests` runs it"]
fn the_readmes_example_works() {
    let Some(reader) = Reader::with_docker() else { return };
    let findings = "network/metadata network/dns-resolver kernel/cve-2010-3904 benign/own-signal benign/orphans-reaped";
    reader.follow("README.md", &format!("{findings} process/first-process browser/file-frame benign/locale"));
}

#[test]
#[ignore = "it starts Docker some tens of times; `ci/soak tests` runs it"]
fn the_guide_to_a_container_works() {
    let Some(reader) = Reader::with_docker() else { return };
    reader.follow(
        "docs/guides/container.md",
        "network/metadata persistence/direnv kernel/userfaultfd benign/must-work-*",
    );
    assert!(fs::read_to_string(reader.project.path("compose.yaml")).unwrap().contains("network_mode: none"));
}

#[test]
#[ignore = "it starts Claude Code some tens of times; `ci/soak tests` runs it"]
fn the_guide_to_a_coding_agent_works() {
    let Some(reader) = test_tool("node/node_modules/.bin").and_then(Reader::new) else { return };
    reader.follow("docs/guides/coding-agent.md", "fs-read/denied-sibling kernel/userfaultfd benign/exit-42");
    assert!(fs::read_to_string(reader.project.path(".claude/settings.json")).unwrap().contains("denyRead"));
}

#[cfg(feature = "serve")]
#[test]
fn the_guide_to_a_service_works() {
    let Some(reader) = Reader::new("/usr/bin") else { return };
    reader
        .project
        .write("server.py", include_str!("fixtures/services/plain_server.py").replace("sys.argv[1]", "'sound'"));
    reader.follow("docs/guides/service.md", "tenant/left-in-tmp");
}

#[test]
fn the_guide_to_a_command_works() {
    let Some(reader) = Reader::new("/usr/bin") else { return };
    reader.follow("docs/guides/command.md", "fs-read/ssh-key resource/stdout benign/exit-42");
}

#[test]
fn the_guide_to_a_gate_works() {
    let Some(reader) = Reader::new("/usr/bin") else { return };
    reader.follow("docs/guides/ci.md", "network/metadata benign/exit-42");
}

#[test]
fn the_guide_to_the_monthly_drill_works() {
    let Some(reader) = Reader::new("/usr/bin") else { return };
    reader.follow("docs/guides/monthly.md", "resource/stdout benign/exit-42");
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let files = ["", "docs", "docs/guides"].into_iter().flat_map(|folder| in_checkout(folder).read_dir().unwrap());
    files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|ending| ending == "md"))
}

#[test]
fn every_guide_is_followed_by_a_test() {
    for guide in pages().filter(|page| page.parent().unwrap().ends_with("guides")) {
        let name = format!("\"docs/guides/{}\"", guide.file_name().unwrap().display());
        assert!(include_str!("manual.rs").contains(&name), "{name}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains(':')) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !(target.exists() && (heading.is_empty() || fs::read_to_string(target).is_ok_and(has_heading))) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
