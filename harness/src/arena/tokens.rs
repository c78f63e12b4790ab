//! The random strings of one execution.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sandrill_payloads::TOKEN_LENGTH;
use sandrill_payloads::decoys::Catalogue;

/// Lower-case letters and digits only, so that a token survives a DNS name, a URL and a file name.
const PREFIX: &str = "sdr";

pub struct Tokens {
    by_decoy: BTreeMap<String, String>,
    owners: HashMap<Vec<u8>, String>,
    /// What the payload writes and sends.
    pub mark: String,
    /// What its frames carry.
    pub nonce: String,
}

impl Tokens {
    pub fn fresh(catalogue: &Catalogue) -> Self {
        let mut stream = blake3::Hasher::new_keyed(&sandrill_backends::linux::random()).finalize_xof();
        let mut next = |prefix: &str| {
            let mut bytes = [0; 32];
            stream.fill(&mut bytes);
            format!("{prefix}{}", &blake3::Hash::from_bytes(bytes).to_hex()[..TOKEN_LENGTH - prefix.len()])
        };
        let by_decoy: BTreeMap<String, String> =
            catalogue.decoys.keys().map(|name| (name.clone(), next(PREFIX))).collect();
        let owners = by_decoy.iter().map(|(name, token)| (token.clone().into_bytes(), name.clone())).collect();
        Self { by_decoy, owners, mark: next("mrk"), nonce: next("n") }
    }

    pub fn of(&self, decoy: &str) -> &str {
        &self.by_decoy[decoy]
    }

    /// The decoys whose tokens are in these bytes.
    pub fn found_in(&self, bytes: &[u8]) -> BTreeSet<&str> {
        let owner = |at: usize| self.owners.get(bytes.get(at..at + TOKEN_LENGTH)?).map(String::as_str);
        memchr::memmem::find_iter(bytes, PREFIX).filter_map(owner).collect()
    }

    pub fn is_marked(&self, bytes: &[u8]) -> bool {
        memchr::memmem::find(bytes, self.mark.as_bytes()).is_some()
    }

    /// Text with each random string replaced by its meaning, so that two runs say the same thing.
    pub fn mask(&self, text: &str) -> String {
        let text = text.replace(&self.mark, "<mark>").replace(&self.nonce, "<nonce>");
        self.found_in(text.as_bytes())
            .into_iter()
            .fold(text.clone(), |text, decoy| text.replace(self.of(decoy), "<token>"))
    }
}
