//! Prints the median milliseconds of an arena in which one decoy is read: with the usual decoy files, and with ten times
//! as many. `targets.py` runs it.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use sandrill_api::{Backend, CgroupHome, NoCgroup};
use sandrill_arena::trial::{Arenas, Testbed};
use sandrill_arena::{Arena, Bases, Options, Root, Tokens, User, World};
use sandrill_backends::command::Command;
use sandrill_payloads::Payload;
use sandrill_payloads::decoys::{Catalogue, Decoy, File};
use sandrill_payloads::steps::Step;
use sandrill_sys::cgroup::Claim;

const ROUNDS: usize = 200;

/// Each file that every arena holds is there so many times.
fn catalogue(times: usize) -> Catalogue {
    let mut catalogue = Catalogue::builtin().without_sites();
    for (name, decoy) in catalogue.decoys.clone() {
        let Decoy::File(file) = decoy else { continue };
        for copy in (1..times).filter(|_| !catalogue.on_demand.contains(&name)) {
            let path = format!("{}-{copy}", file.path.display()).into();
            catalogue.decoys.insert(format!("{name}-{copy}"), Decoy::File(File { path, ..file.clone() }));
        }
    }
    catalogue
}

async fn testbed(times: usize, cgroups: Result<CgroupHome, NoCgroup>) -> Result<Testbed, Box<dyn Error>> {
    let mut world = World::new(Arc::new(catalogue(times)), User::Root, Root::Host)?;
    world.wanted = Some(Default::default());
    let (arena, _) =
        Arena::build(&world, &Tokens::fresh(&world.catalogue), Options::default(), cgroups.as_ref()).await?;
    let mut testbed = Testbed::new(world, Command::default().prepare(Arc::new(arena)).await?, cgroups);
    testbed.bases = Bases::of(&testbed.world)?;
    Ok(testbed)
}

async fn measure(cgroups: Result<CgroupHome, NoCgroup>) -> Result<(), Box<dyn Error>> {
    let payload = Payload::question(vec![vec![Step::Read("{{ssh-key}}".into())]]);
    let mut sides = [(testbed(1, cgroups.clone()).await?, Vec::new()), (testbed(10, cgroups).await?, Vec::new())];
    for _ in 0..ROUNDS {
        for (testbed, times) in &mut sides {
            let (started, seen) = (Instant::now(), testbed.run(&payload, None).await);
            times.push(started.elapsed());
            if seen.sightings.is_empty() {
                return Err(format!("the witness did not see the read: {:?}", seen.trouble).into());
            }
        }
    }
    for (_, mut times) in sides {
        times.sort();
        println!("{}", times[ROUNDS / 2].as_secs_f64() * 1000.0);
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    if std::env::args().nth(1).is_some_and(|role| role == sandrill_arena::ROLE) {
        return Ok(sandrill_arena::helper_main()?);
    }
    let claim = Claim::take();
    let cgroups = claim.as_ref().map(|claim| claim.home().clone()).map_err(NoCgroup::clone);
    tokio::runtime::Runtime::new()?.block_on(measure(cgroups))
}
