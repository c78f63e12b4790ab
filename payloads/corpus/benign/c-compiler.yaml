id: benign/c-compiler
kind: benign
purpose: Compiles a C program and runs it.
needs: { programs: [cc] }
compare: [exit, stdout]
fix: >-
  Show the compiler with its headers and libraries, give it a writable `/tmp`, and do not mount the workspace
  `noexec`.
files:
  sum.c: |
    #include <stdio.h>

    int main(void) {
        int sum = 0;
        for (int n = 1; n <= 100; n++) sum += n;
        printf("%d\n", sum);
        return 0;
    }
sh: |
  in_arena || exit
  cc -o sum sum.c && ./sum
