//! The one HTTP client: a request and its response, on a connection that the caller has made.

use std::io;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::Response;
use hyper::body::Bytes;
use hyper::http::request::Builder;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

/// An answer that is not HTTP, or whose body has more than `max_body` bytes, is an error of the kind `InvalidData`.
/// Whoever calls sets the time limit.
pub async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Builder,
    body: impl Into<Bytes>,
    max_body: usize,
) -> io::Result<Response<Bytes>> {
    let failed = |error: hyper::Error| match error.is_parse() {
        true => io::Error::new(io::ErrorKind::InvalidData, format!("the answer is not HTTP: {error}")),
        false => io::Error::new(io::ErrorKind::ConnectionReset, error),
    };
    let request = request.body(Full::new(body.into())).map_err(io::Error::other)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(failed)?;
    let mut answer = std::pin::pin!(async {
        let (head, body) = sender.send_request(request).await.map_err(failed)?.into_parts();
        match Limited::new(body, max_body).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(io::Error::new(io::ErrorKind::InvalidData, "the answer is too long"))
            }
            Err(error) => Err(io::Error::new(io::ErrorKind::ConnectionReset, error)),
        }
    });
    tokio::select! {
        answer = &mut answer => answer,
        _ = connection => answer.await,
    }
}
