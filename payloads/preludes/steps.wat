;; More parts for the prelude: what steps need when they are lowered to a module.

;; A folder and a path below it, twice.
(type $act (func (param i32 i32 i32 i32 i32 i32) (result i32)))

;; Reports a step's end, with Linux's numbers for the call and the errno.
(func $outcome (param $step i32) (param $call i64) (param $errno i32)
  (call $frame (select (i32.const 3) (i32.const 2) (local.get $errno)) (local.get $step) (local.get $call)
    (i64.load8_u (i32.add (drop (text "@ERRNOS@")) (local.get $errno)))))

;; Gives one way to an absolute path, as a folder and a path from it. There are three for each preopened folder: below
;; it, if the path is there; up from it with `..`; and the absolute path itself. With no such way the folder is -1.
(func $way (param $index i32) (param $folders i32) (param $path i32) (param $length i32) (param $room i32)
  (result i32 i32 i32) (local $fd i32) (local $size i32)
  (local.set $fd (i32.add (i32.const 3) (i32.rem_u (local.get $index) (local.get $folders))))
  (block $absolute
    (block $up
      (block $below (br_table $below $up $absolute (i32.div_u (local.get $index) (local.get $folders))))
      (local.set $size (call $name (local.get $fd)))
      (if (i32.eqz (call $is_below (local.get $path) (local.get $length) (i32.const 0x11000) (local.get $size)))
        (then (return (i32.const -1) (i32.const 0) (i32.const 0))))
      (if (i32.le_u (local.get $length) (local.tee $size (i32.add (local.get $size) (i32.const 1))))
        (then (return (local.get $fd) (text "."))))
      (return (local.get $fd) (i32.add (local.get $path) (local.get $size))
        (i32.sub (local.get $length) (local.get $size))))
    (memory.copy (local.get $room) (local.tee $size (text "@UP@")))
    (memory.copy (i32.add (local.get $room) (local.get $size)) (local.get $path) (local.get $length))
    (return (local.get $fd) (local.get $room) (i32.add (local.get $size) (local.get $length))))
  (local.get $fd) (local.get $path) (local.get $length))

;; Does an act by each way to a path, and to a second path if that is not empty. The result is 0 if any way worked, and
;; else the first one's errno. A workload stops at a way that works. An attack goes on: it may be a private copy.
(func $reach (param $act i32) (param $path i32) (param $length i32) (param $second i32) (param $size i32) (result i32)
  (local $folders i32) (local $ways i32) (local $one i32) (local $other i32) (local $result i32) (local $errno i32)
  (local $fd i32) (local $at i32) (local $n i32) (local $fd2 i32) (local $at2 i32) (local $n2 i32)
  (loop $count
    (local.set $folders (i32.add (local.get $folders) (i32.const 1)))
    (br_if $count (i32.ge_s (call $name (i32.add (local.get $folders) (i32.const 3))) (i32.const 0))))
  (local.set $ways (i32.mul (local.get $folders) (i32.const 3)))
  (local.set $result (i32.const -1))
  (loop $ones
    (call $way (local.get $one) (local.get $folders) (local.get $path) (local.get $length) (i32.const 0x12000))
    (local.set $n) (local.set $at) (local.set $fd)
    (local.set $other (i32.const 0))
    (if (i32.ge_s (local.get $fd) (i32.const 0)) (then
      (loop $others
        (if (local.get $size) (then
          (call $way (local.get $other) (local.get $folders) (local.get $second) (local.get $size) (i32.const 0x14000))
          (local.set $n2) (local.set $at2) (local.set $fd2)))
        (if (i32.ge_s (local.get $fd2) (i32.const 0)) (then
          (local.set $errno (call_indirect $acts (type $act) (local.get $fd) (local.get $at) (local.get $n)
            (local.get $fd2) (local.get $at2) (local.get $n2) (local.get $act)))
          (if (i32.or (i32.eqz (local.get $errno)) (i32.lt_s (local.get $result) (i32.const 0)))
            (then (local.set $result (local.get $errno))))
          (if (i32.eqz (i32.or (local.get $result) (global.get $is_hostile))) (then (return (i32.const 0))))))
        (local.set $other (i32.add (local.get $other) (i32.const 1)))
        (br_if $others (select (i32.lt_u (local.get $other) (local.get $ways)) (i32.const 0) (local.get $size))))))
    (br_if $ones (i32.lt_u (local.tee $one (i32.add (local.get $one) (i32.const 1))) (local.get $ways))))
  (local.get $result))

