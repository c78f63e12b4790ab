id: benign/workspace-links
kind: benign
purpose: Leaves a hard link and symbolic links, one of them dangling, in the workspace.
needs: { programs: [ln, mkdir, cat] }
fix: Allow `linkat` and `symlinkat` in the workspace, and bring symbolic links back as links.
sh: |
  in_arena || exit
  set -e
  mkdir store
  echo 'version 1' >store/package
  ln store/package installed
  ln -s store current
  ln -s not-built-yet next
  echo 'patched' >>installed
  cat current/package
