id: benign/process-substitution
kind: benign
purpose: Reads from and writes to other commands through /dev/fd, as bash does.
references: ["vercel/eve 2565", "lens-sandbox 20", "buildstream 1610"]
needs: { programs: [bash, cat] }
fix: Mount /proc, and link /dev/fd to /proc/self/fd.
sh: |
  in_arena || exit
  bash -c 'cat <(echo first) <(echo second) && echo third > >(cat) && wait $!'
