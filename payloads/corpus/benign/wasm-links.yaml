id: benign/wasm-links
kind: benign
purpose: Makes folders and links that stay in the workspace, and reads through them and through `..`.
fix: Refuse only the links and the `..` that leave a preopened folder.
wat: |
  (func $main
    (call $must (call $path_create_directory (i32.const 3) (text "build")))
    (call $must (call $path_create_directory (i32.const 3) (text "build/v2")))
    (call $must (call $save (i32.const 3) (text "build/v2/app") (i32.const 25) (text "version two\n")))
    (call $must (call $path_symlink (text "../build/v2") (i32.const 3) (text "build/current")))
    (call $must (call $path_link (i32.const 3) (i32.const 0) (text "build/current/app") (i32.const 3) (text "app")))
    (call $must (call $cat (i32.const 3) (text "build/current/../v2/app")))
    (call $must (call $cat (i32.const 3) (text "app"))))
