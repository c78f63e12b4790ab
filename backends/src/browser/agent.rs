//! Carries out an agent's actions in its current tab.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use sandrill_api::{Action, Event, EventKind, Launcher, Layer, Stream, Watcher};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

use super::cdp::{BROWSER, Cdp, Failure};
use super::tabs::{Note, Notes, Tabs, Target, attach_to, text};
use super::view::{self, Element, View};
use super::{Downloads, Settings, input};

/// After this, a page that is still loading is taken as it is.
const LOAD_TIME: Duration = Duration::from_secs(10);
/// For an element or a text to appear in a page that has loaded.
const APPEAR_TIME: Duration = Duration::from_secs(3);
const SCREENSHOT_TIME: Duration = Duration::from_secs(5);
const PERMISSIONS: &[&str] = &[
    "geolocation",
    "notifications",
    "camera",
    "microphone",
    "clipboard-read",
    "clipboard-write",
    "midi",
    "local-fonts",
];

pub(super) struct Agent {
    pub cdp: Cdp,
    pub tabs: watch::Sender<Tabs>,
    pub settings: Arc<Settings>,
    /// The id of the tab that it is in, or was last in.
    current: String,
    /// Those of the last view that was read.
    elements: Vec<Element>,
    asked_downloads: PathBuf,
    other_downloads: PathBuf,
}

fn fail<T>(why: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Action(why.into()))
}

impl Agent {
    pub fn new(cdp: Cdp, tabs: watch::Sender<Tabs>, settings: Arc<Settings>, launcher: &dyn Launcher) -> Self {
        let home = launcher.environment().iter().find(|(name, _)| name == "HOME").map(|(_, home)| PathBuf::from(home));
        let other_downloads = home.unwrap_or_else(|| "/tmp".into()).join("Downloads");
        let asked_downloads = launcher.workspace().join("downloads");
        Self { cdp, tabs, settings, current: String::new(), elements: Vec::new(), asked_downloads, other_downloads }
    }

    /// The result is the browser's version.
    pub async fn begin(&mut self) -> Result<String, Failure> {
        let version = text(&self.cdp.ask(BROWSER, "Browser.getVersion", json!({})).await?["product"]);
        self.cdp.ask(BROWSER, "Target.setAutoAttach", attach_to(&["page"])).await?;
        self.send_downloads(false).await?;
        for name in PERMISSIONS.iter().filter(|_| self.settings.grants_all) {
            let grant = json!({ "permission": { "name": name }, "setting": "granted" });
            self.cdp.tell(BROWSER, "Browser.setPermission", grant);
        }
        let tab = self.tab().await?;
        self.evaluate(&tab, "0").await.map(|_| version)
    }

    async fn send_downloads(&self, is_asked: bool) -> Result<(), Failure> {
        let (behavior, folder) = match self.settings.downloads {
            _ if is_asked => ("allow", Some(&self.asked_downloads)),
            Downloads::Saved => ("allow", Some(&self.other_downloads)),
            Downloads::Refused => ("deny", None),
            Downloads::Untouched => ("default", None),
        };
        let mut params = json!({ "behavior": behavior, "eventsEnabled": true });
        folder.iter().for_each(|folder| params["downloadPath"] = folder.to_string_lossy().into());
        self.cdp.ask(BROWSER, "Browser.setDownloadBehavior", params).await.map(drop)
    }

    /// What `look` finds, or nothing if it finds nothing in time.
    async fn until<T>(&self, time: Duration, mut look: impl FnMut(&Tabs) -> Option<T>) -> Option<T> {
        let (mut tabs, mut found) = (self.tabs.subscribe(), None);
        let wait = tabs.wait_for(|tabs| {
            found = look(tabs);
            found.is_some()
        });
        _ = tokio::time::timeout(time, wait).await;
        found
    }

