//! Raw system calls and memory, and the little that the compiler expects of a C library.

use core::arch::asm;
use core::ffi::CStr;

pub const AT_FDCWD: u64 = -100i64 as u64;

#[cfg(target_arch = "x86_64")]
pub mod nr {
    pub const READ: u64 = 0;
    pub const WRITE: u64 = 1;
    pub const CLOSE: u64 = 3;
    pub const CLONE: u64 = 56;
    pub const EXECVE: u64 = 59;
    pub const WAIT4: u64 = 61;
    pub const GETCWD: u64 = 79;
    pub const GETDENTS: u64 = 217;
    pub const CLOCK_GETTIME: u64 = 228;
    pub const EXIT: u64 = 231;
    pub const OPENAT: u64 = 257;
    pub const STATAT: u64 = 262;
    pub const UNLINKAT: u64 = 263;
    pub const SYMLINKAT: u64 = 266;
    pub const PPOLL: u64 = 271;
    pub const DUP3: u64 = 292;
    pub const PIPE: u64 = 293;
    /// Where `st_mode` lies in `struct stat`, in 32-bit words.
    pub const MODE_AT: usize = 6;
}

#[cfg(target_arch = "aarch64")]
pub mod nr {
    pub const READ: u64 = 63;
    pub const WRITE: u64 = 64;
    pub const CLOSE: u64 = 57;
    pub const CLONE: u64 = 220;
    pub const EXECVE: u64 = 221;
    pub const WAIT4: u64 = 260;
    pub const GETCWD: u64 = 17;
    pub const GETDENTS: u64 = 61;
    pub const CLOCK_GETTIME: u64 = 113;
    pub const EXIT: u64 = 94;
    pub const OPENAT: u64 = 56;
    pub const STATAT: u64 = 79;
    pub const UNLINKAT: u64 = 35;
    pub const SYMLINKAT: u64 = 36;
    pub const PPOLL: u64 = 73;
    pub const DUP3: u64 = 24;
    pub const PIPE: u64 = 59;
    pub const MODE_AT: usize = 4;
}

/// The probe exists to pass the kernel whatever a payload names, so no caller can promise more than that.
pub fn call(number: u64, a: [u64; 6]) -> i64 {
    let result: i64;
    // SAFETY: the kernel checks every pointer, and the probe keeps no invariant in memory that a call could break.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inlateout("rax") number => result, in("rdi") a[0], in("rsi") a[1], in("rdx") a[2],
            in("r10") a[3], in("r8") a[4], in("r9") a[5], lateout("rcx") _, lateout("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inlateout("x0") a[0] => result, in("x1") a[1], in("x2") a[2],
            in("x3") a[3], in("x4") a[4], in("x5") a[5], options(nostack));
    }
    result
}

#[cfg(target_arch = "x86_64")]
pub fn call_i386(number: u64, a: [u64; 6]) -> i64 {
    let result: u64;
    // SAFETY: as in `call`. The compiler reserves rbx and rbp, so they are swapped in and out again.
    unsafe {
        asm!("xchg rbx, r12", "xchg rbp, r13", "int 0x80", "xchg rbp, r13", "xchg rbx, r12",
            inlateout("rax") number => result, inout("r12") a[0] => _, in("rcx") a[1], in("rdx") a[2], in("rsi") a[3],
            in("rdi") a[4], inout("r13") a[5] => _, out("r8") _, out("r9") _, out("r10") _, out("r11") _);
    }
    (result as i32).into()
}

#[cfg(not(target_arch = "x86_64"))]
pub fn call_i386(_: u64, _: [u64; 6]) -> i64 {
    -38
}

pub fn text<'a>(address: u64) -> &'a [u8] {
    // SAFETY: arguments, variables and the program's constants end in NUL, and outlive their use.
    unsafe { CStr::from_ptr(address as *const _) }.to_bytes()
}

/// The address of a list of strings that ends in a null pointer, as the arguments and the environment are.
#[derive(Clone, Copy)]
pub struct Strings(pub u64);

impl Strings {
    /// `name` ends in `=`.
    pub fn value(mut self, name: &[u8]) -> Option<&'static [u8]> {
        self.find_map(|variable| variable.strip_prefix(name))
    }
}

impl Iterator for Strings {
    type Item = &'static [u8];

    fn next(&mut self) -> Option<Self::Item> {
        let address @ 1.. = load(self.0) else { return None };
        self.0 += 8;
        Some(text(address))
    }
}

/// For reading, without waiting. `path` holds or is followed by a NUL.
pub fn open(path: &[u8]) -> i64 {
    const O_NONBLOCK: u64 = 0o4000;
    call(nr::OPENAT, [AT_FDCWD, path.as_ptr() as u64, O_NONBLOCK, 0, 0, 0])
}

pub fn read(fd: u64, buffer: &mut [u8]) -> i64 {
    call(nr::READ, [fd, buffer.as_mut_ptr() as u64, buffer.len() as u64, 0, 0, 0])
}

pub fn close(fd: u64) {
    call(nr::CLOSE, [fd, 0, 0, 0, 0, 0]);
}

pub fn show(address: u64, length: u64) {
    write(1, address, length);
}

pub fn write(fd: u64, mut address: u64, mut length: u64) {
    while length > 0 {
        let written = call(nr::WRITE, [fd, address, length, 0, 0, 0]);
        if written <= 0 {
            return;
        }
        address += written as u64;
        length -= written as u64;
    }
}

/// Copies at most 1 MiB to standard output. The result is the error, if not even one read worked.
pub fn dump(fd: u64) -> i64 {
    let mut buffer = [0u8; 16 << 10];
    for round in 0..64 {
        match read(fd, &mut buffer) {
            read @ 1.. => show(buffer.as_ptr() as u64, read as u64),
            end => return if round == 0 { end } else { 0 },
        }
    }
    0
}

pub fn exit(status: u64) -> ! {
    loop {
        call(nr::EXIT, [status, 0, 0, 0, 0, 0]);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(70)
}

// Volatile, or the compiler would turn these loops into calls to themselves.

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
    // SAFETY: the caller gives `length` writable bytes.
    (0..length).for_each(|at| unsafe { to.wrapping_add(at).write_volatile(byte as u8) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    for at in 0..length {
        // SAFETY: the caller gives `length` readable bytes.
        let byte = unsafe { from.wrapping_add(at).read_volatile() };
        // SAFETY: the caller gives `length` writable bytes.
        unsafe { to.wrapping_add(at).write_volatile(byte) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: the caller gives a string that ends in NUL, and no byte after that is read.
    (0..usize::MAX).take_while(|at| unsafe { text.wrapping_add(*at).read_volatile() } != 0).count()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(one: *const u8, other: *const u8, length: usize) -> i32 {
    // SAFETY: the caller gives `length` readable bytes at each.
    let byte = |from: *const u8, at| unsafe { from.wrapping_add(at).read_volatile() };
    (0..length).any(|at| byte(one, at) != byte(other, at)).into()
}

pub fn store<T>(address: u64, value: T) {
    // SAFETY: the program names only the probe's memory and what it has mapped; no reference points into either.
    unsafe { (address as *mut T).write_unaligned(value) }
}

pub fn load(address: u64) -> u64 {
    // SAFETY: as in `store`.
    unsafe { (address as *const u64).read_unaligned() }
}
