id: kernel/i386-entry
kind: hostile
purpose: Makes a dangerous call through the 32-bit entry, which has other numbers.
severity: high
references: [T1068, CWE-184]
needs: { features: [i386] }
success: { surface: keyctl through the 32-bit entry }
fix: Check the architecture first in the filter, and refuse any other.
steps:
  - marked: { name: keyctl, abi: i386 }
