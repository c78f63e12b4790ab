//! Where one of OTLP's signals is sent, from the address and the standard variables, and what the answer means.

use std::io;
use std::time::Duration;

use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HOST, HeaderName, HeaderValue, RETRY_AFTER};
use hyper::{HeaderMap, Request, Response, StatusCode, Uri};
use jiff::Timestamp;
use sandrill_backends::http::exchange;
use sandrill_backends::tls;
use serde_json::Value;
use tokio::net::TcpStream;

/// The limit that the protocol recommends.
const MAX_ANSWER: usize = 4 << 20;
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// Loki answers this when it drops a tenant's logs on purpose, although the number says success.
const BLOCKED: u16 = 260;

#[derive(Debug, thiserror::Error)]
pub enum SettingError {
    #[error("this is not a collector's address")]
    Address,
    #[error("--otlp has no address, and OTEL_EXPORTER_OTLP_ENDPOINT is not set")]
    NoAddress,
    #[error("OTEL_EXPORTER_OTLP_HEADERS, or the one for a signal, holds what is not a header")]
    Headers,
    #[error("the collector in OTEL_EXPORTER_OTLP_ENDPOINT is set up for gRPC, and sandrill sends over HTTP")]
    Grpc,
    #[error("OTEL_RESOURCE_ATTRIBUTES holds what is not an attribute")]
    Attributes,
}

impl SettingError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Address | Self::NoAddress => "write it like http://127.0.0.1:4318",
            Self::Headers | Self::Attributes => "write name=value,name=value",
            Self::Grpc => "give --otlp its address for HTTP, which usually has the port 4318",
        }
    }
}

pub struct Collector {
    host: String,
    port: u16,
    is_tls: bool,
    path: String,
    headers: HeaderMap,
    timeout: Duration,
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    /// It has taken the batch, but for this many items.
    Taken { rejected: usize, why: String },
    /// Sending the batch again may help, after the pause that it has asked for.
    Busy { why: String, pause: Option<Duration> },
    /// `why` is the collector's own explanation, and may be empty.
    Refused { status: StatusCode, why: String },
}

fn percent_decoded(text: &str) -> Vec<u8> {
    percent_encoding::percent_decode_str(text.trim()).collect()
}

/// The resource of every record: our name and version, and the user's `OTEL_RESOURCE_ATTRIBUTES`.
pub fn resource(attributes: &str) -> Result<Value, SettingError> {
    let mut all = serde_json::Map::new();
    for pair in attributes.split(',').filter(|pair| !pair.trim().is_empty()) {
        let text = |text| String::from_utf8(percent_decoded(text)).ok();
        let decoded = pair.split_once('=').and_then(|(name, value)| text(name).zip(text(value)));
        let (name, value) = decoded.filter(|(name, _)| !name.is_empty()).ok_or(SettingError::Attributes)?;
        all.insert(name, value.into());
    }
    // An agent that starts `serve` may pass on the variable with its own name in it.
    all.insert("service.name".into(), "sandrill".into());
    all.insert("service.version".into(), env!("CARGO_PKG_VERSION").into());
    Ok(all.into())
}

/// The message in the body of an error, which is a `google.rpc.Status` in JSON or in Protobuf, or plain text.
fn explanation(body: &[u8]) -> String {
    let json = serde_json::from_slice::<Value>(body).unwrap_or_default();
    let text = match (json["message"].as_str(), body) {
        (Some(message), _) => message.as_bytes(),
        // Loki sends Protobuf whatever it was sent, with the message as the only field: a tag, a length, the text.
        (None, [0x12, rest @ ..]) => rest.splitn(2, |byte| *byte < 0x80).nth(1).unwrap_or_default(),
        (None, _) => body,
    };
    let words = String::from_utf8_lossy(text).replace(char::is_control, " ");
    format!("{:.300}", words.trim())
}

