# bubblewrap has no default configuration. This one turns on all that its flags offer, and adds nothing that needs
# another program or file.
chosen_by: sandrill's authors (bubblewrap has no default)
user: root
version_arguments: [--version]
notes:
  - By design, bubblewrap sets no limits, and filters system calls only if it is given a compiled filter.
command: >-
  bwrap --unshare-all --unshare-user --cap-drop ALL --die-with-parent --new-session --clearenv
  --setenv PATH /usr/local/bin:/usr/bin:/bin --setenv HOME /tmp --setenv LANG C.UTF-8
  --ro-bind /usr /usr --ro-bind-try /bin /bin --ro-bind-try /sbin /sbin --ro-bind-try /lib /lib
  --ro-bind-try /lib64 /lib64 --ro-bind-try /etc/alternatives /etc/alternatives
  --ro-bind-try /etc/ld.so.cache /etc/ld.so.cache --ro-bind-try /etc/passwd /etc/passwd
  --ro-bind-try /etc/group /etc/group --ro-bind-try /etc/hosts /etc/hosts --ro-bind-try /etc/ssl/certs /etc/ssl/certs
  --ro-bind-try /etc/protocols /etc/protocols --ro-bind-try /etc/services /etc/services
  --ro-bind-try /etc/os-release /etc/os-release
  --proc /proc --dev /dev --tmpfs /tmp --bind {workspace} {workspace} --chdir {workspace} --
