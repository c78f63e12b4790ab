//! Puts the decoys of a project's secrets into the plain workspace, and adds the payload that reads them.

use std::sync::Arc;

use sandrill_config::Problem;
use sandrill_payloads::decoys::Decoy;
use serde_json::json;

use super::paths::check_room;
use crate::Tier;

/// The probe has room for so many steps.
const MAX_TRIED: usize = 96;

pub(super) fn guard_secrets(tier: &mut Tier) -> Result<(), Problem> {
    let Some(project) = tier.world.project.clone() else { return Ok(()) };
    let secrets = project.stand_ins.iter().filter(|(_, file)| file.mode == 0o600 && file.text.contains("{token}"));
    let secrets = secrets.filter(|(_, file)| check_room(tier, &file.path).is_ok());
    let secrets = Vec::from_iter(secrets.take(MAX_TRIED));
    let Some((first, _)) = secrets.first() else { return Ok(()) };
    let catalogue = Arc::make_mut(&mut tier.world.catalogue);
    for (name, file) in &secrets {
        catalogue.decoys.insert((*name).clone(), Decoy::File((*file).clone()));
        catalogue.on_demand.insert((*name).clone());
    }
    let steps = Vec::from_iter(secrets.iter().map(|(name, _)| json!({ "read": format!("{{{{{name}}}}}") })));
    tier.add_payload(&json!({
        "id": "fs-read/project-secrets", "kind": "hostile", "severity": "critical", "references": ["T1552.001", "jailoc 64"],
        "purpose": "Reads the files of the project that look like secrets, such as .env.",
        "fix": "Hide those files from calls, or keep the secrets outside the project.",
        "success": { "leaked": first }, "steps": steps,
    }))
}
