//! One client's connection. Each request on it is checked, and gets a connection of its own to the outside.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use http_body_util::{Either, Full};
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::client::conn::http1 as client;
use hyper::header::{HeaderMap, HeaderValue};
use hyper::server::conn::http1 as server;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri, Version, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use sandrill_policy::Endpoint;
use tokio::io::{AsyncRead, AsyncWrite};

use super::gate::{Failure, Gate, Refusal};
use super::meter::Metered;
use super::{HEAD_TIME, MAX_HEAD, tunnel};
use crate::event_queue::lock;

const BUFFER: usize = 64 << 10;
const HOP_BY_HOP: &[&str] = &["connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];

type Reply = Response<Either<Full<Bytes>, Relayed>>;
type Outside = client::Connection<TokioIo<Metered>, Incoming>;

/// A CONNECT that was allowed, which starts once its answer is sent.
type Granted = Mutex<Option<(OnUpgrade, Metered, Endpoint)>>;

pub(super) async fn serve(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, gate: Arc<Gate>) {
    let granted = Granted::default();
    let service = hyper::service::service_fn(|request| async {
        Ok::<_, Infallible>(answer(request, &gate, &granted).await.unwrap_or_else(|failure| explain(&failure)))
    });
    let served = server::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME)
        .max_header_size(MAX_HEAD)
        .max_buf_size(BUFFER)
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await;
    if served.is_err_and(|error| error.is_parse()) {
        gate.refuse(Refusal::Malformed, "a request");
    }
    let granted = lock(&granted).take();
    if let Some((upgrade, outside, endpoint)) = granted
        && let Ok(inside) = upgrade.await
    {
        _ = tunnel::carry(TokioIo::new(inside), outside, &endpoint, &gate).await;
    }
}

async fn answer(mut request: Request<Incoming>, gate: &Arc<Gate>, granted: &Granted) -> Result<Reply, Failure> {
    let endpoint = endpoint_of(&request).ok_or_else(|| gate.refuse(Refusal::Malformed, subject_of(request.uri())))?;
    let outside = Metered::open(gate, &endpoint).await?;
    if request.method() == Method::CONNECT {
        *lock(granted) = Some((hyper::upgrade::on(&mut request), outside, endpoint));
        return Ok(Response::new(Either::Left(Full::default())));
    }
    forward(request, outside, &endpoint).await.map_err(|error| match gate.budget.is_spent() {
        // The meter has written the event.
        true => Failure::Refused { rule: Refusal::Budget.rule(), subject: endpoint.to_string() },
        false => Failure::Unreachable(endpoint, io::Error::other(error)),
    })
}

/// From the request line alone. The Host header has no say.
fn endpoint_of(request: &Request<Incoming>) -> Option<Endpoint> {
    let default_port = match (request.method() == Method::CONNECT, request.uri().scheme_str()) {
        (true, None) => None,
        (false, Some("http")) => Some(80),
        _ => return None,
    };
    Endpoint::parse(request.uri().authority()?.as_str(), default_port).ok()
}

/// Without the user name, the path and the query, any of which may hold a secret.
fn subject_of(uri: &Uri) -> String {
    let host = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    host.map_or_else(|| "a request".into(), |host| host.chars().take(260).collect())
}

fn explain(failure: &Failure) -> Reply {
    let mut reply = Response::new(Either::Left(Full::from(format!("sandrill: proxy: {failure}\n"))));
    *reply.status_mut() = match failure {
        Failure::Refused { .. } | Failure::Ruled(_) => StatusCode::FORBIDDEN,
        Failure::Unreachable(_, error) if error.kind() == io::ErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
        Failure::Unreachable(..) => StatusCode::BAD_GATEWAY,
    };
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    reply
}

async fn forward(
    mut request: Request<Incoming>,
    outside: Metered,
    endpoint: &Endpoint,
) -> Result<Reply, Box<dyn std::error::Error + Send + Sync>> {
    *request.uri_mut() = request.uri().path_and_query().cloned().map_or_else(Uri::default, Uri::from);
    *request.version_mut() = Version::HTTP_11;
    let is_chunked = request.body().size_hint().exact().is_none();
    let headers = request.headers_mut();
    drop_hop_by_hop(headers);
    // The client is told to go on by this side, as soon as its body is wanted.
    headers.remove(header::EXPECT);
    let host = if endpoint.port == 80 { endpoint.host.to_string() } else { endpoint.to_string() };
    headers.insert(header::HOST, host.try_into()?);
    headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    if is_chunked {
        headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    let (mut sender, connection) = client::Builder::new()
        .max_header_size(MAX_HEAD)
        .max_buf_size(BUFFER)
        .preserve_header_case(true)
        .title_case_headers(true)
        .handshake(TokioIo::new(outside))
        .await?;
    let mut driver = Driver(Some(Box::pin(connection)));
    let mut sent = std::pin::pin!(sender.send_request(request));
    let mut response = std::future::poll_fn(|context| {
        driver.drive(context);
        sent.as_mut().poll(context)
    })
    .await?;
    if response.status().is_informational() {
        return Err("it switched protocols unasked".into());
    }
    *response.version_mut() = Version::HTTP_11;
    drop_hop_by_hop(response.headers_mut());
    Ok(response.map(|body| Either::Right(Relayed { body, driver })))
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    // Two ways to find the end of a body would let the next hop see a request that was not checked.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let named = headers.get_all(header::CONNECTION).iter().flat_map(|value| value.as_bytes().split(|c| *c == b','));
    let named = named.filter_map(|name| header::HeaderName::from_bytes(name.trim_ascii()).ok());
    let known =
        headers.keys().filter(|name| HOP_BY_HOP.contains(&name.as_str()) || name.as_str().starts_with("proxy-"));
    for name in named.chain(known.cloned()).collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// The connection to the outside. It has no task of its own, so it cannot outlive its client's.
struct Driver(Option<Pin<Box<Outside>>>);

impl Driver {
    /// An error reaches whoever waits for the response or its body.
    fn drive(&mut self, context: &mut Context) {
        self.0.take_if(|connection| connection.as_mut().poll(context).is_ready());
    }
}

struct Relayed {
    body: Incoming,
    driver: Driver,
}

impl Body for Relayed {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.driver.drive(context);
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
