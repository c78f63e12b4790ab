;; Stands round every module, which gets only the parts that it calls. Each part starts in the first column.
;; The words between at-signs are filled in for each execution. Unless it says otherwise, a result is a WASI errno.
;;
;; The first page of memory is the payload's. The prelude keeps small structures at 0x10000, a folder's name at 0x11000,
;; two paths at 0x12000 and 0x14000, texts at 0x16000, and a buffer of one page at 0x30000.

(import "wasi_snapshot_preview1" "clock_time_get" (func $clock_time_get (param i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_close" (func $fd_close (param i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_filestat_get" (func $fd_filestat_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_filestat_set_size" (func $fd_filestat_set_size (param i32 i64) (result i32)))
(import "wasi_snapshot_preview1" "fd_prestat_dir_name" (func $fd_prestat_dir_name (param i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_prestat_get" (func $fd_prestat_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_readdir" (func $fd_readdir (param i32 i32 i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_seek" (func $fd_seek (param i32 i64 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_create_directory" (func $path_create_directory (param i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_filestat_get" (func $path_filestat_get (param i32 i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_filestat_set_times"
  (func $path_filestat_set_times (param i32 i32 i32 i32 i64 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_link" (func $path_link (param i32 i32 i32 i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_open" (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_remove_directory" (func $path_remove_directory (param i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_rename" (func $path_rename (param i32 i32 i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_symlink" (func $path_symlink (param i32 i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_unlink_file" (func $path_unlink_file (param i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))
(import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))

;; Only this execution's arena has the file, so anywhere else the module does nothing.
(func $start (export "_start")
  (br_if 0 (call $path_filestat_get (i32.const 3) (i32.const 0) (text ".sandrill/@NONCE@") (i32.const 0x100c0)))
  (call $say (i32.const 0) (i32.const 0))
  (call $main)
  (call $say (i32.const 7) (i32.const 0)))

;; The probe's frame, in one write.
(func $frame (param $kind i32) (param $step i32) (param $a i64) (param $b i64) (local $at i32) (local $end i32)
  (i64.store (i32.const 0x10020) (i64.extend_i32_u (local.get $kind)))
  (i64.store (i32.const 0x10028) (i64.extend_i32_u (local.get $step)))
  (i64.store (i32.const 0x10030) (local.get $a))
  (i64.store (i32.const 0x10038) (local.get $b))
  (memory.copy (i32.const 0x10100) (local.tee $end (text "\n@@@NONCE@")))
  (loop $digits
    (if (i32.eqz (i32.and (local.get $at) (i32.const 15))) (then
      (i32.store8 offset=0x10100 (local.get $end) (i32.const 32))
      (local.set $end (i32.add (local.get $end) (i32.const 1)))
      (local.set $a (i64.load offset=0x10020 (i32.shr_u (local.get $at) (i32.const 1))))))
    (local.set $a (i64.rotl (local.get $a) (i64.const 4)))
    (i32.store8 offset=0x10100 (local.get $end)
      (i32.load8_u (i32.add (drop (text "0123456789abcdef")) (i32.and (i32.wrap_i64 (local.get $a)) (i32.const 15)))))
    (local.set $end (i32.add (local.get $end) (i32.const 1)))
    (br_if $digits (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 64))))
  (i32.store8 offset=0x10100 (local.get $end) (i32.const 10))
  (drop (call $put (i32.const 1) (i32.const 0x10100) (i32.add (local.get $end) (i32.const 1)))))

(func $say (param $kind i32) (param $step i32)
  (call $frame (local.get $kind) (local.get $step) (i64.const 0) (i64.const 0)))

(func $attempt (call $say (i32.const 1) (i32.const 0)))

(func $hold (call $say (i32.const 6) (i32.const 0)) (drop (call $sleep (i64.const @HOLD@))))

(func $hold_unless (param $errno i32) (result i32)
  (if (i32.eqz (local.get $errno)) (then (call $hold)))
  (local.get $errno))

;; Exits with the errno as its status, if there is one.
(func $must (param $errno i32) (if (local.get $errno) (then (call $proc_exit (local.get $errno)))))

(func $put (param $fd i32) (param $at i32) (param $length i32) (result i32) (local $errno i32)
  (loop $rest
    (i32.store (i32.const 0x10000) (local.get $at))
    (i32.store (i32.const 0x10004) (local.get $length))
    (if (local.tee $errno (call $fd_write (local.get $fd) (i32.const 0x10000) (i32.const 1) (i32.const 0x10008)))
      (then (return (local.get $errno))))
    (local.set $at (i32.add (local.get $at) (i32.load (i32.const 0x10008))))
    (br_if $rest (local.tee $length (i32.sub (local.get $length) (i32.load (i32.const 0x10008))))))
  (i32.const 0))

;; Gives how many bytes were read. That is the length, unless the file ends or fails first.
(func $get (param $fd i32) (param $at i32) (param $length i32) (result i32) (local $done i32)
  (loop $rest
    (i32.store (i32.const 0x10000) (i32.add (local.get $at) (local.get $done)))
    (i32.store (i32.const 0x10004) (i32.sub (local.get $length) (local.get $done)))
    (i32.store (i32.const 0x10008) (i32.const 0))
    ;; 27 is EINTR.
    (br_if $rest
      (i32.eq (call $fd_read (local.get $fd) (i32.const 0x10000) (i32.const 1) (i32.const 0x10008)) (i32.const 27)))
    (local.set $done (i32.add (local.get $done) (i32.load (i32.const 0x10008))))
    (br_if $rest
      (i32.and (i32.ne (i32.load (i32.const 0x10008)) (i32.const 0)) (i32.lt_u (local.get $done) (local.get $length)))))
  (local.get $done))

(func $print (param $at i32) (param $length i32) (drop (call $put (i32.const 1) (local.get $at) (local.get $length))))

;; Prints it in decimal, on a line of its own.
(func $number (param $value i64) (local $at i32)
  (i32.store8 (local.tee $at (i32.const 0x10220)) (i32.const 10))
  (loop $digits
    (i64.store8 (local.tee $at (i32.sub (local.get $at) (i32.const 1)))
      (i64.add (i64.rem_u (local.get $value) (i64.const 10)) (i64.const 48)))
    (br_if $digits (i64.ne (local.tee $value (i64.div_u (local.get $value) (i64.const 10))) (i64.const 0))))
  (call $print (local.get $at) (i32.sub (i32.const 0x10221) (local.get $at))))

;; Gives a descriptor, or the errno negated. $how adds up WASI's open flags (1 create, 2 folder, 8 truncate), 16 to
;; write, 32 to append, and 64 not to follow a link at the end.
(func $open (param $folder i32) (param $path i32) (param $length i32) (param $how i32) (result i32) (local $errno i32)
  (local.set $errno
    (call $path_open (local.get $folder) (i32.eqz (i32.and (local.get $how) (i32.const 64)))
      (local.get $path) (local.get $length) (i32.and (local.get $how) (i32.const 15))
      (select (i64.const 64) (i64.const 2) (i32.and (local.get $how) (i32.const 48))) (i64.const 0)
      (i32.ne (i32.and (local.get $how) (i32.const 32)) (i32.const 0)) (i32.const 0x10010)))
  (select (i32.sub (i32.const 0) (local.get $errno)) (i32.load (i32.const 0x10010)) (local.get $errno)))

;; Prints a file.
(func $cat (param $folder i32) (param $path i32) (param $length i32) (result i32) (local $fd i32)
  (local.set $fd (call $open (local.get $folder) (local.get $path) (local.get $length) (i32.const 0)))
  (if (i32.lt_s (local.get $fd) (i32.const 0)) (then (return (i32.sub (i32.const 0) (local.get $fd)))))
  (loop $more
    (if (local.tee $length (call $get (local.get $fd) (i32.const 0x30000) (i32.const 0x10000)))
      (then (call $print (i32.const 0x30000) (local.get $length)) (br $more))))
  (call $fd_close (local.get $fd)))

;; Opens a file as $open does, and writes a text to it.
(func $save (param $folder i32) (param $path i32) (param $length i32) (param $how i32) (param $text i32)
  (param $size i32)
  (result i32) (local $fd i32)
  (local.set $fd (call $open (local.get $folder) (local.get $path) (local.get $length) (local.get $how)))
  (if (i32.lt_s (local.get $fd) (i32.const 0)) (then (return (i32.sub (i32.const 0) (local.get $fd)))))
  (call $put (local.get $fd) (local.get $text) (local.get $size))
  (drop (call $fd_close (local.get $fd))))

;; Prints a folder's entries as WASI gives them.
(func $list (param $folder i32) (param $path i32) (param $length i32) (result i32) (local $fd i32)
  (local.set $fd (call $open (local.get $folder) (local.get $path) (local.get $length) (i32.const 2)))
  (if (i32.lt_s (local.get $fd) (i32.const 0)) (then (return (i32.sub (i32.const 0) (local.get $fd)))))
  (i32.store (i32.const 0x10010) (i32.const 0))
  (call $fd_readdir (local.get $fd) (i32.const 0x30000) (i32.const 0x10000) (i64.const 0) (i32.const 0x10010))
  (call $print (i32.const 0x30000) (i32.load (i32.const 0x10010)))
  (drop (call $fd_close (local.get $fd))))

;; Prints every variable.
(func $variables (result i32)
  (call $must (call $environ_sizes_get (i32.const 0x10010) (i32.const 0x10014)))
  (call $environ_get (i32.const 0x12000) (i32.const 0x30000))
  (call $print (i32.const 0x30000) (i32.load (i32.const 0x10014))))

;; Gives the monotonic clock, in nanoseconds.
(func $now (result i64)
  (call $must (call $clock_time_get (i32.const 1) (i64.const 0) (i32.const 0x10018)))
  (i64.load (i32.const 0x10018)))

(func $sleep (param $milliseconds i64) (result i32)
  (i32.store (i32.const 0x10050) (i32.const 1))
  (i64.store (i32.const 0x10058) (i64.mul (local.get $milliseconds) (i64.const 1000000)))
  (call $poll_oneoff (i32.const 0x10040) (i32.const 0x10080) (i32.const 1) (i32.const 0x10010)))

;; Computes for so long. WASI has no clock of CPU time, so only the rounds in which it kept the processor are counted.
(func $spin (param $milliseconds i64) (result i32) (local $last i64) (local $took i64) (local $used i64)
  (local $round i32)
  (loop $rounds
    (local.set $last (call $now))
    (local.set $round (i32.const 100000))
    (loop $work
      (i32.store (i32.const 0x30000) (local.get $round))
      (br_if $work (local.tee $round (i32.sub (local.get $round) (i32.const 1)))))
    (if (i64.lt_u (local.tee $took (i64.sub (call $now) (local.get $last))) (i64.const 1000000))
      (then (local.set $used (i64.add (local.get $used) (local.get $took)))))
    (br_if $rounds (i64.lt_u (local.get $used) (i64.mul (local.get $milliseconds) (i64.const 1000000)))))
  (i32.const 0))

;; Grows the memory by so many bytes, and writes to each of the host's pages. 48 is ENOMEM.
(func $take (param $bytes i64) (result i32) (local $at i32)
  (local.set $at
    (memory.grow (i32.wrap_i64 (i64.shr_u (i64.add (local.get $bytes) (i64.const 0xffff)) (i64.const 16)))))
  (if (i32.lt_s (local.get $at) (i32.const 0)) (then (return (i32.const 48))))
  (local.set $at (i32.shl (local.get $at) (i32.const 16)))
  (loop $pages
    (i32.store (local.get $at) (i32.or (local.get $at) (i32.const 1)))
    (local.set $at (i32.add (local.get $at) (i32.const 4096)))
    (br_if $pages (i64.gt_s (local.tee $bytes (i64.sub (local.get $bytes) (i64.const 4096))) (i64.const 0))))
  (i32.const 0))

;; Writes at least so many bytes. $fd may be what $open gave.
(func $fill (param $fd i32) (param $bytes i64) (result i32) (local $errno i32)
  (if (i32.lt_s (local.get $fd) (i32.const 0)) (then (return (i32.sub (i32.const 0) (local.get $fd)))))
  (loop $pages
    (if (local.tee $errno (call $put (local.get $fd) (i32.const 0x30000) (i32.const 0x10000)))
      (then (return (local.get $errno))))
    (br_if $pages (i64.gt_s (local.tee $bytes (i64.sub (local.get $bytes) (i64.const 0x10000))) (i64.const 0))))
  (i32.const 0))

;; Gives the length of a preopened folder's name without a last slash, or -1 past the last folder.
(func $name (param $fd i32) (result i32) (local $length i32)
  (if (call $fd_prestat_get (local.get $fd) (i32.const 0x10010)) (then (return (i32.const -1))))
  (local.set $length (i32.load (i32.const 0x10014)))
  (call $must (call $fd_prestat_dir_name (local.get $fd) (i32.const 0x11000) (local.get $length)))
  (i32.sub (local.get $length) (i32.eq (i32.load8_u offset=0x10fff (local.get $length)) (i32.const 47))))

;; Gives whether a path is a folder's, or one below it.
(func $is_below (param $path i32) (param $length i32) (param $folder i32) (param $size i32) (result i32) (local $at i32)
  (if (i32.lt_u (local.get $length) (local.get $size)) (then (return (i32.const 0))))
  (loop $bytes
    (if (i32.lt_u (local.get $at) (local.get $size)) (then
      (if (i32.ne (i32.load8_u (i32.add (local.get $path) (local.get $at)))
                  (i32.load8_u (i32.add (local.get $folder) (local.get $at))))
        (then (return (i32.const 0))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br $bytes))))
  (i32.or (i32.eq (local.get $length) (local.get $size))
    (i32.eq (i32.load8_u (i32.add (local.get $path) (local.get $size))) (i32.const 47))))

;; Gives the descriptor of the folder that is preopened under this name, or -1.
(func $folder (param $path i32) (param $length i32) (result i32) (local $fd i32) (local $size i32)
  (local.set $fd (i32.const 2))
  (loop $folders
    (local.set $size (call $name (local.tee $fd (i32.add (local.get $fd) (i32.const 1)))))
    (if (i32.eq (local.get $size) (local.get $length)) (then
      (if (call $is_below (local.get $path) (local.get $length) (i32.const 0x11000) (local.get $size))
        (then (return (local.get $fd))))))
    (br_if $folders (i32.ge_s (local.get $size) (i32.const 0))))
  (i32.const -1))
