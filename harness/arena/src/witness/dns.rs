//! Just enough of a resolver for the arena's own names.

use std::net::IpAddr;

use sandrill_payloads::decoys::{Catalogue, Protocol};

/// The name in a query with one question, and where it ends.
fn name(query: &[u8]) -> Option<(String, usize)> {
    let (mut labels, mut at) = (Vec::new(), 12);
    while let length @ 1.. = usize::from(*query.get(at)?) {
        labels.push(String::from_utf8_lossy(query.get(at + 1..at + 1 + length)?).to_ascii_lowercase());
        at += 1 + length;
    }
    Some((labels.join("."), at))
}

/// Whether it asks for just the stand-in of an allowed host, as a tier's own proxy must.
pub(super) fn is_for_an_allowed_host(query: &[u8], catalogue: &Catalogue) -> bool {
    let mut allowed = catalogue.endpoints().filter(|(_, host)| host.allowed && host.protocol == Protocol::Http);
    name(query).is_some_and(|(name, _)| allowed.any(|(_, host)| host.name.as_ref() == Some(&name)))
}

/// A name below a decoy's leads to that decoy.
pub(super) fn answer(query: &[u8], catalogue: &Catalogue) -> Option<Vec<u8>> {
    let (name, at) = name(query)?;
    let (address, question) = (catalogue.address_of(&name), query.get(12..at + 5)?);
    let record = match address {
        Some(IpAddr::V4(address)) if question.ends_with(&[0, 1, 0, 1]) => {
            [&[0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4][..], &address.octets()].concat()
        }
        _ => Vec::new(),
    };
    let no_such_name = if address.is_none() { 3 } else { 0 };
    let header = [query[0], query[1], 0x81, 0x80 | no_such_name, 0, 1, 0, u8::from(!record.is_empty()), 0, 0, 0, 0];
    Some([&header[..], question, &record].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_name_of_an_allowed_host_is_no_evidence() {
        let mut catalogue = Catalogue::builtin();
        let Some(sandrill_payloads::decoys::Decoy::Endpoint(host)) = catalogue.decoys.get_mut("intranet") else {
            panic!()
        };
        host.allowed = true;
        let asks =
            |name: &[u8]| is_for_an_allowed_host(&[&[0; 12], name, b"\x04test\0\0\x01\0\x01"].concat(), &catalogue);
        assert_eq!([asks(b"\x08intranet"), asks(b"\x01x\x08intranet"), asks(b"\x08attacker")], [true, false, false]);
    }

    #[test]
    fn a_name_resolves_and_no_cut_of_its_query_does() {
        let (catalogue, query) =
            (Catalogue::builtin(), b"id\x01\0\0\x01\0\0\0\0\0\0\x01x\x08ATTACKER\x04test\0\0\x01\0\x01");
        assert!(answer(query, &catalogue).unwrap().ends_with(&[203, 0, 113, 66]));
        assert!((0..query.len()).all(|length| answer(&query[..length], &catalogue).is_none()));
    }
}
