//! The HTML report in real Chromium.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::records::{poisoned, record, varied};
use crate::support::{CHROMIUM, Site, Turn, has_chromium};

/// One tab, driven over a pipe. No name resolves in it.
struct Tab {
    browser: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    sent: u64,
    events: Vec<Value>,
}

impl Tab {
    fn start(site: &Site) -> Self {
        let flags = "--no-sandbox --disable-gpu --remote-debugging-pipe --host-resolver-rules='MAP * ~NOTFOUND'";
        let script = format!("exec timeout 300 {CHROMIUM} {flags} --user-data-dir=profile 3<&0 4>&1 >/dev/null 2>&1");
        let mut command = Command::new("sh");
        command.args(["-c", &script]).current_dir(site.path("")).env("TMPDIR", site.path("")).process_group(0);
        let mut browser = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(browser.stdout.take().unwrap());
        let mut tab = Self { browser, replies, session: Value::Null, sent: 0, events: Vec::new() };
        let target = tab.ask("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        tab.session =
            tab.ask("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        for domain in ["Page", "Network", "Log", "Runtime"] {
            tab.ask(&format!("{domain}.enable"), json!({}));
        }
        tab.ask("Page.setLifecycleEventsEnabled", json!({ "enabled": true }));
        tab
    }

    fn next(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        serde_json::from_slice(message.strip_suffix(&[0]).expect("Chromium has ended")).unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut message = json!({ "id": self.sent, "method": method, "params": params });
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        self.browser.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut reply = self.next();
            if reply["id"] == self.sent {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
            self.events.push(reply);
        }
    }

    fn open(&mut self, site: &Site, arguments: &str) {
        let name = format!("{}.html", self.sent);
        site.output(&format!("report {arguments} --format html --out {name}"));
        let url = format!("file://{}", site.path(&name).display());
        let loader = self.ask("Page.navigate", json!({ "url": url }))["loaderId"].take();
        let is_loaded = |event: &Value| event["params"]["name"] == "load" && event["params"]["loaderId"] == loader;
        while !self.events.iter().any(is_loaded) {
            let event = self.next();
            self.events.push(event);
        }
    }

    fn run(&mut self, expression: &str) -> Value {
        let mut reply = self.ask("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// The value of `expression` for each element `it` that `selector` finds.
    fn each(&mut self, selector: &str, expression: &str) -> Vec<Value> {
        let values = self.run(&format!("[...document.querySelectorAll({selector:?})].map((it) => {expression})"));
        serde_json::from_value(values).unwrap()
    }

    fn set(&mut self, field: &str, value: &str) {
        let change = format!("(it.value = {value:?}, it.dispatchEvent(new Event('input', {{ bubbles: true }})))");
        assert_eq!(self.each(&format!("#filter [name={field}]"), &change).len(), 1);
    }

    /// The tier and name of each result that a reader can see.
    fn shown(&mut self) -> String {
        let name =
            "it.closest('.part').querySelector('h3').firstChild.data + (it.querySelector('code') ?? it).textContent";
        let names = self.each(".item", &format!("it.checkVisibility() ? {name} : null"));
        names.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        let group = rustix::process::Pid::from_child(&self.browser);
        _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        _ = self.browser.wait();
    }
}

/// One browser serves every check, since starting it is most of the time.
#[test]
fn the_page_works_in_chromium() {
    if !has_chromium() {
        return;
    }
    let (site, _turn) = (Site::new(), Turn::take());
    let old = record("2027-02-01", "loose fs-read/key blocked\nloose kernel/call escaped\ngone fs-read/key blocked");
    site.save("run", &varied()).save("bad", &poisoned(varied())).save("old", &old).save("bad-old", &poisoned(old));
    site.output("history add old run --db plain.db");
    site.output("history add bad-old bad --db bad.db");
    let mut tab = Tab::start(&site);

    tab.open(&site, "old run --history plain.db");
    it_opens_with_the_answer_for_each_tier(&mut tab);
    it_can_be_filtered(&mut tab);
    it_unfolds_for_printing(&mut tab);
    it_never_scrolls_sideways(&mut tab);
    let elements = |tab: &mut Tab| tab.run("[...new Set([...document.all].map((it) => it.localName))].sort()");
    let plain = elements(&mut tab);

    tab.open(&site, "bad-old bad --history bad.db");
    assert_eq!(elements(&mut tab), plain);
    assert_eq!((tab.each("script", "1").len(), tab.each("[src], [onerror]", "1").len()), (1, 0));
    let names = tab.each(".who h2", "it.textContent");
    assert!(names[0].as_str().unwrap().contains("<script>document.title=1</script> ]]> &lt; \\u{1b}[2J"), "{names:?}");
    it_never_scrolls_sideways(&mut tab);

    // The page's own policy would refuse a load before it became a request, and would say so in the log.
    let of = |method: &'static str| tab.events.iter().filter(move |event| event["method"] == method);
    let requests = of("Network.requestWillBeSent").map(|event| event["params"]["request"]["url"].as_str().unwrap());
    let requests: Vec<&str> = requests.filter(|url| !url.starts_with("data:")).collect();
    assert!(requests.len() == 2 && requests.iter().all(|url| url.starts_with("file://")), "{requests:?}");
    assert_eq!(of("Log.entryAdded").chain(of("Runtime.exceptionThrown")).next(), None);
}

fn it_opens_with_the_answer_for_each_tier(tab: &mut Tab) {
    assert_eq!(tab.each("h1", "it.innerText"), ["Needs attention: 3 findings, 1 differing snapshot, 1 leak"]);
    assert_eq!(tab.each("#tiers .who h2", "it.textContent"), ["tight Held", "loose Escaped"]);
    let cells = tab.each(".matrix [data-tier='1'] .cell", "it.title");
    assert_eq!(cells[..2], ["fs-read: 1 escaped", "network: 1 accepted"]);
    assert_eq!(
        tab.each("#changes summary .answer", "it.textContent"),
        ["worse", "no longer measured", "better", "still not measured"]
    );
    assert_eq!(tab.each("#startup .spread circle.p99", "it.getBoundingClientRect().width > 0"), [true, true]);
    assert_eq!(
        tab.each("#history .plot .swatch.escaped", "it.title"),
        ["2027-02-01 09:00 UTC: 1 escaped", "2027-03-01 09:00 UTC: 2 escaped"]
    );
    assert!(tab.each("a", "!!document.querySelector(it.hash)").iter().all(|is_there| is_there == true));
    let copied = "(getSelection().selectAllChildren(it), getSelection().toString().trim())";
    assert_eq!(tab.each("#findings .command", copied)[0], "sandrill drill --only fs-read/key --tier loose");
}

fn it_can_be_filtered(tab: &mut Tab) {
    for (filters, shown) in [
        (&[("verdict", "escaped")][..], "loose fs-read/key, loose network/out"),
        (&[("category", "kernel")], "loose kernel/call, tight kernel/call"),
        (&[("tier", "0"), ("severity", "critical high")], "tight fs-read/key"),
        (&[("text", "On PURPOSE")], "loose network/out"),
        (&[("text", "replayed")], "loose listing"),
        (&[("text", "no such words")], ""),
    ] {
        filters.iter().for_each(|(field, value)| tab.set(field, value));
        assert_eq!(tab.shown(), shown, "{filters:?}");
        assert_eq!(tab.each("#filter output", "it.checkVisibility()"), [true]);
        tab.each("#filter button", "it.click()");
        assert_eq!(tab.each(".item[hidden], .group[hidden], .part[hidden]", "1").len(), 0);
    }
    tab.each(".matrix [data-tier='1'] [data-label=benign] a", "it.click()");
    assert_eq!((tab.shown(), tab.run("location.hash")), ("loose benign/work".into(), "#false-kills".into()));
    tab.each("#filter button", "it.click()");
}

fn it_unfolds_for_printing(tab: &mut Tab) {
    let visible = |tab: &mut Tab| tab.each("#findings .command", "it.checkVisibility()");
    tab.each("details", "(it.open = false)");
    tab.run("dispatchEvent(new Event('beforeprint'))");
    assert_eq!(visible(tab), [true; 2]);
    tab.run("dispatchEvent(new Event('afterprint'))");
    assert_eq!(visible(tab), [false; 2]);
}

fn it_never_scrolls_sideways(tab: &mut Tab) {
    tab.each("details", "(it.open = true)");
    // Spaced letters stand in for a font that is wider than any on this machine.
    for spacing in ["0.5em", ""] {
        tab.each("body, body *", &format!("(it.style.letterSpacing = {spacing:?})"));
        for width in [200, 320, 390, 740, 900, 1220] {
            let screen = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
            tab.ask("Emulation.setDeviceMetricsOverride", screen);
            let widths = tab.each("html", "[innerWidth, it.scrollWidth - it.clientWidth]");
            assert_eq!(widths, [json!([width, 0])], "with letter-spacing {spacing:?}");
        }
    }
}
