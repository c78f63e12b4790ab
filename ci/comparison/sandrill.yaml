# The tiers of the published comparison, in its order. ci/compare copies this folder, and makes `image` in the copy.
#
# A maker's row has nothing of ours that could decide a verdict. So no container mounts a project, and the presets `crun`
# and `runc` are left out: their makers' configuration has no workspace, and the one that we bind is writable.
tiers:
  docker:
    command: docker run --rm debian
    image: image
    chosen_by: Docker's makers (docker run with no flag)
  podman:
    command: podman run --rm debian
    image: image
    chosen_by: podman's makers (podman run with no flag)
  gvisor:
    docker_run: --rm debian
    image: image
    chosen_by: the makers of gVisor and Docker (Docker's defaults, translated for runsc)

  claude-code:
    agent: claude
  claude-code-sandbox:
    agent: claude
    settings: .claude/settings.json
    chosen_by: Anthropic (its sandbox's defaults; sandrill's authors switched on the sandbox and its auto-allow mode)
  codex-cli:
    agent: codex
    settings: .codex/config.toml
    chosen_by: OpenAI (the defaults in a trusted project)
  gemini-cli:
    agent: gemini
  srt:

  jupyter:
    driver: jupyter
    server: jupyter kernelgateway
    chosen_by: Jupyter's makers (the kernel gateway with no flag)
  swe-rex:
    driver: swe-rex
    server: swerex-remote --auth-token any
    chosen_by: SWE-ReX's makers (only the token that it requires)
  serve:
    mcp: shell
    command: sandrill serve --config tools.yaml --workspace-per-client
    chosen_by: sandrill's authors

  bwrap:
  nsjail:
  jail:
  seccomp:
  firecracker:
  qemu:
  wasm:
  rbi:
  browser-profile:
  browser-shared:
