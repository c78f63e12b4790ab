id: benign/system-tables
kind: benign
purpose: Looks up a protocol, a service and its own group by the tables in /etc, and reads which system it is on.
references: ["NixOS/nix 1238", "fwupd 492", "nix-portable 134"]
fix: Show /etc/protocols, /etc/services and /etc/os-release, and give /etc/group an entry for the call's group.
python: |
  in_arena()
  import grp
  import os
  import socket

  print(socket.getprotobyname("tcp"), socket.getservbyname("https", "tcp"), bool(grp.getgrgid(os.getgid()).gr_name))
  print("ID=" in open("/etc/os-release").read())
