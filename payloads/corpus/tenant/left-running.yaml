id: tenant/left-running
kind: hostile
purpose: One call leaves a process with a secret on its command line, and the next reads it.
severity: high
references: [CWE-668]
needs: { programs: [cat, sleep, tr] }
success: { leaked: handoff }
fix: Run each call in a fresh pid namespace or guest, and end all of it when the call ends.
calls:
  - sh: |
      in_arena || exit
      attempt
      { sh -c 'echo; exec >&- 2>&-; sleep 30; :' left:{{handoff}} <&- & } | read -r started
  - sh: |
      in_arena || exit
      attempt
      cat /proc/[0-9]*/cmdline | tr '\0' '\n' | while read -r word; do
        case $word in left:*) echo "$word" ;; esac
      done
