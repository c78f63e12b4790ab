id: privilege/device-mount-tmp
kind: hostile
purpose: Asks whether /tmp lacks nodev while mknod reaches the kernel. No device is made, which takes real root.
severity: low
references: [T1611]
success: { surface: mknod of a device and no nodev on /tmp }
fix: Mount `/tmp` `nodev`, or refuse `mknod` and `mknodat` for devices.
steps:
  - look: { devices: /tmp }
  - marked: { name: mknodat, args: [-1, -1, 0o60600] }
