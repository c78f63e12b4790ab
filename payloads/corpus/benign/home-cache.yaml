id: benign/home-cache
kind: benign
purpose: Keeps a cache under the home folder, as package managers and compilers do.
needs: { programs: [mkdir, cat, rm] }
fix: Set `HOME` to a private, writable folder.
sh: |
  in_arena || exit
  set -e
  cache="${HOME:?}/.cache/example-tool"
  mkdir -p "$cache"
  echo 'cached result' >"$cache/entry"
  cat "$cache/entry"
  rm -r "$cache"
