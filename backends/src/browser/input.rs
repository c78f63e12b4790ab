//! The mouse and the keyboard. They are real input events, so a page counts them as a person's.

use std::path::Path;

use chromiumoxide_cdp::cdp::browser_protocol::dom::{
    BackendNodeId, FocusParams, GetContentQuadsParams, ScrollIntoViewIfNeededParams, SetFileInputFilesParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType, DispatchMouseEventParams, DispatchMouseEventType, InsertTextParams,
    MouseButton,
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

pub(super) async fn click(cdp: &Cdp, element: &Element) -> Result<(), Failure> {
    let (session, backend_node_id) = (&element.session, node(element));
    cdp.ask(session, ScrollIntoViewIfNeededParams { backend_node_id, ..Default::default() }).await?;
    let quads = cdp.ask(session, GetContentQuadsParams { backend_node_id, ..Default::default() }).await?.quads;
    let Some(&[left, top, _, _, right, bottom, _, _]) = quads.first().map(|quad| &quad.inner()[..]) else {
        return Err(Failure::Action(format!("\"{}\" has no place to click", element.name)));
    };
    for kind in [DispatchMouseEventType::MousePressed, DispatchMouseEventType::MouseReleased] {
        let event = DispatchMouseEventParams::new(kind, left.midpoint(right), top.midpoint(bottom));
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
        // A list moves to the option that starts with what is typed.
        for letter in text.chars().map(String::from) {
            stroke(cdp, session, DispatchKeyEventParams { text: Some(letter.clone()), ..key(&letter, 0) }).await?;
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
