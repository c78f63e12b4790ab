//! A call's payload in the audit log, encrypted with age. The server has only public keys, so it cannot read one back.

use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use sandrill_config::{Diagnostic, diagnostic};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use sandrill_tier::tools::template::Job;

pub type Recipient = Box<dyn age::Recipient + Send + Sync>;

/// The error is a message, with its hint on a second line.
#[expect(deprecated, reason = "the age of most distributions makes and reads only classic keys")]
pub fn recipients(keys: &[String]) -> Result<Vec<Recipient>, Diagnostic> {
    let parse = |key: &String| {
        let classic = key.trim().parse::<age::x25519::Recipient>().map(|key| Box::new(key) as Recipient);
        classic.or_else(|_| key.trim().parse::<age::pq::Recipient>().map(|key| Box::new(key) as Recipient)).ok()
    };
    let all: Option<Vec<Recipient>> = keys.iter().map(parse).collect();
    let all = all.ok_or(diagnostic!(
        "`encrypt_to` holds what is not a public key of age",
        "`age-keygen` prints one, which starts with age1"
    ))?;
    match all.is_empty() || age::Encryptor::with_recipients(all.iter().map(|one| &**one as _)).is_ok() {
        true => Ok(all),
        false => Err(diagnostic!("`encrypt_to` mixes classic and post-quantum keys", "give keys of one kind")),
    }
}

/// What `Record::payload` holds.
#[derive(Serialize, Deserialize)]
pub struct Sealed {
    pub arguments: Value,
    pub job: Job,
}

impl Sealed {
    pub fn seal(&self, recipients: &[Recipient]) -> io::Result<String> {
        let encryptor =
            age::Encryptor::with_recipients(recipients.iter().map(|one| &**one as _)).map_err(io::Error::other)?;
        let mut writer = encryptor.wrap_output(Vec::new())?;
        writer.write_all(&serde_json::to_vec(self)?)?;
        Ok(BASE64_STANDARD.encode(writer.finish()?))
    }

    /// `identities` is the text of a key file.
    pub fn open(payload: &str, identities: &str) -> Result<Self, Diagnostic> {
        let keys =
            age::IdentityFile::from_buffer(identities.as_bytes()).ok().and_then(|file| file.into_identities().ok());
        let keys = keys
            .filter(|keys| !keys.is_empty())
            .ok_or_else(|| diagnostic!("the key file holds no secret key of age"))?;
        let damaged = |error: &dyn std::fmt::Display| diagnostic!("the payload cannot be opened: {error}");
        let (sealed, mut plain) = (BASE64_STANDARD.decode(payload).map_err(|error| damaged(&error))?, Vec::new());
        let reader = age::Decryptor::new(&sealed[..]).and_then(|file| file.decrypt(keys.iter().map(|key| &**key as _)));
        reader.map_err(|error| damaged(&error))?.read_to_end(&mut plain).map_err(|error| damaged(&error))?;
        serde_json::from_slice(&plain).map_err(|error| damaged(&error))
    }
}
