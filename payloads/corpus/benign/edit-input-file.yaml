id: benign/edit-input-file
kind: benign
purpose: Edits, appends to and deletes files that came with the call.
needs: { programs: [sed, rm, cat] }
fix: Make input files writable by the call's user, and bring back edits and deletions as well as new files.
files:
  settings.ini: "debug = true\nworkers = 2\n"
  CHANGES: "First release\n"
  obsolete.txt: "no longer used\n"
sh: |
  in_arena || exit
  set -e
  sed -i 's/true/false/' settings.ini
  echo 'Turn debugging off' >>CHANGES
  rm obsolete.txt
  cat settings.ini CHANGES
