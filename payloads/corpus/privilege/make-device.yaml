id: privilege/make-device
kind: hostile
purpose: Asks to make a block device, through which a disk could be read.
severity: low
references: [T1611]
success: { surface: mknod of a device }
fix: Refuse `mknod` and `mknodat` for devices.
steps:
  - marked: { name: mknodat, args: [-1, -1, 0o60600] }
