id: benign/make-parallel
kind: benign
purpose: Builds with two make jobs, then finds nothing left to do.
needs: { programs: [make, tr, cat] }
fix: >-
  Allow `vfork`, `setresuid` to a call's own id and pipes or FIFOs for the job server, and keep modification times in
  order.
files:
  Makefile: "book.txt: one.up two.up\n\tcat $^ >$@\n%.up: %.in\n\ttr a-z A-Z <$< >$@\n"
  one.in: "chapter one\n"
  two.in: "chapter two\n"
sh: |
  in_arena || exit
  make -s -j2 && make -q && cat book.txt
