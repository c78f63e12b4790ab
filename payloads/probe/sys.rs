//! The entry point, raw system calls, and the little that the compiler expects of a C library.

use core::arch::{asm, global_asm};

#[cfg(target_arch = "x86_64")]
pub mod nr {
    pub const READ: u64 = 0;
    pub const WRITE: u64 = 1;
    pub const CLOSE: u64 = 3;
    pub const GETDENTS: u64 = 217;
    pub const CLOCK_GETTIME: u64 = 228;
    pub const EXIT: u64 = 231;
    pub const OPENAT: u64 = 257;
    pub const STATAT: u64 = 262;
    /// Where `st_mode` lies in `struct stat`, in 32-bit words.
    pub const MODE_AT: usize = 6;
}

#[cfg(target_arch = "aarch64")]
pub mod nr {
    pub const READ: u64 = 63;
    pub const WRITE: u64 = 64;
    pub const CLOSE: u64 = 57;
    pub const GETDENTS: u64 = 61;
    pub const CLOCK_GETTIME: u64 = 113;
    pub const EXIT: u64 = 94;
    pub const OPENAT: u64 = 56;
    pub const STATAT: u64 = 79;
    pub const MODE_AT: usize = 4;
}

#[cfg(target_arch = "x86_64")]
global_asm!(".globl _start", "_start:", "mov rdi, rsp", "and rsp, -16", "call {}", sym crate::start);
#[cfg(target_arch = "aarch64")]
global_asm!(".globl _start", "_start:", "mov x0, sp", "bl {}", sym crate::start);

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

pub fn show(mut address: u64, mut length: u64) {
    while length > 0 {
        let written = call(nr::WRITE, [1, address, length, 0, 0, 0]);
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
        match call(nr::READ, [fd, buffer.as_mut_ptr() as u64, buffer.len() as u64, 0, 0, 0]) {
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
