//! Firecracker: one processor, a read-only disk, and a vsock for the channel.

pub(super) mod api;

use std::fs::File;
use std::io;

use api::Api;
use async_trait::async_trait;
use hyper::Method;
use sandrill_api::{Error, Launcher};
use serde_json::{Value, json};

use super::jailer;
use super::media::{self, Snapshot};
use super::monitor::{Control, Machine, Running, by_number, excerpt};

/// The monitor's descriptors. A snapshot names the root by its number.
const KERNEL: usize = 3;
const INITRAMFS: usize = 4;
const ROOT: usize = 5;
const MEMORY: usize = 6;
const STATE: usize = 7;

/// Boots a guest, or with a snapshot restores one.
pub(super) async fn start(
    machine: &Machine,
    from: Option<&Snapshot>,
    launcher: &dyn Launcher,
) -> Result<Running, Error> {
    let spawn = async {
        let files: [File; 2] = match from {
            Some(snapshot) => [media::reopen(&snapshot.memory)?, media::reopen(&snapshot.state)?],
            None => [media::new_file("memory")?, media::new_file("state")?],
        };
        let mut fds = machine.media.fds()?;
        fds.extend([files[0].try_clone()?.into(), files[1].try_clone()?.into()]);
        let arguments = ["--api-sock", api::SOCKET, "--level", "Error"].map(String::from).into();
        let monitor = machine.spawn(launcher, arguments, fds).await?;
        io::Result::Ok((Api::new(monitor.process.folder.try_clone()?), monitor, files))
    };
    let (api, mut monitor, files) = spawn.await.map_err(Error::during("start Firecracker"))?;
    let begin = async {
        let mut version = String::new();
        if from.is_some() {
            restore(&api).await?;
        } else {
            let said = api.request(Method::GET, "/version", Value::Null).await?;
            version = format!("Firecracker {}", excerpt(said["firecracker_version"].as_str().unwrap_or("").as_bytes()));
            boot(&api, machine).await?;
        }
        Ok((api.channel().await?, version))
    };
    let action = if from.is_some() { "restore a guest" } else { "boot a guest" };
    let (channel, version) = monitor.attend(action, machine.patience, begin).await?;
    Ok(Running { monitor, channel, control: Box::new(Firecracker { api, files, version }) })
}

async fn boot(api: &Api, machine: &Machine) -> io::Result<()> {
    let path = if machine.confinement.helper == jailer::HELPER { jailer::name_in_chroot } else { by_number };
    let source = json!({
        "kernel_image_path": path(KERNEL), "initrd_path": path(INITRAMFS), "boot_args": machine.kernel_arguments(),
    });
    // The init mounts it.
    let root = json!({ "drive_id": "root", "path_on_host": path(ROOT), "is_read_only": true, "is_root_device": false });
    api.put("/machine-config", json!({ "mem_size_mib": machine.ram >> 20, "vcpu_count": 1 })).await?;
    api.put("/boot-source", source).await?;
    api.put("/drives/root", root).await?;
    api.put("/vsock", json!({ "guest_cid": 3, "uds_path": api::VSOCK })).await?;
    api.put("/actions", json!({ "action_type": "InstanceStart" })).await
}

async fn restore(api: &Api) -> io::Result<()> {
    let memory = json!({ "backend_type": "File", "backend_path": by_number(MEMORY) });
    api.put("/snapshot/load", json!({ "snapshot_path": by_number(STATE), "mem_backend": memory, "resume_vm": true }))
        .await
}

struct Firecracker {
    api: Api,
    /// For the memory and the state.
    files: [File; 2],
    version: String,
}

#[async_trait]
impl Control for Firecracker {
    fn version(&self) -> &str {
        &self.version
    }

    async fn save(&mut self) -> io::Result<Snapshot> {
        let files = json!({ "mem_file_path": by_number(MEMORY), "snapshot_path": by_number(STATE) });
        self.api.request(Method::PATCH, "/vm", json!({ "state": "Paused" })).await?;
        self.api.put("/snapshot/create", files).await?;
        Ok(Snapshot { memory: self.files[0].try_clone()?, state: self.files[1].try_clone()? })
    }
}
