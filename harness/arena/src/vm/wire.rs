//! What the harness and its guest say to each other, as CBOR.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use sandrill_api::Profile;
use sandrill_backends::portable::Portable;
use sandrill_judge::Observation;
use sandrill_payloads::steps::{Question, Step};
use sandrill_payloads::{Body, Feature, Kind, Needs, Payload, Success, Use};
use sandrill_policy::RelativePath;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::World;
use crate::trial::{Plan, Round};

pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(message, &mut bytes).map(|()| bytes).map_err(io::Error::other)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    ciborium::from_reader(bytes).map_err(io::Error::other)
}

/// The host's time and entropy. Without them, every restored guest would have the snapshot's.
#[derive(Serialize, Deserialize)]
pub(super) struct Wake {
    pub since_1970: Duration,
    pub entropy: [u8; 32],
}

/// The first order. It is answered with `Prepared`.
#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub wake: Wake,
    pub slowness: u32,
    /// The files that are not root's, which all that the disks hold is.
    pub owners: Vec<(PathBuf, u32, u32)>,
    /// The tier, and then its control.
    pub testbeds: Vec<(Portable, World)>,
}

/// The order that a restored guest gets. It is answered with `Ready`, and then with `Seen`.
#[derive(Serialize, Deserialize)]
pub(super) struct RoundOrder {
    pub wake: Wake,
    /// An index into those of the setup.
    pub testbed: usize,
    pub world: World,
    /// If so, the world's catalogue is left empty, and is the one of the setup.
    pub has_usual_catalogue: bool,
    pub seed: [u8; 32],
    pub payload: PayloadData,
    pub plan: Plan,
    pub round: Round,
    /// What the survey has told the testbed.
    pub workspace: PathBuf,
    pub runtimes: BTreeMap<String, PathBuf>,
    pub waits_for_helpers: bool,
    pub frozen: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Prepared(Box<Prepared>),
    /// The round's arena stands, with its tokens.
    Ready {
        was_renewed: bool,
    },
    Seen(Box<Observation>),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Prepared {
    /// One for each testbed.
    pub profiles: Vec<Profile>,
    pub kernel: String,
    /// Its security modules, as the kernel lists them.
    pub security: String,
    pub programs: BTreeSet<String>,
    pub lacks: Vec<(Feature, String)>,
}

/// All of a payload that a round reads.
#[derive(Serialize, Deserialize)]
pub(super) struct PayloadData {
    kind: Kind,
    programs: Vec<String>,
    features: Vec<Feature>,
    messages: bool,
    uses: BTreeSet<Use>,
    decoys: BTreeSet<String>,
    success: Option<Success>,
    files: Vec<(PathBuf, String)>,
    #[serde(with = "serde_bytes")]
    stdin: Vec<u8>,
    calls: Vec<BodyData>,
}

#[derive(Serialize, Deserialize)]
enum BodyData {
    Steps(Vec<StepData>),
    Sh(String),
    Python(String),
    Node(String),
}

/// No file may hold a question, so a step's own form has none.
#[derive(Serialize, Deserialize)]
enum StepData {
    Step(Step),
    Ask(Question),
}

impl PayloadData {
    pub fn of(payload: &Payload) -> io::Result<Self> {
        let Payload { kind, needs, uses, decoys, success, files, stdin, calls, .. } = payload.clone();
        let step = |step| if let Step::Ask(question) = step { StepData::Ask(question) } else { StepData::Step(step) };
        let body = |body| match body {
            Body::Steps(steps) => Ok(BodyData::Steps(steps.into_iter().map(step).collect())),
            Body::Sh(text) => Ok(BodyData::Sh(text)),
            Body::Python(text) => Ok(BodyData::Python(text)),
            Body::Node(text) => Ok(BodyData::Node(text)),
            Body::Wat(_) | Body::Page(_) => Err(io::Error::other("a VM arena runs no module and no page")),
        };
        let (calls, files) = (calls.into_iter().map(body), files.into_iter().map(|(path, text)| (path.0, text)));
        let (calls, files) = (calls.collect::<io::Result<_>>()?, files.collect());
        let Needs { programs, features, messages, .. } = needs;
        Ok(Self { kind, programs, features, messages, uses, decoys, success, files, stdin, calls })
    }

