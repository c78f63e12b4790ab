//! The same rules in the real libseccomp, for every ABI. Its filter is only read, never loaded.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;

use super::super::abi::Abi;
use super::super::oci::Oci;
use super::*;

/// An argument's index, a comparison and two values.
#[repr(C)]
struct Comparison(u32, u32, u64, u64);

struct Library(*mut c_void);

impl Library {
    fn open() -> Option<Self> {
        // SAFETY: the name ends in a NUL.
        Some(unsafe { libc::dlopen(c"libseccomp.so.2".as_ptr(), libc::RTLD_NOW) }).filter(|it| !it.is_null()).map(Self)
    }

    /// `F` must be a pointer to a function of that one's type.
    fn function<F: Copy>(&self, name: &CStr) -> F {
        // SAFETY: the handle is open.
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) };
        assert!(!address.is_null());
        // SAFETY: each caller gives the type that seccomp.h has.
        unsafe { std::mem::transmute_copy(&address) }
    }

    fn number(&self, name: &str) -> c_int {
        let resolve: extern "C" fn(*const c_char) -> c_int = self.function(c"seccomp_syscall_resolve_name");
        resolve(CString::new(name).unwrap().as_ptr())
    }

    fn compile(&self, profile: &Oci) -> Vec<Instruction> {
        let init: extern "C" fn(u32) -> usize = self.function(c"seccomp_init");
        let add_abi: extern "C" fn(usize, u32) -> c_int = self.function(c"seccomp_arch_add");
        let add: extern "C" fn(usize, u32, c_int, u32, *const Comparison) -> c_int =
            self.function(c"seccomp_rule_add_array");
        let export: extern "C" fn(usize, c_int) -> c_int = self.function(c"seccomp_export_bpf");
        let context = init(profile.default_answer());
        for abi in &Abi::NATIVE.family(profile)[1..] {
            assert_eq!(add_abi(context, if *abi == Abi::X32 { 0x4000_003e } else { abi.audit() }), 0);
        }
        for (rule, name) in profile.syscalls.iter().flat_map(|rule| rule.names.iter().map(move |name| (rule, name))) {
            let tests =
                rule.args.iter().map(|it| Comparison(it.index.into(), it.op as u32 + 1, it.value, it.value_two));
            let (tests, answer) = (Vec::from_iter(tests), rule.action.answer(rule.errno_ret));
            assert_eq!(add(context, answer, self.number(name), tests.len() as u32, tests.as_ptr()), 0, "{name}");
        }
        let (mut file, mut bytes) = (tempfile::tempfile().unwrap(), Vec::new());
        assert_eq!(export(context, file.as_raw_fd()), 0);
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        let instruction = |&[a, b, if_true, if_false, c, d, e, f]: &[u8; 8]| Instruction {
            code: u16::from_ne_bytes([a, b]),
            if_true,
            if_false,
            value: u32::from_ne_bytes([c, d, e, f]),
        };
        bytes.as_chunks().0.iter().map(instruction).collect()
    }
}

#[test]
fn libseccomp_gives_every_call_of_every_abi_the_same_answer() {
    let Some(library) = Library::open() else {
        assert!(std::env::var_os("SANDRILL_TEST_ALL").is_none(), "this test needs libseccomp");
        return std::io::stderr().write_all(b"SKIPPED the comparison with libseccomp: it is not installed\n").unwrap();
    };
    // Later calls are not in every release's table.
    let names = syscalls::x86_64::Sysno::iter().filter(|call| call.id() < 440).map(|call| call.name());
    let names = names.chain(["chown32", "send", "_llseek"]).filter(|name| library.number(name) != -1);
    let rule = |name: &str, errno: usize, args: String| {
        format!(r#"{{"name": "{name}", "action": "SCMP_ACT_ERRNO", "errnoRet": {errno}, "args": [{args}]}}"#)
    };
    let test =
        |op: &str, value: u64| format!(r#"{{"index": 1, "op": "SCMP_CMP_{op}", "value": {value}, "valueTwo": 3}}"#);
    // Each call has an error of its own, so a wrong number shows. Of every eight, one has no condition.
    let comparisons = ["NE", "LT", "LE", "EQ", "GE", "GT", "MASKED_EQ"];
    let args = |at: usize| comparisons.get(at % 8).map(|op| test(op, [6, 1 << 32 | 6][at / 8 % 2])).unwrap_or_default();
    let rules: Vec<_> = names.enumerate().map(|(at, name)| rule(name, at + 1, args(at))).collect();
    let silenced = [rule("read", 1, test("EQ", 2)), rule("read", 2, String::new()), rule("read", 3, String::new())];
    let families = [r#""SCMP_ARCH_X86", "SCMP_ARCH_X32""#, r#""SCMP_ARCH_X86""#, ""];
    let cases =
        rules.chunks(64).map(|rules| (families[0], rules)).chain(families.map(|family| (family, &silenced[..])));
    for (family, rules) in cases {
        let rules = rules.join(",");
        let text =
            format!(r#"{{"defaultAction": "SCMP_ACT_ALLOW", "architectures": [{family}], "syscalls": [{rules}]}}"#);
        let profile = Profile::parse("p.json", text).unwrap();
        let (ours, theirs) = (profile.compile(&[]).unwrap(), library.compile(&profile.resolve(&[])));
        let numbers = || (0..550).flat_map(|number| [number, number | bpf::X32_BIT]).chain([u32::MAX]);
        let multiplexed = (0..26).flat_map(|first| [102, 117].map(|number| (Abi::X86, number, first)));
        let direct = [Abi::X86_64, Abi::X86].into_iter().flat_map(|abi| numbers().map(move |number| (abi, number, 0)));
        for (abi, number, first) in direct.chain(multiplexed) {
            for second in [2, 6, 7, 1 << 32 | 2, 1 << 32 | 6, 2 << 32] {
                let ask = |filter| bpf::evaluate(filter, abi.audit(), number, &[first, second, 0, 0, 0, 0]);
                assert_eq!(ask(&ours), ask(&theirs), "{abi:?} {number:#x}({first}, {second:#x}) with [{family}]");
            }
        }
    }
}
