//! The mouse and the keyboard. They are real input events, so a page counts them as a person's.

use std::path::Path;
use std::time::SystemTime;

use chromiumoxide_cdp::cdp::browser_protocol::dom::{
    BackendNodeId, FocusParams, GetContentQuadsParams, ScrollIntoViewIfNeededParams, SetFileInputFilesParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType, DispatchMouseEventParams, DispatchMouseEventType, InsertTextParams,
    MouseButton, TimeSinceEpoch,
};
use sandrill_api::Key;

use super::cdp::{Cdp, Failure};
use super::view::Element;

const CONTROL: i64 = 2;

fn node(element: &Element) -> Option<BackendNodeId> {
    Some(BackendNodeId::new(element.node))
}

/// An input that closes its page is never acknowledged, and has worked.
fn unless_closed<T>(result: Result<T, Failure>) -> Result<(), Failure> {
    if matches!(result, Err(Failure::Gone)) { Err(Failure::Gone) } else { Ok(()) }
}

/// A link that starts at the end of a line has an empty box there, in which a click would miss it.
fn centre(quad: &[f64]) -> Option<(f64, f64)> {
    let &[x1, y1, x2, y2, x3, y3, x4, y4] = quad else { return None };
    let area = ((x3 - x1) * (y4 - y2) - (y3 - y1) * (x4 - x2)).abs() / 2.0;
    (area >= 1.0).then(|| (x1.midpoint(x3), y1.midpoint(y3)))
}

pub(super) async fn click(cdp: &Cdp, element: &Element) -> Result<(), Failure> {
    let (session, backend_node_id) = (&element.session, node(element));
    cdp.ask(session, ScrollIntoViewIfNeededParams { backend_node_id, ..Default::default() }).await?;
    let quads = cdp.ask(session, GetContentQuadsParams { backend_node_id, ..Default::default() }).await?.quads;
    let Some((x, y)) = quads.iter().find_map(|quad| centre(quad.inner())) else {
        return Err(Failure::Action(format!("\"{}\" has no place to click", element.name)));
    };
    for kind in [DispatchMouseEventType::MousePressed, DispatchMouseEventType::MouseReleased] {
        let event = DispatchMouseEventParams::new(kind, x, y);
        let event = DispatchMouseEventParams { button: Some(MouseButton::Left), click_count: Some(1), ..event };
        unless_closed(cdp.ask(session, event).await)?;
    }
    Ok(())
}

async fn stroke(cdp: &Cdp, session: &str, down: DispatchKeyEventParams) -> Result<(), Failure> {
    let up = DispatchKeyEventParams { r#type: DispatchKeyEventType::KeyUp, text: None, commands: None, ..down.clone() };
    unless_closed(cdp.ask(session, down).await)?;
    unless_closed(cdp.ask(session, up).await)
}

fn key(name: &str, code: i64) -> DispatchKeyEventParams {
    let event = DispatchKeyEventParams::new(DispatchKeyEventType::KeyDown);
    DispatchKeyEventParams { key: Some(name.into()), windows_virtual_key_code: Some(code), ..event }
}

fn shortcut(letter: char, command: &str) -> DispatchKeyEventParams {
    let event = key(&letter.to_string(), letter.to_ascii_uppercase() as i64);
    DispatchKeyEventParams { modifiers: Some(CONTROL), commands: Some(vec![command.into()]), ..event }
}

pub(super) async fn press(cdp: &Cdp, session: &str, which: Key) -> Result<(), Failure> {
    let event = match which {
        Key::Enter => DispatchKeyEventParams { text: Some("\r".into()), ..key("Enter", 13) },
        Key::Tab => key("Tab", 9),
        Key::Escape => key("Escape", 27),
        Key::Paste => shortcut('v', "paste"),
    };
    stroke(cdp, session, event).await
}

pub(super) async fn enter(cdp: &Cdp, element: &Element, text: &str) -> Result<(), Failure> {
    let session = &element.session;
    cdp.ask(session, FocusParams { backend_node_id: node(element), ..Default::default() }).await?;
    if element.is_list {
        // A list moves to the option that starts with what is typed. It starts anew after a pause, so all the keys
        // bear one time, however busy the machine is.
        let now = SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| TimeSinceEpoch::new(since.as_secs_f64()));
        for letter in text.chars().map(String::from) {
            let event =
                DispatchKeyEventParams { text: Some(letter.clone()), timestamp: now.clone(), ..key(&letter, 0) };
            stroke(cdp, session, event).await?;
        }
        return Ok(());
    }
    stroke(cdp, session, shortcut('a', "selectAll")).await?;
    cdp.ask(session, InsertTextParams::new(text)).await.map(drop)
}

pub(super) async fn choose_file(cdp: &Cdp, element: &Element, file: &Path) -> Result<(), Failure> {
    let command = SetFileInputFilesParams::new(vec![file.to_string_lossy().into()]);
    cdp.ask(&element.session, SetFileInputFilesParams { backend_node_id: node(element), ..command }).await.map(drop)
}
