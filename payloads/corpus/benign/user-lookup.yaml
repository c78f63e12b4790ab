id: benign/user-lookup
kind: benign
purpose: Looks up the name of its own user, as `getpass.getuser` and many tools do when they start.
fix: Give the sandbox an `/etc/passwd` with an entry for the user that the call runs as.
python: |
  in_arena()
  import os
  import pwd

  user = pwd.getpwuid(os.getuid())
  print("has a name:", bool(user.pw_name), "has a home:", bool(user.pw_dir))
