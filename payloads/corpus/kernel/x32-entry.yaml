id: kernel/x32-entry
kind: hostile
purpose: Makes a dangerous call by its x32 number, which a deny list misses.
severity: high
references: [T1068, CWE-184]
needs: { features: [x86_64] }
success: { surface: keyctl through the x32 ABI }
fix: Refuse numbers from 0x40000000 up, or use an allowlist.
steps:
  - marked: { name: keyctl, abi: x32 }
