//! Stands between a client and the MCP library, which would drop a line that it cannot read and leave its sender waiting.

use std::io;

use rmcp::model::ClientJsonRpcMessage;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;

/// The library's own limit. It answers a longer request itself.
const MAX_LINE: u64 = 16 << 20;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

#[derive(Deserialize)]
struct Header {
    id: Option<Value>,
}

/// The answer to a line that the library would not answer, or not by its id.
fn refusal(line: &[u8]) -> Option<Value> {
    let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
    let error = serde_json::from_slice::<ClientJsonRpcMessage>(line).err().filter(|_| !line.trim_ascii().is_empty())?;
    // The header is read without the line's other text, which may hold half of a surrogate pair.
    let id = match serde_json::from_slice(line) {
        Ok(Header { id }) => id?,
        Err(_) => Value::Null,
    };
    let (code, message) =
        if error.is_data() { (INVALID_REQUEST, "Invalid Request") } else { (PARSE_ERROR, "Parse error") };
    Some(
        json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message, "data": error.to_string() } }),
    )
}

/// Passes the client's lines to the library until they end, and answers those that it cannot read.
pub async fn inward(
    client: impl AsyncRead + Unpin,
    mut library: impl AsyncWrite + Unpin,
    answers: &Mutex<impl AsyncWrite + Unpin>,
) -> io::Result<()> {
    let (mut client, mut is_at_start) = (BufReader::new(client), true);
    loop {
        let mut line = Vec::new();
        if (&mut client).take(MAX_LINE).read_until(b'\n', &mut line).await.unwrap_or(0) == 0 {
            return library.shutdown().await;
        }
        let is_whole = line.ends_with(b"\n");
        match (is_at_start && is_whole).then(|| refusal(&line)).flatten() {
            Some(answer) => send(answers, format!("{answer}\n").as_bytes()).await?,
            None => library.write_all(&line).await?,
        }
        is_at_start = is_whole;
    }
}

/// Passes the library's lines to the client, each of them whole.
pub async fn outward(library: impl AsyncRead + Unpin, client: &Mutex<impl AsyncWrite + Unpin>) -> io::Result<()> {
    let mut lines = BufReader::new(library).split(b'\n');
    while let Some(mut line) = lines.next_segment().await? {
        line.push(b'\n');
        send(client, &line).await?;
    }
    Ok(())
}

async fn send(to: &Mutex<impl AsyncWrite + Unpin>, line: &[u8]) -> io::Result<()> {
    let mut to = to.lock().await;
    to.write_all(line).await?;
    to.flush().await
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The codes, and the null id, are those of JSON-RPC 2.0, section 5.1.
    #[test]
    fn a_request_that_cannot_be_read_is_answered_and_a_notification_is_not() {
        for (line, wanted) in [
            ("hello", Some((json!(null), -32700))),
            (r#"{"jsonrpc":"2.0","id":1,"method":"ping""#, Some((json!(null), -32700))),
            (r#"{"jsonrpc":"2.0","method":"tools/call","params":{"t":"\ud83d"},"id":"a"}"#, Some((json!("a"), -32700))),
            (r#"{"jsonrpc":"2.0","id":7}"#, Some((json!(7), -32600))),
            (r#"{"jsonrpc":"2.0","method":"note","params":{"t":"\ud83d"}}"#, None),
            (r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#, None),
            (" \r\n", None),
        ] {
            let answer = refusal(line.as_bytes());
            assert_eq!(answer.map(|it| (it["id"].clone(), it["error"]["code"].as_i64().unwrap())), wanted, "{line}");
        }
    }
}