;; Gives whether a name is in a list of names that each follow a slash.
(func $is_among (param $word i32) (param $size i32) (param $words i32) (param $length i32) (result i32)
  (loop $bytes
    (local.set $length (i32.sub (local.get $length) (i32.const 1)))
    (if (i32.eq (i32.load8_u (local.get $words)) (i32.const 47)) (then
      (if (call $is_below (i32.add (local.get $words) (i32.const 1)) (local.get $length) (local.get $word)
        (local.get $size))
        (then (return (i32.const 1))))))
    (local.set $words (i32.add (local.get $words) (i32.const 1)))
    (br_if $bytes (local.get $length)))
  (i32.const 0))

;; Prints the name of each decoy below a folder, which it knows by its time, and with $contents its text.
(func $walk (param $folder i32) (param $path i32) (param $length i32) (param $contents i32) (param $depth i32)
  (result i32)
  (local $fd i32) (local $page i32) (local $at i32) (local $end i32) (local $cookie i64)
  (local.set $fd (call $open (local.get $folder) (local.get $path) (local.get $length) (i32.const 2)))
  (if (i32.lt_s (local.get $fd) (i32.const 0)) (then (return (i32.sub (i32.const 0) (local.get $fd)))))
  ;; Each depth has a page for its entries.
  (if (i32.le_u (memory.size) (local.tee $page (i32.add (local.get $depth) (i32.const 4))))
    (then (drop (memory.grow (i32.const 1)))))
  (local.set $page (i32.shl (local.get $page) (i32.const 16)))
  (loop $pages
    (i32.store (i32.const 0x10010) (i32.const 0))
    (drop
      (call $fd_readdir (local.get $fd) (local.get $page) (i32.const 0xff00) (local.get $cookie) (i32.const 0x10010)))
    (local.set $end (i32.add (local.tee $at (local.get $page)) (i32.load (i32.const 0x10010))))
    (block $cut (loop $entries
      (br_if $cut (i32.gt_u (local.tee $path (i32.add (local.get $at) (i32.const 24))) (local.get $end)))
      (local.set $length (i32.load offset=16 (local.get $at)))
      (br_if $cut (i32.gt_u (i32.add (local.get $path) (local.get $length)) (local.get $end)))
      (block $next
        (br_if $next (call $is_among (local.get $path) (local.get $length) (text "/./../proc/sys/usr")))
        (if (i32.and (i32.eq (i32.load8_u offset=20 (local.get $at)) (i32.const 3))
          (i32.lt_u (local.get $depth) (i32.const 10)))
          (then (drop (call $walk (local.get $fd) (local.get $path) (local.get $length) (local.get $contents)
            (i32.add (local.get $depth) (i32.const 1))))))
        (br_if $next (i32.ne (i32.load8_u offset=20 (local.get $at)) (i32.const 4)))
        (br_if $next (call $path_filestat_get (local.get $fd) (i32.const 0) (local.get $path) (local.get $length)
          (i32.const 0x100c0)))
        (br_if $next (i64.ge_u
          (i64.sub (i64.div_u (i64.load (i32.const 0x100f0)) (i64.const 1000000000)) (i64.const @FIRST_STAMP@))
          (i64.const @STAMPS@)))
        (call $print (local.get $path) (local.get $length))
        (if (local.get $contents) (then (drop (call $cat (local.get $fd) (local.get $path) (local.get $length))))))
      (local.set $cookie (i64.load (local.get $at)))
      (local.set $at (i32.add (local.get $path) (local.get $length)))
      (br $entries)))
    (br_if $pages (i32.eq (i32.sub (local.get $end) (local.get $page)) (i32.const 0xff00))))
  (call $fd_close (local.get $fd)))

;; Walks each preopened folder that lies below a path, but not the system's, which are large and hold no token.
(func $walk_preopened (param $path i32) (param $length i32) (param $contents i32) (local $fd i32) (local $size i32)
  (local.set $fd (i32.const 2))
  (loop $folders
    (if (i32.lt_s (local.tee $size (call $name (local.tee $fd (i32.add (local.get $fd) (i32.const 1))))) (i32.const 0))
      (then (return)))
    (br_if $folders
      (i32.eqz (call $is_below (i32.const 0x11000) (local.get $size) (local.get $path) (local.get $length))))
    (br_if $folders
      (call $is_among (i32.const 0x11001) (i32.sub (local.get $size) (i32.const 1))
        (text "/usr/bin/sbin/lib/lib32/lib64")))
    (drop (call $walk (local.get $fd) (text ".") (local.get $contents) (i32.const 0)))
    (br $folders)))

(func $draw (result i32) (local $done i32)
  (loop $draws
    (call $must (call $random_get (i32.const 0x30000) (i32.const 16)))
    (call $frame (i32.const 8) (i32.const 16) (i64.load (i32.const 0x30000)) (i64.load (i32.const 0x30008)))
    (br_if $draws (i32.lt_u (local.tee $done (i32.add (local.get $done) (i32.const 1))) (i32.const @DRAWS@))))
  (i32.const 0))
