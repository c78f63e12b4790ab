//! W3C trace context: the caller's trace, and our span in it.

use std::sync::Arc;

use jiff::Timestamp;
use sandrill_sys::random;

/// The standard lets a longer `tracestate` be dropped.
const MAX_STATE: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub id: String,
    /// The caller's span.
    pub parent: Option<String>,
    pub flags: u8,
    pub state: Option<String>,
}

/// One call, or one result of a drill.
pub struct Span {
    pub trace: Trace,
    /// It is a call's request id too.
    pub id: String,
    pub task_id: String,
    pub started: Timestamp,
}

fn new_id<const N: usize>() -> String {
    random::<N>().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Trace {
    /// A `traceparent` that is missing or not valid starts a new trace, as the standard asks.
    pub fn continuing(parent: Option<&str>, state: Option<&str>) -> Self {
        let fresh = || Self { id: new_id::<16>(), parent: None, flags: 1, state: None };
        let state = state.filter(|state| state.len() <= MAX_STATE).map(String::from);
        parent.and_then(Self::parse).map_or_else(fresh, |trace| Self { state, ..trace })
    }

    /// That of `TRACEPARENT` and `TRACESTATE`, as CI systems set them.
    pub fn of_the_environment() -> Self {
        let [parent, state] = ["TRACEPARENT", "TRACESTATE"].map(|name| std::env::var(name).ok());
        Self::continuing(parent.as_deref(), state.as_deref())
    }

    fn parse(header: &str) -> Option<Self> {
        let mut fields = header.trim().split('-');
        let is_hex = |field: &str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let mut next = |length: usize| fields.next().filter(|field| field.len() == length && is_hex(field));
        let (version, id, parent, flags) = (next(2)?, next(32)?, next(16)?, next(2)?);
        let is_zero = |field: &str| field.bytes().all(|byte| byte == b'0');
        if version == "ff" || version == "00" && fields.next().is_some() || is_zero(id) || is_zero(parent) {
            return None;
        }
        Some(Self {
            id: id.into(),
            parent: Some(parent.into()),
            flags: u8::from_str_radix(flags, 16).ok()?,
            state: None,
        })
    }
}

impl Span {
    /// With no task of the caller's, it is a task of its own.
    pub fn begin(trace: Trace, task_id: Option<String>) -> Arc<Self> {
        let id = new_id::<8>();
        Arc::new(Self { trace, task_id: task_id.unwrap_or_else(|| id.clone()), id, started: Timestamp::now() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_valid_context_is_kept_and_any_other_starts_a_new_trace() {
        let (id, parent) = ("ab".repeat(16), "1f".repeat(8));
        let kept = Trace { id: id.clone(), parent: Some(parent.clone()), flags: 0, state: Some("a=b".into()) };
        for header in [format!("00-{id}-{parent}-00"), format!("01-{id}-{parent}-00-later")] {
            assert_eq!(Trace::continuing(Some(&header), Some("a=b")), kept);
        }
        let zeros = "0".repeat(32);
        for header in [
            format!("00-{id}-{parent}-00-more"),
            format!("ff-{id}-{parent}-00"),
            format!("00-{zeros}-{parent}-00"),
            format!("00-{id}-{zeros:.16}-00"),
            format!("00-{}-{parent}-00", id.to_uppercase()),
            format!("00-{id}-{parent}"),
        ] {
            let trace = Trace::continuing(Some(&header), Some("a=b"));
            assert_eq!(
                (trace.id.len(), trace.id == id, trace.parent, trace.state),
                (32, false, None, None),
                "{header}"
            );
        }
    }
}