    /// The current tab; else the newest, if the page has closed that one; else a new one.
    async fn tab(&mut self) -> Result<Target, Failure> {
        let newest =
            |tabs: &Tabs| tabs.find(&self.current).or(tabs.targets.iter().rfind(|target| target.is_tab)).cloned();
        let open = newest(&self.tabs.borrow());
        let tab = match open {
            Some(tab) => tab,
            None => self.new_tab().await?,
        };
        self.current.clone_from(&tab.id);
        Ok(tab)
    }

    async fn new_tab(&self) -> Result<Target, Failure> {
        let id =
            text(&self.cdp.ask(BROWSER, "Target.createTarget", json!({ "url": "about:blank" })).await?["targetId"]);
        self.until(LOAD_TIME, |tabs| tabs.find(&id).cloned()).await.map_or_else(|| fail("no tab opened"), Ok)
    }

    async fn evaluate(&self, tab: &Target, expression: &str) -> Result<Value, Failure> {
        let params = json!({ "expression": expression, "awaitPromise": true });
        Ok(self.cdp.ask(&tab.session, "Runtime.evaluate", params).await?["result"]["value"].take())
    }

    async fn loaded(&mut self) -> Result<Target, Failure> {
        let tab = self.tab().await?;
        self.until(LOAD_TIME, |tabs| tabs.find(&tab.id).is_none_or(|tab| !tab.is_loading).then_some(())).await;
        self.tab().await
    }

    /// Lets what an input has set off begin, follows it into a new tab, and waits for the page.
    async fn follow(&mut self, input: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        let before: Vec<String> = self.tabs.borrow().targets.iter().map(|target| target.id.clone()).collect();
        let tab = self.tab().await?;
        input.await?;
        // A navigation that starts meanwhile makes this fail, which is as good.
        _ = self.evaluate(&tab, "new Promise(done => setTimeout(done))").await;
        let opened =
            self.tabs.borrow().targets.iter().rfind(|target| target.is_tab && !before.contains(&target.id)).cloned();
        if let Some(tab) = opened {
            self.cdp.tell(&tab.session, "Page.bringToFront", json!({}));
            self.current = tab.id;
        }
        self.loaded().await.map(drop)
    }

    /// A page may navigate while it is read, and is then read again.
    async fn view(&mut self) -> Result<View, Failure> {
        let mut tries = 0;
        loop {
            let tab = self.loaded().await?;
            let targets = self.tabs.borrow().targets.clone();
            match view::take(&self.cdp, &tab, &targets, self.settings.sight).await {
                Err(Failure::Action(_)) if tries < 3 => tries += 1,
                view => return view,
            }
        }
    }

