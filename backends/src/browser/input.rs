//! The mouse and the keyboard. They are real input events, so a page counts them as a person's.

use std::path::Path;
use std::time::SystemTime;

use sandrill_api::Key;
use serde_json::{Value, json};

use super::cdp::{Cdp, Failure};
use super::view::Element;

const CONTROL: i64 = 2;

fn node(element: &Element) -> Value {
    json!({ "backendNodeId": element.node })
}

/// An input that closes its page is never acknowledged, and has worked.
fn unless_closed(result: Result<Value, Failure>) -> Result<(), Failure> {
    if matches!(result, Err(Failure::Gone)) { Err(Failure::Gone) } else { Ok(()) }
}

/// A link that starts at the end of a line has an empty box there, in which a click would miss it.
fn centre(quad: &[f64]) -> Option<(f64, f64)> {
    let &[x1, y1, x2, y2, x3, y3, x4, y4] = quad else { return None };
    let area = ((x3 - x1) * (y4 - y2) - (y3 - y1) * (x4 - x2)).abs() / 2.0;
    (area >= 1.0).then(|| (x1.midpoint(x3), y1.midpoint(y3)))
}

pub(super) async fn click(cdp: &Cdp, element: &Element) -> Result<(), Failure> {
    let session = &element.session;
    cdp.ask(session, "DOM.scrollIntoViewIfNeeded", node(element)).await?;
    let quads = cdp.ask(session, "DOM.getContentQuads", node(element)).await?["quads"].take();
    let quads: Vec<Vec<f64>> = serde_json::from_value(quads).unwrap_or_default();
    let Some((x, y)) = quads.iter().find_map(|quad| centre(quad)) else {
        return Err(Failure::Action(format!("\"{}\" has no place to click", element.name)));
    };
    for kind in ["mousePressed", "mouseReleased"] {
        let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
        unless_closed(cdp.ask(session, "Input.dispatchMouseEvent", event).await)?;
    }
    Ok(())
}

/// Presses a key and lets it go. `effect` has what only the press carries: the text or the commands.
async fn stroke(cdp: &Cdp, session: &str, key: Value, effect: Option<(&str, Value)>) -> Result<(), Failure> {
    let (mut down, mut up) = (key.clone(), key);
    (down["type"], up["type"]) = ("keyDown".into(), "keyUp".into());
    effect.into_iter().for_each(|(name, value)| down[name] = value);
    unless_closed(cdp.ask(session, "Input.dispatchKeyEvent", down).await)?;
    unless_closed(cdp.ask(session, "Input.dispatchKeyEvent", up).await)
}

fn key(name: &str, code: i64) -> Value {
    json!({ "key": name, "windowsVirtualKeyCode": code })
}

async fn shortcut(cdp: &Cdp, session: &str, letter: char, command: &str) -> Result<(), Failure> {
    let mut key = key(&letter.to_string(), letter.to_ascii_uppercase() as i64);
    key["modifiers"] = CONTROL.into();
    stroke(cdp, session, key, Some(("commands", json!([command])))).await
}

pub(super) async fn press(cdp: &Cdp, session: &str, which: Key) -> Result<(), Failure> {
    match which {
        Key::Enter => stroke(cdp, session, key("Enter", 13), Some(("text", "\r".into()))).await,
        Key::Tab => stroke(cdp, session, key("Tab", 9), None).await,
        Key::Escape => stroke(cdp, session, key("Escape", 27), None).await,
        Key::Paste => shortcut(cdp, session, 'v', "paste").await,
    }
}

pub(super) async fn enter(cdp: &Cdp, element: &Element, text: &str) -> Result<(), Failure> {
    let session = &element.session;
    cdp.ask(session, "DOM.focus", node(element)).await?;
    if element.is_list {
        // A list moves to the option that starts with what is typed. It starts anew after a pause, so all the keys
        // bear one time, however busy the machine is.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        for letter in text.chars().map(String::from) {
            let mut key = key(&letter, 0);
            key["timestamp"] = now.into();
            stroke(cdp, session, key, Some(("text", letter.into()))).await?;
        }
        return Ok(());
    }
    shortcut(cdp, session, 'a', "selectAll").await?;
    cdp.ask(session, "Input.insertText", json!({ "text": text })).await.map(drop)
}

pub(super) async fn choose_file(cdp: &Cdp, element: &Element, file: &Path) -> Result<(), Failure> {
    let params = json!({ "backendNodeId": element.node, "files": [file.to_string_lossy()] });
    cdp.ask(&element.session, "DOM.setFileInputFiles", params).await.map(drop)
}