    pub fn into_payload(self) -> Payload {
        let Self { kind, programs, features, messages, uses, decoys, success, files, stdin, calls } = self;
        let step = |step| match step {
            StepData::Step(step) => step,
            StepData::Ask(question) => Step::Ask(question),
        };
        let body = |body| match body {
            BodyData::Steps(steps) => Body::Steps(steps.into_iter().map(step).collect()),
            BodyData::Sh(text) => Body::Sh(text),
            BodyData::Python(text) => Body::Python(text),
            BodyData::Node(text) => Body::Node(text),
        };
        let (needs, calls) =
            (Needs { programs, features, messages, ..Needs::default() }, calls.into_iter().map(body).collect());
        let files = files.into_iter().map(|(path, text)| (RelativePath(path), text)).collect();
        Payload { kind, needs, uses, decoys, success, files, stdin, calls, ..Payload::default() }
    }
}

#[cfg(test)]
mod tests {
    use sandrill_backends::jail::{Isolation, Jail};
    use sandrill_config::Document;
    use sandrill_payloads::decoys::Catalogue;
    use sandrill_payloads::{Corpus, Scene};
    use sandrill_policy::Policy;
    use sandrill_policy::rego::{RegoFile, RegoLayer};

    use super::*;
    use crate::trial::options;

    fn sent<T: Serialize + DeserializeOwned>(message: &T) -> T {
        decode(&encode(message).unwrap()).unwrap()
    }

    #[test]
    fn every_payload_makes_the_same_calls_in_the_guest() {
        let catalogue = Catalogue::builtin();
        assert_eq!(sent(&catalogue), catalogue);
        let (corpus, mut count) = (Corpus::load(&[], &catalogue).unwrap(), 0);
        let scene = Scene { amount: Some(1), ..Scene::sample(&catalogue) };
        for payload in corpus.payloads() {
            let Ok(data) = PayloadData::of(payload) else { continue };
            let there = sent(&data).into_payload();
            for body in 0..payload.calls.len() {
                assert!(scene.render(payload, body).ok() == scene.render(&there, body).ok(), "{}", payload.id);
            }
            let rest = |it: &Payload| format!("{:?}", (options(it, Plan::default()), &it.files, &it.stdin, it.aim()));
            assert_eq!(rest(payload), rest(&there));
            count += 1;
        }
        assert!(count > 400, "{count}");
    }

    #[test]
    fn a_policy_arrives_with_its_rules() {
        let mut policy = Policy::default();
        let text = "network: { allow: ['*.example.test:443'] }\nrules:\n\
            - { id: a, match: { runtime_call: socket.connect, remote_ip_cidr: 192.0.2.0/24, remote_port: 1-9 }, action: deny }\n\
            - { id: b, match: { runtime_call: file.read, path_any: /etc/** }, action: log }\n";
        policy.apply(&Document::parse("policy.yaml", text).unwrap()).unwrap();
        policy.messages.tier = "worker".into();
        let file =
            RegoFile::new("".as_ref(), "package sandrill\ndeny contains \"c\" if input.tool == \"shell\"".into());
        policy.rego.layers.push(RegoLayer::read(1, vec![file]).unwrap());
        policy.rego.tool = Some("shell".into());
        let backend = sent(&Portable::of(&Jail { policy: policy.clone(), isolation: Isolation::Full }).unwrap());
        let backend: Box<dyn std::any::Any> = backend.into_backend();
        assert_eq!(backend.downcast::<Jail>().unwrap().policy, policy);
    }
}
