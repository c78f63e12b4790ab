//! A `devcontainer.json`.

use sandrill_config::{Document, Problem, diagnostic};
use sandrill_judge::Reach;

use super::engine::Engine;
use super::error::Error;
use super::field::Field;
use super::model::Container;
use super::model::ImageName;
use super::values::Context;

/// The keys that hold the value of a flag, or a list of them. A later one wins, as the user of tools does.
const AS_FLAGS: [(&str, &str); 6] = [
    ("capAdd", "cap-add"),
    ("securityOpt", "security-opt"),
    ("privileged", "privileged"),
    ("init", "init"),
    ("containerUser", "user"),
    ("remoteUser", "user"),
];
const OTHERS: &str = "$schema build containerEnv context customizations dockerComposeFile dockerFile extensions features \
    image mounts name remoteEnv runArgs settings workspaceFolder workspaceMount";
const INERT: &str = "appPort forwardPorts hostRequirements initializeCommand onCreateCommand otherPortsAttributes \
    overrideCommand overrideFeatureInstallOrder portsAttributes postAttachCommand postCreateCommand postStartCommand \
    runServices secrets service shutdownAction updateContentCommand updateRemoteUserUID userEnvProbe waitFor";
/// Where its tools mount the project unless they are told otherwise.
const FOLDER: &str = "/workspaces/project";

pub(super) fn read(name: &str, text: &str, context: &mut Context) -> Result<Container, Problem> {
    // Comments and trailing commas become spaces, so each value keeps its line.
    let mut text = text.to_owned();
    json_strip_comments::strip(&mut text)
        .map_err(|_| Problem::new(name, diagnostic!("a comment or a text is not closed", "close it")))?;
    let document = Document::parse(name, text).map_err(super::unquoted)?;
    let root = Field::root(&document);
    if let Some(files) = root.get("dockerComposeFile")? {
        let hint = "give that file to --container, and this file's `service` to --service";
        return Err(files.problem(diagnostic!("this dev container is a service of a Compose file", "{hint}")));
    }
    let mut engine = Engine::new("a dev container", context);
    let read = AS_FLAGS.map(|(key, _)| key).join(" ") + " " + OTHERS;
    root.sort(&read, INERT, &mut engine.container)?;
    let folder =
        root.get("workspaceFolder")?.map_or(Ok(FOLDER.into()), |it| it.text().map(|it| respell(it, FOLDER)))?;
    let apply = |engine: &mut Engine, option: &str, text: &str, field: &Field| {
        let value = respell(text, &folder);
        let value = if option == "env" { value } else { field.check(engine.context.fill(&value))? };
        field.check(engine.apply(option, &value, &field.name))
    };
    match root.get("workspaceMount")? {
        Some(mount) if mount.is_zero() => {}
        Some(mount) => apply(&mut engine, "mount", mount.text()?, &mount)?,
        None => apply(&mut engine, "mount", &format!("type=bind,source=${{PWD}},target={FOLDER}"), &root)?,
    }
    for mount in root.items_at("mounts")? {
        let pairs = || mount.entries()?.into_iter().map(|(key, it)| Ok(format!("{key}={}", it.text()?))).collect();
        let parts: Result<Vec<String>, Problem> = if mount.is_map() { pairs() } else { Ok(vec![mount.text()?.into()]) };
        apply(&mut engine, "mount", &parts?.join(","), &mount)?;
    }
    if let Some(field) = root.get("runArgs")? {
        let words: Vec<String> = field.texts()?.iter().map(|word| respell(word, &folder)).collect();
        let mut words = words.iter().map(String::as_str).peekable();
        field.check(super::flags::apply(&mut words, &mut engine))?;
        field.check(words.next().map_or(Ok(()), |_| Err(Error::NotAFlag)))?;
    }
    for (key, option) in AS_FLAGS {
        let Some(field) = root.get(key)? else { continue };
        for value in if field.is_list() { field.items()? } else { vec![field] } {
            apply(&mut engine, option, value.text()?, &value)?;
        }
    }
    for variables in [root.get("containerEnv")?, root.get("remoteEnv")?].into_iter().flatten() {
        for (name, value) in variables.entries()? {
            apply(&mut engine, "env", &format!("{name}={}", value.text()?), &value)?;
        }
    }
    let container = &mut engine.container;
    if root.get("features")?.is_some_and(|features| features.all_entries().is_ok_and(|all| !all.is_empty())) {
        container.doubt(Reach::Everything, "features", "may add capabilities, mounts and variables");
    }
    container.launch.image = Some(match root.get("image")? {
        Some(image) => ImageName::Named(image.text()?.into()),
        None => ImageName::Built("devcontainer".into()),
    });
    container.launch.suits_an_engine = true;
    // Its tools run commands in a container that is up already, and so pass no entry point.
    container.launch.entrypoint = Some(Vec::new());
    container.reused = Some("a dev container serves many calls".into());
    container.leave_out(super::flags::IMAGE);
    Ok(engine.finish())
}

/// Turns a dev container's variables into Compose's. One of the host's that is not set is empty.
fn respell(text: &str, folder: &str) -> String {
    let mut parts = text.split("${");
    let start = parts.next().unwrap_or_default().replace('$', "$$");
    parts.fold(start, |done, part| {
        let (name, rest) = part.split_once('}').unwrap_or((part, ""));
        let value = match name.split(':').collect::<Vec<_>>()[..] {
            ["localWorkspaceFolder"] => "${PWD}".into(),
            ["containerWorkspaceFolder"] => folder.into(),
            ["localWorkspaceFolderBasename" | "containerWorkspaceFolderBasename"] => "project".into(),
            ["devcontainerId"] => "0".into(),
            ["localEnv" | "env", name, ref default @ ..] => format!("${{{name}:-{}}}", default.join(":")),
            _ => format!("${{{name}}}"),
        };
        done + &value + &rest.replace('$', "$$")
    })
}