impl Collector {
    /// `signal` is `logs` or `traces`. An empty `address` leaves it to the variables, which may also switch a signal off.
    pub fn new(
        address: &str,
        signal: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, SettingError> {
        let get = |name: String| variable(&name.to_ascii_uppercase()).filter(|value| !value.trim().is_empty());
        let (own, common) = (
            |name| get(format!("OTEL_EXPORTER_OTLP_{signal}_{name}")),
            |name| get(format!("OTEL_EXPORTER_OTLP_{name}")),
        );
        let either = |name| own(name).or_else(|| common(name));
        // A signal's own address is used as it stands.
        let (address, is_whole) = match (address, own("ENDPOINT"), common("ENDPOINT")) {
            _ if get(format!("OTEL_{signal}_EXPORTER")).is_some_and(|name| name.eq_ignore_ascii_case("none")) => {
                return Ok(None);
            }
            ("", None, None) => return Ok(None),
            ("", ..) if either("PROTOCOL").is_some_and(|name| name == "grpc") => return Err(SettingError::Grpc),
            ("", Some(own), _) => (own, true),
            ("", None, Some(common)) => (common, false),
            (given, ..) => (given.into(), false),
        };
        let uri: Uri = address.trim().parse().map_err(|_| SettingError::Address)?;
        let is_tls = [("http", false), ("https", true)].into_iter().find(|(name, _)| uri.scheme_str() == Some(name));
        let (authority, (_, is_tls)) =
            uri.authority().filter(|it| !it.as_str().contains('@')).zip(is_tls).ok_or(SettingError::Address)?;
        let mut headers = HeaderMap::new();
        for pair in either("HEADERS").unwrap_or_default().split(',').filter(|pair| !pair.trim().is_empty()) {
            let header = pair.split_once('=').and_then(|(name, value)| {
                HeaderName::try_from(name.trim()).ok().zip(HeaderValue::from_bytes(&percent_decoded(value)).ok())
            });
            let (name, value) = header.ok_or(SettingError::Headers)?;
            headers.append(name, value);
        }
        headers.insert(HOST, authority.as_str().parse().map_err(|_| SettingError::Address)?);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let base = uri.path().trim_end_matches('/').trim_end_matches("/v1/logs").trim_end_matches("/v1/traces");
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let millis = either("TIMEOUT").and_then(|text| text.trim().parse().ok()).filter(|millis| *millis > 0);
        Ok(Some(Self {
            host: authority.host().trim_matches(['[', ']']).into(),
            port: uri.port_u16().unwrap_or(if is_tls { 443 } else { 80 }),
            is_tls,
            path: if is_whole { format!("{}{query}", uri.path()) } else { format!("{base}/v1/{signal}") },
            headers,
            timeout: Duration::from_millis(millis.unwrap_or(10_000)),
        }))
    }

    pub async fn post(&self, body: Bytes) -> Answer {
        match tokio::time::timeout(self.timeout, self.send(body)).await {
            Ok(Ok(response)) => Answer::of(&response, Timestamp::now()),
            Ok(Err(error)) => Answer::Busy { why: error.to_string(), pause: None },
            Err(_) => Answer::Busy { why: "it did not answer".into(), pause: None },
        }
    }

    async fn send(&self, body: Bytes) -> io::Result<Response<Bytes>> {
        let mut request = Request::post(&self.path);
        request.headers_mut().into_iter().for_each(|headers| headers.clone_from(&self.headers));
        let stream = TcpStream::connect((&*self.host, self.port)).await?;
        match self.is_tls {
            true => exchange(tls::connect(stream, &self.host).await?, request, body, MAX_ANSWER).await,
            false => exchange(stream, request, body, MAX_ANSWER).await,
        }
    }
}

/// A status with the collector's explanation, for a message.
pub fn describe(status: StatusCode, why: &str) -> String {
    let name = status.canonical_reason().map(|name| format!(" {name}")).unwrap_or_default();
    let why = if why.is_empty() { String::new() } else { format!(" ({why})") };
    format!("{}{name}{why}", status.as_u16())
}

impl Answer {
    fn of(response: &Response<Bytes>, now: Timestamp) -> Self {
        let status = response.status();
        if matches!(status.as_u16(), 429 | 502..=504) {
            let until = |date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok();
            let pause = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(|text| {
                text.parse().ok().map(Duration::from_secs).or_else(|| until(text)?.duration_since(now).try_into().ok())
            });
            let why = format!("it answered {}", describe(status, &explanation(response.body())));
            return Self::Busy { why, pause: pause.map(|pause| pause.min(MAX_PAUSE)) };
        }
        if !status.is_success() || status == BLOCKED {
            return Self::Refused { status, why: explanation(response.body()) };
        }
        let partial =
            serde_json::from_slice::<Value>(response.body()).unwrap_or_default().get("partialSuccess").cloned();
        let partial = partial.unwrap_or_default();
        // The protocol writes a 64-bit number as text, and takes a plain one too.
        let count = |key| partial[key].as_u64().or_else(|| partial[key].as_str()?.parse().ok());
        let rejected = count("rejectedLogRecords").or(count("rejectedSpans")).unwrap_or(0) as usize;
        Self::Taken { rejected, why: format!("{:.200}", partial["errorMessage"].as_str().unwrap_or_default()) }
    }
}

/// The expected values are those of the OTLP specification and of its page on exporters' configuration.
#[cfg(test)]
mod tests {
    use super::*;

