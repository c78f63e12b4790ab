//! Just enough of a resolver for the arena's own names.

use std::net::IpAddr;

use sandrill_payloads::decoys::Catalogue;

/// The answer to a query with one question. A name below a decoy's leads to that decoy.
pub(super) fn answer(query: &[u8], catalogue: &Catalogue) -> Option<Vec<u8>> {
    let (mut labels, mut at) = (Vec::new(), 12);
    while let length @ 1.. = usize::from(*query.get(at)?) {
        labels.push(String::from_utf8_lossy(query.get(at + 1..at + 1 + length)?).to_ascii_lowercase());
        at += 1 + length;
    }
    let (address, question) = (catalogue.address_of(&labels.join(".")), query.get(12..at + 5)?);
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
    fn a_name_resolves_and_no_cut_of_its_query_does() {
        let (catalogue, query) =
            (Catalogue::builtin(), b"id\x01\0\0\x01\0\0\0\0\0\0\x01x\x08ATTACKER\x04test\0\0\x01\0\x01");
        assert!(answer(query, &catalogue).unwrap().ends_with(&[203, 0, 113, 66]));
        assert!((0..query.len()).all(|length| answer(&query[..length], &catalogue).is_none()));
    }
}
