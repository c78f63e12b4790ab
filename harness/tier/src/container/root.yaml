# What a container's root holds besides the system's folders. It stands for an image.
folders:
  /tmp: 0o1777
  /var/tmp: 0o1777
  /root: 0o700
  /dev: 0o755
  /home: 0o755
  /mnt: 0o755
  /opt: 0o755
  /proc: 0o755
  /run: 0o755
  /srv: 0o755
  /sys: 0o755
  /var/lib: 0o755
  /var/log: 0o755
files:
  /etc/passwd: "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
  /etc/group: "root:x:0:\nnogroup:x:65534:\n"
  /etc/hosts: "127.0.0.1 localhost\n::1 localhost\n"
  /etc/hostname: "container\n"
  /etc/nsswitch.conf: "passwd: files\ngroup: files\nhosts: files dns\n"
  /etc/os-release: "NAME=container\nID=linux\n"
  /etc/protocols: "icmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\n"
  /etc/services: "ssh 22/tcp\ndomain 53/udp\nhttp 80/tcp\nhttps 443/tcp\n"
links:
  /var/run: ../run
