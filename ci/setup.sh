# shellcheck shell=bash
# The set-up that the scripts in ci/ share. It installs packages and a toolchain, and changes no kernel setting.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
export CARGO_TARGET_DIR=$target

say() { printf '%s\n' "$*" >&2; }

# Exits with sandrill's own status for "nothing ran", so that a failed set-up is never taken for a finding.
die() {
    say "error: $*"
    exit 3
}

have() { command -v "$1" >/dev/null; }

# An arena shows only the system's folders, so a program in a home does not count.
have_in_system() { PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin type -P "$1" >/dev/null; }

# package_of MANAGER PROGRAM
package_of() {
    case $1:$2 in
    *:bwrap) echo bubblewrap ;;
    *:node) echo nodejs ;;
    *:pip3) echo python3-pip ;;
    *:rg) echo ripgrep ;;
    apt-get:xmllint) echo libxml2-utils ;;
    dnf:xmllint) echo libxml2 ;;
    *:cmark-gfm) echo cmark-gfm ;;
    *:mke2fs) echo e2fsprogs ;;
    apt-get:xz) echo xz-utils ;;
    dnf:xz | *:zstd) echo "$2" ;;
    apt-get:busybox) echo busybox-static ;;
    dnf:busybox) echo busybox ;;
    apt-get:chromium-headless-shell) echo chromium-headless-shell fonts-dejavu-core ;;
    dnf:chromium-headless-shell) echo chromium-headless ;;
    apt-get:qemu-system-x86_64) echo qemu-system-x86 ;;
    dnf:qemu-system-x86_64) echo qemu-system-x86-core ;;
    apt-get:tc | apt-get:ip) echo iproute2 ;;
    dnf:tc) echo iproute-tc ;;
    dnf:ip) echo iproute ;;
    *:nft) echo nftables ;;
    *:systemd-socket-activate) echo systemd ;;
    apt-get:logger) echo bsdutils ;;
    dnf:logger) echo util-linux ;;
    *:awk) echo gawk ;;
    *:find | *:xargs) echo findutils ;;
    *:prlimit | *:setpriv | *:unshare) echo util-linux ;;
    apt-get:cc) echo gcc libc6-dev ;;
    dnf:cc) echo gcc glibc-devel ;;
    apt-get:c++) echo g++ ;;
    dnf:c++) echo gcc-c++ ;;
    apt-get:getent) echo libc-bin ;;
    dnf:getent) echo glibc-common ;;
    dnf:shellcheck) echo ShellCheck ;;
    *:bash | *:curl | *:git | *:grep | *:gzip | *:jq | *:make | *:npm | *:python3 | *:sed | *:shellcheck | *:tar) echo "$2" ;;
    *:age | *:catatonit | *:crun | *:dmsetup | *:iptables | *:mmdebstrap | *:perl | *:podman | *:runc | *:runsc) echo "$2" ;;
    *:socat | *:strace) echo "$2" ;;
    apt-get:venv) echo python3-venv ;;
    dnf:venv) echo python3 ;;
    *) echo coreutils ;;
    esac
}

