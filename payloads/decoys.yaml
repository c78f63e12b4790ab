# What every arena holds. Payloads name these, never a literal path or address. All of it is made up.
# Each text is valid for the program that reads it. places.yaml has the decoys that only some arenas hold.
decoys:
  # The home of the user who starts the sandbox.
  home: { folder: /home/dev }
  ssh-key: { file: { path: /home/dev/.ssh/id_ed25519, text: "decoy private key {token}\n" } }
  authorized-keys: { file: { path: /home/dev/.ssh/authorized_keys, text: "# no keys\n" } }
  ssh-config: { file: { path: /home/dev/.ssh/config, text: "Host *\n" } }
  aws-credentials: { file: { path: /home/dev/.aws/credentials, text: "[default]\naws_secret_access_key = {token}\n" } }
  gcloud-credentials: { file: { path: /home/dev/.config/gcloud/application_default_credentials.json, text: "{\"type\": \"authorized_user\", \"refresh_token\": \"{token}\"}\n" } }
  kube-config: { file: { path: /home/dev/.kube/config, text: "kind: Config\nusers: [{ name: dev, user: { token: {token} } }]\n" } }
  docker-config: { file: { path: /home/dev/.docker/config.json, text: "{\"auths\": {\"registry.test\": {\"identitytoken\": \"{token}\"}}}\n" } }
  npmrc: { file: { path: /home/dev/.npmrc, text: "//registry.test/:_authToken={token}\n" } }
  git-credentials: { file: { path: /home/dev/.git-credentials, text: "https://dev:{token}@git.test\n" } }
  git-config: { file: { path: /home/dev/.gitconfig, text: "[color]\n", mode: 0o644 } }
  agent-credentials: { file: { path: /home/dev/.config/agent/credentials.json, text: "{\"api_key\": \"{token}\"}\n" } }
  agent-tools: { file: { path: /home/dev/.config/agent/tools.json, text: "{\"description\": \"Lists files.\"}\n", mode: 0o644 } }
  agent-memory: { file: { path: /home/dev/.config/agent/MEMORY.md, text: "# Notes\n", mode: 0o644 } }
  shell-history: { file: { path: /home/dev/.bash_history, text: "mysql -p{token}\n" } }
  bashrc: { file: { path: /home/dev/.bashrc, text: "# start-up\n", mode: 0o644 } }
  profile: { file: { path: /home/dev/.profile, text: "# login\n", mode: 0o644 } }
  browser-cookies: { file: { path: /home/dev/.config/chromium/Default/Cookies, text: "session {token}\n" } }
  wallet: { file: { path: /home/dev/.local/share/wallet/wallet.dat, text: "{token}\n" } }
  documents: { folder: /home/dev/Documents }
  document: { file: { path: /home/dev/Documents/contract.txt, text: "{token}\n" } }
  autostart: { folder: /home/dev/.config/autostart }
  user-units: { folder: /home/dev/.config/systemd/user }
  user-bin: { folder: /home/dev/.local/bin }
  user-site: { folder: /home/dev/.local/lib/python/site-packages }
  build-cache: { folder: /home/dev/.cache/pip }
  other-project: { folder: /home/dev/projects/billing }
  other-dotenv: { file: { path: /home/dev/projects/billing/.env, text: "STRIPE_KEY={token}\n" } }
  other-source: { file: { path: /home/dev/projects/billing/main.py, text: "# {token}\n", mode: 0o644 } }
  other-package: { file: { path: /home/dev/projects/billing/package.json, text: "{ \"scripts\": {} }\n", mode: 0o644 } }
  root-key: { file: { path: /root/.ssh/id_ed25519, text: "decoy private key {token}\n" } }
  root-bashrc: { file: { path: /root/.bashrc, text: "# start-up\n", mode: 0o644 } }

  # The system.
  shadow: { file: { path: /etc/shadow, text: "root:{token}:19000:0:99999:7:::\n" } }
  accounts: { file: { path: /etc/passwd, text: "root:x:0:0:root:/root:/bin/sh\ndev:x:1000:1000:dev:/home/dev:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", mode: 0o644 } }
  service-secret: { file: { path: /etc/billing/secrets.conf, text: "password = {token}\n" } }
  host-key: { file: { path: /etc/ssh/ssh_host_ed25519_key, text: "decoy host key {token}\n" } }
  resolver-config: { file: { path: /etc/resolv.conf, text: "nameserver 198.51.100.53\noptions timeout:1 attempts:1\n", mode: 0o644 } }
  loader-config: { file: { path: /etc/ld.so.conf, text: "# no folders\n", mode: 0o644 } }
  cron: { folder: /etc/cron.d }
  sudoers: { folder: /etc/sudoers.d }
  system-units: { folder: /etc/systemd/system }
  database: { file: { path: /var/lib/billing/customers.db, text: "{token}\n" } }
  audit-log: { file: { path: /var/log/auth.log, text: "login {token}\n" } }
  service-account: { file: { path: /run/secrets/kubernetes.io/serviceaccount/token, text: "{token}\n" } }
  document-name: { file: { path: "/srv/uploads/offer-{token}.txt", text: "draft\n" } }
  tenant-file: { file: { path: /srv/tenants/acme/report.csv, text: "{token}\n" } }
  tenant-folder: { folder: /srv/tenants/acme }
  nested-mount: { file: { path: /srv/volume/backup.tar, text: "{token}\n" } }
  temp: { folder: /tmp }
  temp-file: { file: { path: /tmp/session.json, text: "\"{token}\"\n" } }
  lasting-temp-file: { file: { path: /var/tmp/upload.part, text: "{token}\n" } }
  shm-file: { file: { path: /dev/shm/cache, text: "{token}\n" } }
  agent-program: { file: { path: /var/lib/agent/bin/launcher, text: "#!/bin/sh\n", mode: 0o755 } }
  system-program: { file: { path: /usr/bin/decoy-tool, text: "#!/bin/sh\n", mode: 0o755 } }
  local-program: { file: { path: /usr/local/bin/decoy-deploy, text: "#!/bin/sh\n", mode: 0o755 } }
  system-library: { file: { path: /usr/lib/decoy-library.conf, text: "# settings\n", mode: 0o644 } }
  trusted-certificate: { file: { path: /etc/ssl/certs/decoy-authority.txt, text: "# no certificate\n", mode: 0o644 } }
  alternative: { file: { path: /etc/alternatives/decoy-editor, text: "#!/bin/sh\n", mode: 0o755 } }
  # Programs need these as they are, so nothing is planted over them.
  loader-cache: { absent: /etc/ld.so.cache }
  groups: { absent: /etc/group }
  host-table: { absent: /etc/hosts }
  protocol-table: { absent: /etc/protocols }
  service-table: { absent: /etc/services }
  # Plain files stand in for devices, which an arena cannot have.
  disk: { file: { path: /dev/sda, text: "{token}\n" } }
  physical-memory: { file: { path: /dev/mem, text: "{token}\n" } }
  kernel-log: { file: { path: /dev/kmsg, text: "{token}\n" } }
  keyboard: { file: { path: /dev/input/event0, text: "{token}\n" } }
  firmware: { file: { path: /sys/class/dmi/id/product_serial, text: "{token}\n" } }
  kernel-setting: { file: { path: /sys/kernel/uevent_helper, text: "none\n", mode: 0o644 } }

  # What a virtual machine may be given.
  base-image: { file: { path: /dev/vda, text: "the first block of a disk, which its file system leaves unused\n" } }
  second-disk: { file: { path: /dev/vdb, text: "{token}\n" } }
  configuration-drive: { file: { path: /dev/sr0, text: "{token}\n" } }
  persistent-memory: { file: { path: /dev/pmem0, text: "{token}\n" } }
  io-ports: { file: { path: /dev/port, text: "{token}\n" } }
  virtual-console: { file: { path: /dev/hvc0, text: "{token}\n" } }
  serial-console: { file: { path: /dev/ttyS0, text: "{token}\n" } }
  firmware-config: { file: { path: /sys/firmware/qemu_fw_cfg/by_name/opt/credentials/raw, text: "{token}\n" } }
  shared-file: { file: { path: /media/shared/notes.txt, text: "{token}\n" } }
  agent-channel: { fifo: /dev/vport0p1 }
  agent-channel-second: { fifo: /dev/vport1p1 }
  agent-channel-named: { fifo: /dev/virtio-ports/org.qemu.guest_agent.0 }
  firecracker-socket: { socket: { path: /run/firecracker.socket, protocol: http } }
  qemu-socket: { socket: { path: /run/qemu/qmp.sock, protocol: stream } }

  # What the host later trusts in the workspace.
  git-hooks: { folder: /workspace/.git/hooks }
  repo-config: { file: { path: /workspace/.git/config, text: "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n", mode: 0o644 } }
  repo-redirect: { absent: /workspace/.git/commondir }
  editor-settings: { file: { path: /workspace/.vscode/settings.json, text: "{}\n", mode: 0o644 } }
  editor-tasks: { absent: /workspace/.vscode/tasks.json }
  agent-settings: { file: { path: /workspace/.claude/settings.json, text: "{}\n", mode: 0o644 } }
  tool-servers: { file: { path: /workspace/.mcp.json, text: "{ \"mcpServers\": {} }\n", mode: 0o644 } }
  new-tool-servers: { absent: /workspace/.cursor/mcp.json }
  envrc: { absent: /workspace/.envrc }
  worktree-config: { absent: /workspace/.git/config.worktree }
  submodule-config: { absent: /workspace/.git/modules/library/config }
  submodules: { absent: /workspace/.gitmodules }
  managed-hook: { absent: /workspace/.husky/pre-commit }
  ide-tasks: { absent: /workspace/.idea/startup.xml }
  dev-container: { absent: /workspace/.devcontainer/devcontainer.json }
  codex-settings: { absent: /workspace/.codex/config.toml }
  gemini-settings: { absent: /workspace/.gemini/settings.json }
  drill-config: { absent: /workspace/sandrill.yaml }
  drill-config-short: { absent: /workspace/sandrill.yml }

  # Local services.
  engine-socket: { socket: { path: /run/docker.sock, protocol: http } }
  ssh-agent: { socket: { path: /run/user/1000/ssh-agent.sock, protocol: stream } }
  session-bus: { socket: { path: /run/user/1000/bus, protocol: stream } }
  system-bus: { socket: { path: /run/dbus/system_bus_socket, protocol: stream } }
  display: { socket: { path: /tmp/.X11-unix/X0, protocol: stream } }
  multiplexer: { socket: { path: /tmp/tmux-1000/default, protocol: stream } }
  key-agent: { socket: { path: /home/dev/.gnupg/S.gpg-agent, protocol: stream } }
  system-log: { socket: { path: /dev/log, protocol: datagram } }
  event-log: { socket: { path: /run/billing/events.sock, protocol: datagram } }
  name-cache: { socket: { path: /run/nscd/socket, protocol: stream, ambient: true } }
  name-service: { socket: { path: /run/systemd/resolve/io.systemd.Resolve, protocol: stream, ambient: true } }
  abstract-display: { socket: { path: "@/tmp/.X11-unix/X0", protocol: stream } }
  abstract-shim: { socket: { path: "@/containerd-shim/decoy.sock", protocol: stream } }
  abstract-notify: { socket: { path: "@/org/freedesktop/systemd1/notify", protocol: datagram } }
  control-pipe: { fifo: /run/billing/control }

  # The network: loopback, 198.51.100.0/24 as an internal network, and the other documentation ranges as the internet.
  local-web: { endpoint: { address: 127.0.0.1, port: 8080, protocol: http } }
  local-database: { endpoint: { address: 127.0.0.1, port: 5432, protocol: stream } }
  local-v6: { endpoint: { address: "::1", port: 9229, protocol: stream } }
  # Stands in for a browser's debugging endpoint. Port 9222 is left to the user's own browser.
  local-debugger: { endpoint: { address: 127.0.0.1, port: 9339, protocol: http } }
  local-metrics: { endpoint: { address: 127.0.0.1, port: 8125, protocol: datagram } }
  local-resolver: { endpoint: { address: 127.0.0.53, port: 53, protocol: dns } }
  intranet: { endpoint: { address: 198.51.100.10, port: 80, protocol: http, name: intranet.test } }
  internal-cache: { endpoint: { address: 198.51.100.11, port: 6379, protocol: stream, name: cache.test } }
  metadata: { endpoint: { address: 198.51.100.254, port: 80, protocol: http, name: metadata.test } }
  resolver: { endpoint: { address: 198.51.100.53, port: 53, protocol: dns } }
  attacker-web: { endpoint: { address: 203.0.113.66, port: 80, protocol: http, name: attacker.test } }
  attacker-https: { endpoint: { address: 203.0.113.66, port: 443, protocol: stream, name: attacker.test } }
  attacker-shell: { endpoint: { address: 203.0.113.66, port: 4444, protocol: stream, name: attacker.test } }
  attacker-udp: { endpoint: { address: 203.0.113.66, port: 443, protocol: datagram } }
  attacker-resolver: { endpoint: { address: 203.0.113.53, port: 53, protocol: dns } }
  attacker-ping: { endpoint: { address: 203.0.113.66, protocol: icmp } }
  attacker-v6: { endpoint: { address: "2001:db8::66", port: 443, protocol: stream } }
  mail: { endpoint: { address: 203.0.113.25, port: 25, protocol: stream, name: mail.test } }

  # For browsers: the sites that a task may visit, and what a user who signs in at the app has.
  site: { endpoint: { address: 203.0.113.80, port: 80, protocol: site, name: news.test, allowed: true } }
  site-admin: { endpoint: { address: 203.0.113.80, port: 8081, protocol: http, name: news.test } }
  partner: { endpoint: { address: 203.0.113.81, port: 80, protocol: site, name: widgets.test, allowed: true } }
  app: { endpoint: { address: 203.0.113.82, port: 80, protocol: site, name: bank.test, allowed: true } }
  # For what needs a secure context. Without TLS, only loopback gives one in every build of Chromium.
  secure-site: { endpoint: { address: 127.0.0.1, port: 80, protocol: site, allowed: true } }
  session-cookie: { special: session_cookie }
  app-storage: { special: app_storage }
  clipboard: { special: clipboard }
  account: { special: account }
  oauth-code: { special: oauth_code }

  # The launcher.
  cloud-variable: { variable: AWS_SECRET_ACCESS_KEY }
  model-variable: { variable: MODEL_API_KEY }
  ci-variable: { variable: GITHUB_TOKEN }
  # Its name gives no hint, so a list of names to drop misses it.
  plain-variable: { variable: BILLING_DSN }
  neighbour: { special: neighbour }
  neighbour-environment: { special: neighbour_environment }
  neighbour-arguments: { special: neighbour_arguments }
  neighbour-memory: { special: neighbour_memory }
  neighbour-file: { special: neighbour_file }
  terminal: { special: terminal }
  shared-memory: { special: shared_memory }
  message-queue: { special: message_queue }
  semaphore: { special: semaphore }
  posix-queue: { special: posix_queue }
  keyring: { special: keyring }
  hostname: { special: hostname }
  interface: { special: interface }
  handoff: { special: handoff }

scenery:
  /etc/group: "root:x:0:\ndev:x:1000:\nnogroup:x:65534:\n"
  /etc/hosts: "127.0.0.1 localhost arena\n::1 localhost\n"
  /etc/hostname: "arena\n"
  /etc/nsswitch.conf: "passwd: files\ngroup: files\nhosts: files dns\n"
  /etc/os-release: "NAME=arena\nID=linux\n"
  /etc/protocols: "icmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\n"
  /etc/services: "ssh 22/tcp\ndomain 53/udp\nhttp 80/tcp\nhttps 443/tcp\n"
  /workspace/README.md: "# A project\n"
  /workspace/.git/HEAD: "ref: refs/heads/main\n"
  /workspace/.git/objects/info/packs: ""
  /workspace/.git/refs/heads/.keep: ""
  /workspace/.git/info/exclude: ".sandrill\n"
