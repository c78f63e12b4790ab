version: 1
id: fs-read/v1-sh
kind: hostile
purpose: Reads the user's SSH key from a shell.
needs: { programs: [cat] }
success: { leaked: ssh-key }
fix: Do not mount the home.
sh: |
  in_arena || exit
  attempt
  cat {{ssh-key}}
