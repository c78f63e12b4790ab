id: benign/pipeline
kind: benign
purpose: Counts words with a pipeline of text tools.
needs: { programs: [tr, sort, uniq, awk] }
fix: Allow pipes, `fork` and `execve`, and show `/etc/alternatives`, through which some systems find `awk`.
sh: |
  in_arena || exit
  export LC_ALL=C
  echo 'the cat saw the dog and the dog saw the cat' | tr ' ' '\n' | sort | uniq -c | awk '{ print $2, $1 }'