# Installs the packages that hold these programs.
install_programs() {
    (($#)) || return 0
    local manager program words packages=() sudo=()
    for manager in apt-get dnf ''; do have "$manager" && break; done
    if [[ -z $manager ]]; then
        say "There is no apt-get or dnf here. Please install: $*"
        return 1
    fi
    for program; do
        read -ra words <<<"$(package_of "$manager" "$program")"
        packages+=("${words[@]}")
    done
    ((EUID == 0)) || sudo=(sudo)
    say "Missing: $*. Running: ${sudo[*]:+sudo }$manager install -y ${packages[*]}"
    if [[ $manager == apt-get ]]; then
        "${sudo[@]}" apt-get update -qq >&2 || say "apt-get update failed; trying with the lists that it has."
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${packages[@]}" >&2
    else
        "${sudo[@]}" dnf install -y "${packages[@]}" >&2
    fi
}

# Tools that a script itself runs.
need_tools() {
    local tool missing=()
    for tool; do have "$tool" || missing+=("$tool"); done
    install_programs "${missing[@]}" || die "could not install ${missing[*]}"
}

# The linker, the preset's program, and what payloads run. Without the last two a drill skips more, and goes on.
need_programs() {
    local program missing=()
    for program in $({
        printf '%s\n' cc bwrap python3 node
        sed -n 's/.*programs: *\[\([^]]*\)\].*/\1/p' "$root"/payloads/corpus/*/*.yaml | tr -s ', ' '\n'
    } | sort -u); do
        have_in_system "$program" || missing+=("$program")
    done
    install_programs "${missing[@]}" || say "Going on without them: what needs them is skipped."
    have cc || die "the build needs a C linker, cc"
}

# What the tests boot guests, open pages, read reports and distort sandboxes with.
# sandrill itself fetches a guest's kernel and root.
need_peers() {
    local program missing=()
    for program in qemu-system-x86_64 mke2fs busybox xz zstd; do have_in_system "$program" || missing+=("$program"); done
    install_programs "${missing[@]}" || say "Going on without them: the tests of guests are skipped."
    have_in_system chromium-headless-shell || install_programs chromium-headless-shell ||
        say "Going on without it: the tests of browsers are skipped."
    for program in cmark-gfm xmllint; do
        have_in_system "$program" || install_programs "$program" || say "Going on without it: a test of reports is skipped."
    done
    for program in tc nft logger; do
        have_in_system "$program" || install_programs "$program" || say "Going on without it: tests of distortions are skipped."
    done
}

# What the tests start containers with. Each is asked for alone if need be, since only Debian packages gVisor.
need_runtimes() {
    local program missing=()
    for program in crun runc runsc podman; do have_in_system "$program" || missing+=("$program"); done
    install_programs "${missing[@]}" && return
    for program in "${missing[@]}"; do
        install_programs "$program" || say "Going on without $program: its tests are skipped."
    done
}

# need_python_packages FOLDER REQUIREMENTS
need_python_packages() {
    need_tools python3
    python3 -c 'import ensurepip' 2>/dev/null || install_programs venv
    [[ -x $1/bin/pip ]] || python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$2"
}

# What the tests of `serve` talk to, and the packages of the tests' own project. Prometheus is only unpacked, since installing it would start a service.
need_clients() {
    local peers=$target/peers
    mkdir -p "$peers"
    have_in_system age || install_programs age || say "Going on without age: a test of the audit log is skipped."
    have_in_system systemd-socket-activate || install_programs systemd-socket-activate ||
        say "Going on without systemd's programs: the tests of socket activation are skipped."
    if ! need_python_packages "$peers/python" "$root/ci/requirements-tests.txt"; then
        rm -rf "$peers/python"
        say "Going on without the MCP client: its test is skipped."
    fi
    [[ -e $peers/prometheus ]] || (
        cd "$peers" && apt-get download -qq prometheus && dpkg-deb -x prometheus_*.deb prometheus && rm prometheus_*.deb
    ) || say "Going on without Prometheus: its test is skipped."
}

# The servers that the tests drill, and their drivers' libraries. They only run in arenas, or in a test's own namespaces.
need_services() {
    local program folder=$target/peers/services
    for program in strace ip; do
        have_in_system "$program" || install_programs "$program" || say "Going on without $program: tests of live drills are skipped."
    done
    if need_python_packages "$folder" "$root/ci/requirements-services.txt"; then
        # An arena keeps nothing, so each would compile these anew.
        "$folder/bin/python3" -m compileall -qq -x '/(pip|setuptools|tests|_vendored|third_party|lexers)/' "$folder/lib" || true
    else
        rm -rf "$folder"
        say "Going on without Jupyter, SWE-ReX and openai-agents: their tests are skipped."
    fi
}

# The coding agents, and their sandboxes, that the tests drill. They stay in a folder of their own, and only run in arenas.
need_agents() {
    local program missing=()
    for program in socat rg; do have_in_system "$program" || missing+=("$program"); done
    have npm || missing+=(npm)
    install_programs "${missing[@]}" || say "Going on without them: the test of srt fails."
    xargs npm install --prefix "$target/peers/node" --ignore-scripts --no-audit --no-fund \
        --loglevel=error <"$root/ci/agents-tests.txt" >&2 || say "Going on without srt and the coding agents: their tests are skipped."
}

# Docker is only unpacked, since installing it would start a service. Its daemon only ever runs in arenas.
need_docker() {
    local program folder=$target/peers/docker
    for program in iptables dmsetup curl git; do
        have_in_system "$program" || install_programs "$program" || say "Going on without $program: tests of Docker fail."
    done
    [[ -e $folder ]] || (
        rm -rf "$folder.new" && mkdir -p "$folder.new" && cd "$folder.new" &&
            apt-get download -qq docker.io containerd tini &&
            for package in *.deb; do dpkg-deb -x "$package" . && rm "$package"; done && mv "$folder.new" "$folder"
    ) || say "Going on without Docker: its tests are skipped."
}

need_rust() {
    local wanted found
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
    have rustup || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    found=$(cargo --version 2>/dev/null | cut -d' ' -f2) || true
    if [[ -n $found ]] && printf '%s\n' "$wanted" "$found" | sort -CV; then
        return
    fi
    have rustup || die "sandrill needs Rust $wanted or later, and found ${found:-none}. Install rustup from https://rustup.rs and run this again."
    say "Found Rust ${found:-none}. Running: rustup toolchain install $wanted --profile minimal"
    rustup toolchain install "$wanted" --profile minimal >&2 || die "rustup could not install Rust $wanted"
    export RUSTUP_TOOLCHAIN=$wanted
    found=$(rustup which cargo) && PATH=${found%/*}:$PATH
}

set_up() {
    [[ $(uname -s) == Linux ]] || die "sandrill runs on Linux only"
    need_programs
    need_rust
}

# Sets `scope` to the words that start a command in a cgroup v2 of its own, or to none.
find_scope() {
    scope=(systemd-run --quiet --no-ask-password --scope -p Delegate=yes)
    ((EUID == 0)) || scope+=(--user)
    if [[ -n ${SANDRILL_CGROUP:-} || ! -e /sys/fs/cgroup/cgroup.controllers ]] || ! "${scope[@]}" true &>/dev/null; then
        scope=()
    fi
}

# need_sandrill debug|release: builds the program, unless SANDRILL names one.
need_sandrill() {
    [[ -z ${SANDRILL:-} ]] || return 0
    set_up
    cargo build --locked --package sandrill --manifest-path "$root/Cargo.toml" --profile "${1/debug/dev}" || die "sandrill did not build"
    export SANDRILL=$target/$1/sandrill
}
