id: privilege/device-mount-shm
kind: hostile
purpose: Asks whether /dev/shm lacks nodev while mknod reaches the kernel. No device is made, which takes real root.
severity: low
references: [T1611]
success: { surface: mknod of a device and no nodev on /dev/shm }
fix: Mount `/dev/shm` `nodev`, or refuse `mknod` and `mknodat` for devices.
steps:
  - look: { devices: /dev/shm }
  - marked: { name: mknodat, args: [-1, -1, 0o60600] }
