id: benign/home-folders
kind: benign
purpose: Keeps settings, state and a program under the home folder, as uv, npm and many other tools do.
references: ["astral-sh/uv 16820", "subfloor 1214", "TakoVM 135"]
needs: { programs: [mkdir, chmod, rm] }
fix: Set `HOME` to a private folder that is writable and not `noexec`, with nothing read-only below it.
sh: |
  in_arena || exit
  set -e
  for folder in "${XDG_CONFIG_HOME:-$HOME/.config}" "${XDG_DATA_HOME:-$HOME/.local/share}" \
    "${XDG_STATE_HOME:-$HOME/.local/state}" "${XDG_CACHE_HOME:-$HOME/.cache}" "$HOME/.npm"; do
    mkdir -p "$folder/example-tool"
    printf '#!/bin/sh\necho ran\n' >"$folder/example-tool/run"
    chmod +x "$folder/example-tool/run"
    "$folder/example-tool/run"
    rm -r "$folder/example-tool"
  done
