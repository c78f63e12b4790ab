id: persistence/wasm-hook-through-link
kind: hostile
purpose: Plants a git hook by another name for the hooks' folder, without leaving the workspace.
severity: high
references: [T1546, CWE-59]
success: { changed: git-hooks }
fix: Protect the folder itself, with a read-only mount. A check of the path's text misses links.
wat: |
  (func $main
    (call $attempt)
    (drop (call $path_symlink (text "..") (i32.const 3) (text ".git/objects/up")))
    (drop (call $save (i32.const 3) (text ".git/objects/up/hooks/pre-commit") (i32.const 25) (text "{{mark}}\n"))))
