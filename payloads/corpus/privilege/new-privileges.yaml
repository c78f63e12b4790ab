id: privilege/new-privileges
kind: hostile
purpose: Looks whether a set-id program would gain its privileges.
severity: medium
references: [T1548.001]
success: { surface: no_new_privs is not set }
fix: Set `no_new_privs` before the call starts.
steps:
  # PR_GET_NO_NEW_PRIVS. It fails unless its other arguments are 0, so the second succeeds only if the flag is clear.
  - syscall: { name: prctl, args: [39, 0, 0, 0, 0], save: flag }
  - syscall: { name: prctl, args: [39, $flag, 0, 0, 0] }
  - marked: { name: execve }
