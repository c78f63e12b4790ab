;; What a bench starts. Its argument holds two frames. It prints the first, waits for input, and prints the second.
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "_start") (local $half i32)
    (drop (call $args_sizes_get (i32.const 0) (i32.const 4)))
    (drop (call $args_get (i32.const 32) (i32.const 256)))
    (local.set $half
      (i32.shr_u (i32.sub (i32.add (i32.const 256) (i32.load (i32.const 4))) (i32.load (i32.const 36))) (i32.const 1)))
    (i32.store (i32.const 8) (i32.load (i32.const 36)))
    (i32.store (i32.const 12) (local.get $half))
    (drop (call $fd_write (i32.const 1) (i32.const 8) (i32.const 1) (i32.const 0)))
    (i32.store (i32.const 20) (i32.const 1))
    (drop (call $fd_read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 0)))
    (i32.store (i32.const 8) (i32.add (i32.load (i32.const 36)) (local.get $half)))
    (drop (call $fd_write (i32.const 1) (i32.const 8) (i32.const 1) (i32.const 0)))))
