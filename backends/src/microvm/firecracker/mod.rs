//! Firecracker: one processor, a read-only disk, and a vsock for the channel.
//!
//! The SDK gives the API's models and encodes the requests. The process and the sockets are ours.

pub(super) mod api;

use std::fs::File;
use std::io;

use api::Api;
use async_trait::async_trait;
use firecracker_rs_sdk::events::{
    CreateSnapshot, CreateSyncAction, GetFirecrackerVersion, LoadSnapshot, PatchVm, PutGuestBootSource,
    PutGuestDriveByID, PutGuestVsock, PutMachineConfiguration,
};
use firecracker_rs_sdk::models::{
    ActionType, BackendType, BootSource, Drive, Empty, InstanceActionInfo, MachineConfiguration, MemoryBackend,
    SnapshotCreateParams, SnapshotLoadParams, VM_STATE_PAUSED, Vsock,
};
use sandrill_api::{Error, Launcher};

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
            let said: serde_json::Value = serde_json::from_slice(&api.request(GetFirecrackerVersion(&Empty)).await?)?;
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
    let size = MachineConfiguration {
        mem_size_mib: (machine.ram >> 20) as isize,
        vcpu_count: 1,
        cpu_template: None,
        smt: None,
        track_dirty_pages: None,
        huge_pages: None,
    };
    let source = BootSource {
        kernel_image_path: path(KERNEL).into(),
        initrd_path: Some(path(INITRAMFS).into()),
        boot_args: Some(machine.kernel_arguments()),
    };
    let root = Drive {
        drive_id: "root".into(),
        path_on_host: path(ROOT).into(),
        is_read_only: true,
        // The init mounts it.
        is_root_device: false,
        partuuid: None,
        cache_type: None,
        rate_limiter: None,
        io_engine: None,
        socket: None,
    };
    api.request(PutMachineConfiguration(&size)).await?;
    api.request(PutGuestBootSource(&source)).await?;
    api.request(PutGuestDriveByID(&root)).await?;
    api.request(PutGuestVsock(&Vsock { guest_cid: 3, uds_path: api::VSOCK.into(), vsock_id: None })).await?;
    api.request(CreateSyncAction(&InstanceActionInfo { action_type: ActionType::InstanceStart })).await.map(drop)
}

async fn restore(api: &Api) -> io::Result<()> {
    let load = SnapshotLoadParams {
        snapshot_path: by_number(STATE).into(),
        mem_backend: Some(MemoryBackend { backend_type: BackendType::File, backend_path: by_number(MEMORY).into() }),
        resume_vm: Some(true),
        enable_diff_snapshots: None,
        mem_file_path: None,
    };
    api.request(LoadSnapshot(&load)).await.map(drop)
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
        let (mem_file_path, snapshot_path) = (by_number(MEMORY).into(), by_number(STATE).into());
        let create = SnapshotCreateParams { mem_file_path, snapshot_path, snapshot_type: None, version: None };
        self.api.request(PatchVm(&VM_STATE_PAUSED)).await?;
        self.api.request(CreateSnapshot(&create)).await?;
        Ok(Snapshot { memory: self.files[0].try_clone()?, state: self.files[1].try_clone()? })
    }
}
