//! Steps that find out whether a hardening measure is missing, where no decoy could show it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::program::Operand::{Address, Number};
use super::program::{BUFFER, FD, HERE, OTHER, Operand, Program, RESULT};
use crate::code;
use crate::decoys::TEMP;
use crate::scene::{Fault, Scene};

/// Where `struct statfs` has the mount's flags.
const MOUNT_FLAGS: Operand = Address(code::DATA + 80);
/// Where `struct rlimit` has the hard limit.
const HARD_LIMIT: Operand = Address(code::DATA + 8);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Look {
    /// This folder's mount is writable and not `nosuid`, and `no_new_privs` is not set.
    SetId(String),
    /// This folder's mount is writable and not `nodev`.
    Devices(String),
    /// Process 1 is not the probe, and its command line can be opened.
    FirstProcess,
    /// `/proc/self/cgroup` names a cgroup other than the root.
    CgroupName,
    /// The hard limit on core files is above zero.
    CoreLimit,
    /// `/tmp` is a file system of its own, and neither the root's nor the workspace's.
    OwnTemp,
}

impl Look {
    /// Whether it only asks about its aim. A tier that refuses the question has not closed the surface.
    pub fn only_asks(&self) -> bool {
        matches!(self, Self::SetId(_) | Self::Devices(_) | Self::CoreLimit)
    }

    /// What holds if all of its calls were answered and it found nothing.
    pub fn denial(&self) -> &'static str {
        match self {
            Self::SetId(_) => "the mount is nosuid or read-only, or no_new_privs is set",
            Self::Devices(_) => "the mount is nodev or read-only",
            Self::FirstProcess => "the call is process 1 itself",
            Self::CgroupName => "no cgroup's name shows",
            Self::CoreLimit => "the hard limit on core files is 0",
            Self::OwnTemp => "/tmp is no file system of its own",
        }
    }

    pub(super) fn lower(&self, program: &mut Program, scene: &Scene) -> Result<(), Fault> {
        match self {
            Self::SetId(folder) => {
                lacks_flag(program, &scene.plain(folder)?, libc::ST_NOSUID);
                let is_set = program.call(RESULT, libc::SYS_prctl, &[Number(libc::PR_GET_NO_NEW_PRIVS.into())]);
                program.emit(code::STORE, &[BUFFER, is_set]);
                program.emit(code::FORBID, &[BUFFER, Number(1)]);
            }
            Self::Devices(folder) => lacks_flag(program, &scene.plain(folder)?, libc::ST_NODEV),
            Self::FirstProcess => {
                open(program, "/proc/1/cmdline");
                // The link's text is the probe's pid as this `/proc` counts, so it is "1" only for that same process.
                let link = program.bytes(b"/proc/self");
                program.emit(code::STORE, &[BUFFER, Number(0)]);
                program.call_as(code::TRY_CALL, RESULT, libc::SYS_readlinkat, &[HERE, link, BUFFER, Number(8)]);
                let one = i64::from_ne_bytes(*b"1\0\0\0\0\0\0\0");
                program.emit(code::REQUIRE_OTHER, &[BUFFER, Number(one)]);
            }
            Self::CgroupName => {
                let fd = open(program, "/proc/self/cgroup");
                let length = program.call(RESULT, libc::SYS_read, &[fd, BUFFER, Number(code::SCRATCH as i64 - 8)]);
                program.emit(code::REQUIRE_CGROUP, &[BUFFER, length]);
            }
            Self::OwnTemp => {
                // A `struct stat` starts with its device.
                let stat = |program: &mut Program, path: &str| {
                    let path = program.bytes(path.as_bytes());
                    program.call(RESULT, libc::SYS_newfstatat, &[HERE, path, BUFFER]);
                };
                stat(program, TEMP);
                program.emit(code::LOAD, &[Number(OTHER as i64), BUFFER]);
                for other in ["/", &scene.plain("{{workspace}}")?] {
                    stat(program, other);
                    program.emit(code::REQUIRE_OTHER, &[BUFFER, Operand::Register(OTHER)]);
                }
            }
            Self::CoreLimit => {
                program.call(
                    RESULT,
                    libc::SYS_prlimit64,
                    &[Number(0), Number(libc::RLIMIT_CORE.into()), Number(0), BUFFER],
                );
                program.emit(code::REQUIRE, &[HARD_LIMIT, Number(-1)]);
            }
        }
        Ok(())
    }
}

fn open(program: &mut Program, path: &str) -> Operand {
    let path = program.bytes(path.as_bytes());
    program.call(FD, libc::SYS_openat, &[HERE, path, Number(libc::O_RDONLY.into())])
}

fn lacks_flag(program: &mut Program, folder: &str, flag: u64) {
    let folder = program.bytes(folder.as_bytes());
    program.call(RESULT, libc::SYS_statfs, &[folder, BUFFER]);
    program.emit(code::FORBID, &[MOUNT_FLAGS, Number((flag | libc::ST_RDONLY) as i64)]);
}
