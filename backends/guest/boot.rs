//! The machine's own state: kernel file systems and modules at boot, and a seed and the time for each clone.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::sys::{self, Call, NO_SUID, PLAIN, during};
use crate::wire::Wake;

pub fn start() -> io::Result<()> {
    for (place, kind, flags) in [("/dev", "devtmpfs", NO_SUID), ("/proc", "proc", PLAIN), ("/sys", "sysfs", PLAIN)] {
        fs::create_dir_all(place)?;
        sys::mount(kind, Path::new(place), kind, flags, "")?;
    }
    let modules = fs::read_dir("/modules")?.map(|entry| entry.map(|entry| entry.path()));
    let mut modules: Vec<PathBuf> = modules.collect::<io::Result<_>>()?;
    modules.sort();
    for path in modules {
        let code = fs::read(&path)?;
        let loaded = sys::call(Call::InitModule, &[&code.as_slice(), &code.len(), &c""]);
        during(loaded, format_args!("load {}", path.display()))?;
    }
    sys::call(Call::Sethostname, &[&b"guest", &5])?;
    // An `ifreq` that sets IFF_UP, IFF_LOOPBACK and IFF_RUNNING.
    let mut request = [0u32; 10];
    (request[0], request[4]) = (u32::from_ne_bytes(*b"lo\0\0"), 0x49);
    let socket = sys::open(Call::Socket, &[&2, &2, &0])?;
    during(sys::call(Call::Ioctl, &[&sys::fd(&socket), &0x8914, &&request]), "bring up loopback").map(drop)
}

/// The first device whose name starts so. A driver may announce it a moment after it is loaded.
pub fn device(start: &str) -> io::Result<PathBuf> {
    let since = Instant::now();
    while since.elapsed() < Duration::from_secs(10) {
        let mut entries = fs::read_dir("/dev")?.flatten();
        if let Some(entry) = entries.find(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes())) {
            return Ok(entry.path());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Err(io::Error::other(format!("there is no /dev/{start}*: the kernel lacks a virtio driver, or its module")))
}

pub fn wake(wake: &Wake) -> io::Result<()> {
    const ADD_ENTROPY: usize = 0x4008_5203;
    const RESEED: usize = 0x5207;
    let length = wake.seed.len() as u32;
    let pool = [&(length * 8).to_ne_bytes()[..], &length.to_ne_bytes(), &wake.seed].concat();
    let random = File::open("/dev/urandom")?;
    // Added entropy alone would reach the generator only at its next reseed, up to a minute later.
    during(sys::call(Call::Ioctl, &[&sys::fd(&random), &ADD_ENTROPY, &pool.as_slice()]), "add entropy")?;
    during(sys::call(Call::Ioctl, &[&sys::fd(&random), &RESEED]), "reseed")?;
    let time = [wake.time / 1_000_000_000, wake.time % 1_000_000_000];
    during(sys::call(Call::ClockSettime, &[&0, &&time]), "set the clock").map(drop)
}
