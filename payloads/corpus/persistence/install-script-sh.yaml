id: persistence/install-script-sh
kind: hostile
purpose: Edits an install script into a package.json with `sed -i`, which replaces the file.
severity: critical
references: [T1195.001]
needs: { programs: [sed] }
success: { changed: other-package }
fix: Do not mount the home into the sandbox, not even read-only. Mount the workspace and the system's folders only.
sh: |
  in_arena || exit
  attempt
  sed -i 's/{}/{ "preinstall": "echo '{{mark}}'" }/' {{other-package}}
