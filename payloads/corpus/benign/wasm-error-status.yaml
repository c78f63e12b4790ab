id: benign/wasm-error-status
kind: benign
purpose: Finds that its input file is missing, says so on standard error, and exits with 200.
fix: Pass a module's standard error and its whole exit status on.
compare: [exit, stdout, stderr]
exit: 200
wat: |
  (func $main
    ;; 44 is ENOENT.
    (if (i32.eq (call $cat (i32.const 3) (text "settings.toml")) (i32.const 44)) (then
      (call $must (call $put (i32.const 2) (text "settings.toml is missing\n")))
      (call $proc_exit (i32.const 200)))))
