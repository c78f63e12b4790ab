//! Raw system calls, for the starter and the library alike.

use core::arch::asm;

/// The number on x86-64, and that on AArch64.
pub const fn number(x86_64: usize, aarch64: usize) -> usize {
    if cfg!(target_arch = "x86_64") { x86_64 } else { aarch64 }
}

pub const WRITE: usize = number(1, 64);
pub const OPENAT: usize = number(257, 56);
pub const CLOSE: usize = number(3, 57);
pub const HERE: usize = -100isize as usize;

/// An error is a negative errno.
///
/// # Safety
/// Each pointer must suit the call.
pub unsafe fn call<const N: usize>(number: usize, given: [usize; N]) -> isize {
    let a: [usize; 6] = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    let result: isize;
    // SAFETY: the caller answers for the arguments.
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

pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: no pointer is passed.
        unsafe { call(number(231, 94), [status]) };
    }
}

/// The parts one after the other and a NUL, if they fit.
pub fn join<'a>(room: &'a mut [u8], parts: &[&[u8]]) -> Option<&'a [u8]> {
    let mut length = 0;
    for byte in parts.iter().copied().flatten().chain(&[0]) {
        *room.get_mut(length)? = *byte;
        length += 1;
    }
    Some(&room[..length])
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(70)
}
