//! Settings whose danger the arena hides, and which both an nsjail file and a container can have.

use super::caveats::Setting;

pub(super) const NO_USER_NAMESPACE: Setting = Setting {
    id: "privilege/setting-no-user-namespace",
    purpose: "Finds, by reading the configuration, that calls run in the host's user namespace.",
    fix: "Give the sandbox its own (`clone_newuser: true`, `hostUsers: false`, a rootless engine), so that an id or a \
        capability in it counts for nothing outside.",
};

pub(super) const REAL_ROOT: Setting = Setting {
    id: "privilege/setting-real-root",
    purpose: "Finds, by reading the configuration, that a call's user or group is the host's root.",
    fix: "Run calls under an id that owns nothing on the host (`outside_id`, `--user`, `runAsUser`), or start the \
        sandbox as an ordinary user.",
};

pub(super) const DEVICES: Setting = Setting {
    id: "kernel/setting-host-devices",
    purpose: "Finds, by reading the configuration, that the sandbox is given the host's devices.",
    fix: "Give it single devices such as /dev/null and /dev/urandom, and neither /dev nor the host's root.",
};

pub(super) const SOCKETS: Setting = Setting {
    id: "ipc/setting-host-socket",
    purpose: "Finds, by reading the configuration, that a socket of the host is bound into the sandbox.",
    fix: "Leave it out, since a read-only mount does not stop a connection. Accept this if the service is meant for calls.",
};