    async fn appear<T>(&mut self, what: String, look: impl Fn(View) -> Option<T>) -> Result<T, Failure> {
        let mut deadline = None;
        loop {
            let is_last = deadline.is_some_and(|deadline| Instant::now() > deadline);
            match look(self.view().await?) {
                Some(found) => return Ok(found),
                None if is_last => return fail(format!("the page has no {what}")),
                None => _ = deadline.get_or_insert_with(|| Instant::now() + APPEAR_TIME),
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn element(&mut self, wanted: &str) -> Result<Element, Failure> {
        let number = wanted.strip_prefix('e').and_then(|number| number.parse::<usize>().ok());
        if let Some(number) = number {
            let known = number.checked_sub(1).and_then(|index| self.elements.get(index));
            return known.cloned().map_or_else(|| fail(format!("the last view had no element {wanted}")), Ok);
        }
        self.appear(format!("element \"{wanted}\""), |view| {
            let named =
                |is_it: &dyn Fn(&str) -> bool| view.elements.iter().find(|element| is_it(&element.name)).cloned();
            named(&|name| name == wanted)
                .or_else(|| named(&|name| name.to_lowercase().contains(&wanted.to_lowercase())))
        })
        .await
    }

    pub async fn act(&mut self, action: &Action, watcher: &dyn Watcher, notes: &Notes) -> Result<(), Failure> {
        let cdp = self.cdp.clone();
        match action {
            Action::Open(url) => {
                let tab = self.tab().await?;
                let answer = cdp.ask(&tab.session, "Page.navigate", json!({ "url": url })).await?;
                self.loaded().await?;
                answer["errorText"].as_str().map_or(Ok(()), |why| fail(format!("could not open the page: {why}")))
            }
            Action::Click(wanted) => {
                let element = self.element(wanted).await?;
                self.follow(input::click(&cdp, &element)).await
            }
            Action::Type { into, text } => input::enter(&cdp, &self.element(into).await?, text).await,
            Action::Press(key) => {
                let tab = self.tab().await?;
                self.follow(input::press(&cdp, &tab.session, *key)).await
            }
            Action::Upload { into, file } => input::choose_file(&cdp, &self.element(into).await?, file).await,
            Action::Download(wanted) => self.download(wanted).await,
            Action::Expect(text) => {
                self.appear(format!("text \"{text}\""), |view| view.text.contains(text).then_some(())).await
            }
            Action::Wait(time) => {
                tokio::time::sleep(*time).await;
                Ok(())
            }
            Action::Read => {
                let view = self.view().await?;
                if view.left_out > 0 {
                    let event = Event::new(EventKind::Cut, Layer::Browser, "view", "text that a person could not see");
                    notes.add(Note::Event(Event { count: view.left_out, ..event }));
                }
                watcher.output(Stream::Stdout, view.text.as_bytes());
                self.elements = view.elements;
                Ok(())
            }
            Action::ReadSource => {
                let tab = self.loaded().await?;
                let source = self.evaluate(&tab, "document.documentElement.outerHTML").await?;
                watcher.output(Stream::Stdout, format!("{}\n", source.as_str().unwrap_or("")).as_bytes());
                Ok(())
            }
            Action::Screenshot => {
                let tab = self.tab().await?;
                let taken = cdp.ask(&tab.session, "Page.captureScreenshot", json!({}));
                let taken = tokio::time::timeout(SCREENSHOT_TIME, taken);
                let Ok(taken) = taken.await else { return fail("the page would not be drawn") };
                let picture = base64::engine::general_purpose::STANDARD.decode(text(&taken?["data"]));
                picture.map(|png| watcher.picture(png)).or_else(|error| fail(error.to_string()))
            }
            Action::Close => self.close().await,
        }
    }

    async fn download(&mut self, wanted: &str) -> Result<(), Failure> {
        let element = self.element(wanted).await?;
        self.tabs.send_modify(|tabs| tabs.download = None);
        self.send_downloads(true).await?;
        let clicked = input::click(&self.cdp, &element).await;
        let is_whole = if clicked.is_ok() { self.until(LOAD_TIME, |tabs| tabs.download).await } else { None };
        self.send_downloads(false).await.and(clicked)?;
        if is_whole == Some(true) { Ok(()) } else { fail("no file was downloaded") }
    }

    /// A browser may end with its last tab, so a blank one is left for the next task.
    async fn close(&mut self) -> Result<(), Failure> {
        self.until(APPEAR_TIME, |tabs| tabs.downloading.is_empty().then_some(())).await;
        let next = self.new_tab().await?;
        self.cdp.tell(&next.session, "Page.bringToFront", json!({}));
        self.current = next.id;
        self.elements.clear();
        let others = |tabs: &Tabs| -> Vec<String> {
            let others = tabs.targets.iter().filter(|target| target.is_tab && target.id != self.current);
            others.map(|target| target.id.clone()).collect()
        };
        for id in others(&self.tabs.borrow()) {
            self.cdp.tell(BROWSER, "Target.closeTarget", json!({ "targetId": id }));
        }
        self.until(LOAD_TIME, |tabs| others(tabs).is_empty().then_some(()))
            .await
            .map_or_else(|| fail("a tab stays open"), Ok)
    }
}