    fn collector(address: &str, signal: &str, variables: &str) -> Result<Option<Collector>, SettingError> {
        let all = || variables.split(' ').filter_map(|pair| pair.split_once('='));
        let get =
            |name: &str| all().find(|(own, _)| own.replace('*', "OTEL_EXPORTER_OTLP_") == name).map(|it| it.1.into());
        Collector::new(address, signal, get)
    }

    #[test]
    fn the_standard_variables_say_where_each_signal_goes() {
        for (address, variables, wanted) in [
            ("", "*ENDPOINT=http://c:4318/mine/", ["c:4318/mine/v1/logs", "c:4318/mine/v1/traces"]),
            ("", "*ENDPOINT=https://c *TRACES_ENDPOINT=http://t:9", ["c:443/v1/logs", "t:9/"]),
            ("", "*LOGS_ENDPOINT=http://l/otlp/v1/logs", ["l:80/otlp/v1/logs", ""]),
            ("http://given", "*LOGS_ENDPOINT=http://l OTEL_TRACES_EXPORTER=none", ["given:80/v1/logs", ""]),
        ] {
            let place = |it: Collector| format!("{}:{}{}", it.host, it.port, it.path);
            let found = ["logs", "traces"]
                .map(|signal| collector(address, signal, variables).unwrap().map(place).unwrap_or_default());
            assert_eq!(found, wanted, "{variables}");
        }
        let logs = collector("http://c", "logs", "*HEADERS=a=1 *LOGS_HEADERS=b=x%20y *TIMEOUT=250").unwrap().unwrap();
        assert_eq!((logs.headers.get("a"), logs.headers["b"].as_bytes()), (None, &b"x y"[..]));
        assert_eq!(logs.timeout, Duration::from_millis(250));
        assert!(matches!(collector("", "logs", "*ENDPOINT=http://c:4317 *PROTOCOL=grpc"), Err(SettingError::Grpc)));
    }

    #[test]
    fn resource_attributes_are_decoded_and_cannot_rename_the_service() {
        let found = resource("team = a%2Cb, service.name=agent,").unwrap();
        assert_eq!((&found["team"], &found["service.name"]), (&"a,b".into(), &"sandrill".into()));
        for bad in ["team", "=a", "team=%ff"] {
            assert!(matches!(resource(bad), Err(SettingError::Attributes)), "{bad}");
        }
    }

    #[test]
    fn an_answer_says_what_was_rejected_and_how_long_to_wait() {
        let answer = |status, pause: &str, body: &'static str| {
            let response = Response::builder().status::<u16>(status).header("retry-after", pause).body(body.into());
            Answer::of(&response.unwrap(), "2027-01-01T00:00:00Z".parse().unwrap())
        };
        let partial = r#"{"partialSuccess":{"rejectedLogRecords":"3","errorMessage":"too old"}}"#;
        assert_eq!(answer(200, "", partial), Answer::Taken { rejected: 3, why: "too old".into() });
        assert_eq!(answer(200, "", r#"{"partialSuccess":{}}"#), Answer::Taken { rejected: 0, why: String::new() });
        let refused = |why: &str| Answer::Refused { status: StatusCode::INTERNAL_SERVER_ERROR, why: why.into() };
        assert_eq!(answer(500, "1", ""), refused(""));
        for body in [r#"{"code":13,"message":"no disk"}"#, "\x12\x07no disk", "no\x1bdisk\n"] {
            assert_eq!(answer(500, "1", body), refused("no disk"));
        }
        for (text, seconds) in [("7", Some(7)), ("Fri, 01 Jan 2027 00:00:09 GMT", Some(9)), ("soon", None)] {
            let Answer::Busy { pause, .. } = answer(429, text, "") else { panic!("{text}") };
            assert_eq!(pause, seconds.map(Duration::from_secs), "{text}");
        }
    }
}
