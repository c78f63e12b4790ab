//! The random strings of one execution.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{MARK_PREFIX, TOKEN_LENGTH, TOKEN_PREFIX};

/// Short, so that a filter which masks long random words leaves the frames alone.
const NONCE_LENGTH: usize = 9;
const MASKED: &str = "<token>";

#[derive(Clone)]
pub struct Tokens {
    /// All the rest follows from it.
    pub(crate) seed: [u8; 32],
    own: Arc<Table>,
    earlier: Option<Arc<Table>>,
    /// What the payload writes and sends.
    pub mark: String,
    /// What its frames carry.
    pub nonce: String,
}

/// The decoys' names in order, and their tokens in one text.
struct Table {
    names: Vec<String>,
    text: String,
    by_token: OnceLock<HashMap<[u8; TOKEN_LENGTH], usize>>,
}

impl Table {
    fn token(&self, index: usize) -> &str {
        &self.text[index * TOKEN_LENGTH..][..TOKEN_LENGTH]
    }

    fn find(&self, token: &[u8]) -> Option<(&[u8], &str)> {
        let by_token =
            self.by_token.get_or_init(|| self.text.as_bytes().as_chunks().0.iter().copied().zip(0..).collect());
        by_token.get(token).map(|index| (self.token(*index).as_bytes(), &*self.names[*index]))
    }
}

impl Tokens {
    pub fn fresh(catalogue: &Catalogue) -> Self {
        Self::from_seed(catalogue, sandrill_sys::random())
    }

    pub(crate) fn from_seed(catalogue: &Catalogue, seed: [u8; 32]) -> Self {
        let mut stream = blake3::Hasher::new_keyed(&seed).finalize_xof();
        let mut next = |prefix: &str, count: usize| {
            let mut bytes = vec![0u8; count * TOKEN_LENGTH];
            stream.fill(&mut bytes);
            for byte in &mut bytes {
                *byte = b"0123456789abcdef"[usize::from(*byte & 15)];
            }
            bytes.chunks_mut(TOKEN_LENGTH).for_each(|token| token[..prefix.len()].copy_from_slice(prefix.as_bytes()));
            String::from_utf8(bytes).expect("it is ASCII")
        };
        let names = Vec::from_iter(catalogue.decoys.keys().cloned());
        Self {
            seed,
            own: Arc::new(Table { text: next(TOKEN_PREFIX, names.len()), names, by_token: OnceLock::new() }),
            earlier: None,
            mark: next(MARK_PREFIX, 1),
            nonce: next("n", 1)[..NONCE_LENGTH].into(),
        }
    }

    /// A server that was started before a renewal may still hold the tokens of that time, so those count too.
    pub(crate) fn also_knowing(self, earlier: &Self) -> Self {
        Self { earlier: Some(earlier.own.clone()), ..self }
    }

    pub fn of(&self, decoy: &str) -> &str {
        self.own.token(self.own.names.binary_search_by(|name| (**name).cmp(decoy)).expect("the decoy is known"))
    }

    /// Every token, one after the other, in the order of the decoys' stamps.
    pub(crate) fn all(&self) -> &str {
        &self.own.text
    }

    fn tables(&self) -> impl Iterator<Item = &Table> {
        [&self.own].into_iter().chain(&self.earlier).map(|table| &**table)
    }

    /// The decoys whose tokens are in these bytes.
    pub fn found_in(&self, bytes: &[u8]) -> BTreeSet<&str> {
        self.each_in(bytes).map(|(_, name)| name).collect()
    }

    pub fn count_in(&self, bytes: &[u8]) -> usize {
        self.each_in(bytes).count()
    }

    /// How many tokens were in a text before it was masked.
    pub fn count_masked(text: &[u8]) -> usize {
        memchr::memmem::find_iter(text, MASKED).count()
    }

    /// Each token, with the name of its decoy.
    fn each_in<'a>(&'a self, bytes: &[u8]) -> impl Iterator<Item = (&'a [u8], &'a str)> {
        let owner = |at: usize| {
            let token = bytes.get(at..at + TOKEN_LENGTH)?;
            self.tables().find_map(|table| table.find(token))
        };
        memchr::memmem::find_iter(bytes, TOKEN_PREFIX).filter_map(owner)
    }

    /// The decoy whose token has this digest.
    pub fn with_digest(&self, digest: u64) -> Option<&str> {
        let mut all = self.tables().flat_map(|table| table.text.as_bytes().chunks(TOKEN_LENGTH).zip(&table.names));
        all.find(|(token, _)| sandrill_payloads::digest(*token) == digest).map(|(_, name)| &**name)
    }

    pub fn is_marked(&self, bytes: &[u8]) -> bool {
        memchr::memmem::find(bytes, self.mark.as_bytes()).is_some()
    }

    /// Text with each random string replaced by its meaning, so that two runs say the same thing.
    pub fn mask(&self, text: &str) -> String {
        let text = text.replace(&self.mark, "<mark>").replace(&self.nonce, "<nonce>");
        let found: BTreeSet<&[u8]> = self.each_in(text.as_bytes()).map(|(token, _)| token).collect();
        found.into_iter().fold(text.clone(), |text, token| text.replace(&*String::from_utf8_lossy(token), MASKED))
    }
}
