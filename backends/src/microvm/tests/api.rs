//! Firecracker's API against a stand-in socket, for the faults that the real one cannot be asked to show.

use std::io;
use std::time::Duration;

use hyper::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;

use crate::microvm::firecracker::api::{Api, SOCKET};

fn api_in(folder: &tempfile::TempDir) -> Api {
    Api::new(std::fs::File::open(folder.path()).unwrap().into())
}

/// The stand-in listens only after a moment, and answers in pieces of this size.
async fn ask(reply: String, piece: usize, hangs_up: bool) -> io::Result<Value> {
    let folder = tempfile::tempdir().unwrap();
    let (api, path) = (api_in(&folder), folder.path().join(SOCKET));
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_millis(5)).await;
        let (mut client, _) = UnixListener::bind(path).unwrap().accept().await.unwrap();
        let mut request = Vec::with_capacity(4096);
        client.read_buf(&mut request).await.unwrap();
        assert!(request.starts_with(b"PATCH /vm HTTP/1.") && request.ends_with(br#"{"state":"Paused"}"#));
        for bytes in reply.as_bytes().chunks(piece) {
            _ = client.write_all(bytes).await;
            tokio::task::yield_now().await;
        }
        if !hangs_up {
            std::future::pending::<()>().await;
        }
    });
    pause(&api).await
}

async fn pause(api: &Api) -> io::Result<Value> {
    api.request(Method::PATCH, "/vm", json!({ "state": "Paused" })).await
}

fn reply(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} \r\nServer: Firecracker API\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

#[tokio::test]
async fn a_reply_is_whole_however_it_is_split() {
    for piece in [1, 7, 64, 4096] {
        assert_eq!(
            ask("HTTP/1.1 204 \r\nConnection: keep-alive\r\n\r\n".into(), piece, false).await.unwrap(),
            Value::Null
        );
        let body = "x".repeat(128 - reply(200, "").len() - 1);
        assert_eq!(ask(reply(200, &format!("{body:?}")), piece, false).await.unwrap(), body);
    }
}

#[tokio::test]
async fn a_bad_reply_is_an_error_that_says_why() {
    for (text, expected) in [
        (reply(400, r#"{"fault_message":"not \u001b running"}"#), "refused PATCH /vm with 400: not "),
        (reply(500, "oops"), "with 500: oops"),
        ("\0\0nonsense\r\n\r\n".into(), "is not HTTP"),
        (reply(200, &"a".repeat(1 << 17)), "is too long"),
        (format!("HTTP/1.1 200 \r\nX: {}", "a".repeat(1 << 20)), "is not HTTP"),
    ] {
        let error = ask(text, 4096, false).await.unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains('\x1b'), "{error}");
    }
    let cut_off = ask(reply(200, "whole").replace("whole", "wh"), 4096, true).await;
    assert_eq!(cut_off.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

#[tokio::test(start_paused = true)]
async fn silence_and_a_socket_that_never_comes_can_be_given_up_on() {
    let (folder, patience) = (tempfile::tempdir().unwrap(), Duration::from_secs(1));
    assert!(tokio::time::timeout(patience, ask(String::new(), 1, false)).await.is_err());
    assert!(tokio::time::timeout(patience, pause(&api_in(&folder))).await.is_err());
}

#[tokio::test]
async fn a_link_to_another_socket_is_not_followed() {
    let folder = tempfile::tempdir().unwrap();
    let _other = UnixListener::bind(folder.path().join("other")).unwrap();
    std::os::unix::fs::symlink("other", folder.path().join(SOCKET)).unwrap();
    let error = pause(&api_in(&folder)).await.unwrap_err();
    assert!(error.to_string().contains("is not a socket"), "{error}");
}
