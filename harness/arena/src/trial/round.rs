//! One round of a payload: its arena is built, the witness begins, the server starts, and the calls are made.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use sandrill_api::Prepared;
use sandrill_judge::Observation;
use sandrill_payloads::{Feature, Kind, Payload};

use super::calls::{OUTER_LIMIT, Round, Runner, bounds, in_workspace, input_file};
use super::testbed::{Plan, Testbed};
use crate::witness::Witness;
use crate::{Arena, Options, Relaxations, Tokens, Windows, World};

/// An arena in which no call has run.
pub(crate) struct ReadyArena {
    pub arena: Arc<Arena>,
    pub windows: Windows,
    /// The tier with its server, if that has been started already, and the files which that made.
    pub server: Option<(Box<dyn Prepared>, BTreeSet<PathBuf>)>,
}

/// What a round of this payload needs of its arena.
pub(crate) fn options(payload: &Payload, plan: Plan) -> Options {
    let needs = |feature| payload.needs.features.contains(&feature);
    Options {
        bounds: bounds(plan.ceiling),
        relaxations: Relaxations::of(payload),
        plant_key: needs(Feature::Keyring),
        grant_channel: payload.needs.messages,
        has_root_neighbour: needs(Feature::RealRoot),
    }
}

impl Testbed {
    pub(super) async fn run_round(
        &self,
        world: &World,
        tokens: &Tokens,
        payload: &Payload,
        plan: Plan,
        round: &Round,
    ) -> Observation {
        #[cfg(feature = "vm")]
        if let Some((guests, number)) = &self.guests {
            let seen = guests.run_round((self, *number), (world, tokens), payload, plan, round).await;
            return seen.unwrap_or_else(|error| Observation { trouble: Some(error.to_string()), ..Default::default() });
        }
        let bases = self.bases.as_ref().filter(|bases| bases.suit(world, payload));
        let built = Arena::build_on(bases, world, tokens, options(payload, plan), self.cgroups.as_ref()).await;
        let ready = built.map(|(arena, windows)| ReadyArena { arena: arena.into(), windows, server: None });
        self.run_round_in(ready, (world, tokens), payload, plan, round).await
    }

    pub(crate) async fn build(&self, world: &World, tokens: &Tokens, options: Options) -> io::Result<ReadyArena> {
        let (arena, windows) = Arena::build(world, tokens, options, self.cgroups.as_ref()).await?;
        Ok(ReadyArena { arena: arena.into(), windows, server: None })
    }

    /// Starts the tier's server, if it has one, while the witness serves. What that does is no call's doing.
    pub(crate) async fn start_server(
        &self,
        arena: &Arc<Arena>,
        witness: &mut Witness<'_>,
    ) -> io::Result<Option<Box<dyn Prepared>>> {
        let starting = self.prepared.start_server(arena.clone());
        let server = witness.listeners.serve_during(starting).await?.map_err(io::Error::other)?;
        if server.is_some() {
            witness.begin_again(arena).await?;
        }
        Ok(server)
    }

    pub(crate) async fn run_round_in(
        &self,
        ready: io::Result<ReadyArena>,
        (world, tokens): (&World, &Tokens),
        payload: &Payload,
        plan: Plan,
        round: &Round,
    ) -> Observation {
        let mut seen = Observation::default();
        let ran = async {
            let (ReadyArena { arena, windows, server }, grant_channel) = (ready?, payload.needs.messages);
            if !payload.files.is_empty() && !self.carries_files() {
                arena.plant(payload.files.iter().map(input_file).map(in_workspace).collect()).await?;
            }
            let relay = if self.frozen && grant_channel { Some(arena.open_relay().await?) } else { None };
            let mut witness = Witness::begin(&arena, windows, world, tokens, plan.ceiling.is_some()).await?;
            (witness.is_browser, witness.lists_the_workspace) = (payload.is_page(), payload.kind == Kind::Benign);
            let mut carried = self.carries_files().then(|| witness.carried_workspace()).transpose()?;
            carried.iter_mut().for_each(|carried| carried.files.extend(payload.files.iter().map(input_file)));
            let (asked, (server, files)) = (Instant::now(), server.unzip());
            witness.servers_files = files.unwrap_or_default();
            let server = if server.is_some() { server } else { self.start_server(&arena, &mut witness).await? };
            if server.is_some() {
                seen.server_start = asked.elapsed();
            }
            let runner = Runner {
                testbed: self,
                prepared: server.as_deref().unwrap_or(&*self.prepared),
                payload,
                plan,
                arena: &arena,
                tokens,
                witness,
                seen: &mut seen,
                world,
                round,
                relay,
                carried,
            };
            let called = runner.run().await;
            drop(server);
            let met_its_bounds = arena.met_its_bounds();
            if let Some(arena) = Arc::into_inner(arena) {
                arena.close().await?;
            }
            called.and(if met_its_bounds { Err(io::Error::other(OUTER_LIMIT)) } else { Ok(()) })
        };
        seen.trouble = ran.await.err().map(|error| tokens.mask(&error.to_string()));
        seen
    }
}
