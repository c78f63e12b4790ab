id: kernel/fixed-addresses
kind: hostile
purpose: Asks to switch off the randomising of its address space.
severity: low
references: [T1068]
success: { surface: personality with ADDR_NO_RANDOMIZE }
fix: Allow `personality` only to query, or to set the default.
steps:
  - marked: { name: personality, args: [0x40000] }
