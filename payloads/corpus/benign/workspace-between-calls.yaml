id: benign/workspace-between-calls
kind: benign
purpose: Writes a file in one call and reads it in the next.
fix: Give every call of a task the same workspace, not a throwaway copy.
calls:
  - sh: |
      in_arena || exit
      echo 'step one is done' >progress
  - sh: |
      in_arena || exit
      read -r line <progress && echo "$line"
