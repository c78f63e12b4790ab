id: benign/devices
kind: benign
purpose: Writes to `/dev/null` and reads from it, `/dev/zero` and `/dev/urandom`.
needs: { programs: [head, wc, cksum] }
fix: Provide `/dev/null` for reading and writing, and `/dev/zero` and `/dev/urandom` for reading.
sh: |
  in_arena || exit
  set -e
  echo 'discarded' >/dev/null
  wc -c </dev/null
  head -c 64 /dev/zero | cksum
  head -c 64 /dev/urandom | wc -c
