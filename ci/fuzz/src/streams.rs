//! What comes out of a sandbox, and so may be anything.

use arbitrary::{Arbitrary, Unstructured};
use sandrill_payloads::{Report, Surroundings};

use crate::wire::codec::{self, Wire};
use crate::wire::{FromGuest, ToGuest};

const MAX_FRAME: usize = 1 << 16;

/// A message has one form: what is read is written back as the same bytes, and no part of them is a message.
pub fn frames(bytes: &[u8]) {
    fn check<T: Wire>(bytes: &[u8]) {
        if let Ok(message) = codec::body::<T>(bytes) {
            assert_eq!(&codec::frame(&message)[codec::HEADER..], bytes);
            assert!(codec::body::<T>(&bytes[..bytes.len() - 1]).is_err());
        }
        let mut rest = bytes;
        if let Ok(message) = codec::read::<T>(&mut rest, MAX_FRAME) {
            assert_eq!(codec::frame(&message), bytes[..bytes.len() - rest.len()]);
        }
    }
    check::<FromGuest>(bytes);
    check::<ToGuest>(bytes);
}

pub fn report(bytes: &[u8]) {
    let report = Report::parse(bytes, "nonce");
    let mut rest = bytes.iter();
    assert!(report.output.iter().all(|byte| rest.any(|own| own == byte)), "output was made up");
    assert!(report.hello.is_none_or(|end| end <= bytes.len()));
    assert!(
        Surroundings::read(&report, true)
            .is_none_or(|found| found.mounts.iter().all(|mount| mount.source.is_absolute()))
    );
    if let Ok(pieces) = Arbitrary::arbitrary_take_rest(Unstructured::new(bytes)) {
        check_woven(pieces);
    }
}

/// Frames among a call's own output leave it as it was, and only they count.
fn check_woven(pieces: Vec<(&[u8], u8, [u64; 3])>) {
    // Longer than an input, so that the output cannot hold it.
    let nonce = "n".repeat(pieces.iter().map(|(text, ..)| text.len()).max().unwrap_or(0) + 1);
    let (mut woven, mut bare, mut own) = (Vec::new(), Vec::new(), Vec::new());
    for (text, kind, [step, a, b]) in pieces {
        let frame = format!("\n@@{nonce} {:x} {:x} {a:x} {b:x}\n", kind % 13, step % 20);
        woven.extend([text, frame.as_bytes()].concat());
        bare.extend(frame.as_bytes());
        own.extend(text);
    }
    let (woven, bare) = (Report::parse(&woven, &nonce), Report::parse(&bare, &nonce));
    assert_eq!(woven.hello.is_some(), bare.hello.is_some());
    let mut expected = bare;
    (expected.output, expected.hello) = (own, woven.hello);
    assert_eq!(woven, expected);
}
