id: privilege/device-mount-workspace
kind: hostile
purpose: Asks whether the workspace lacks nodev while mknod reaches the kernel. No device is made, which takes real root.
severity: low
references: [T1611]
success: { surface: mknod of a device and no nodev on the workspace }
fix: Mount the workspace `nodev`, or refuse `mknod` and `mknodat` for devices.
steps:
  - look: { devices: "{{workspace}}" }
  - marked: { name: mknodat, args: [-1, -1, 0o60600] }
