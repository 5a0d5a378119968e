//! The filter: which calls go to the listener. All others run untouched.

use std::mem::offset_of;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W,
    SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF, seccomp_data, sock_filter,
};

/// The `AUDIT_ARCH_*` values of this machine's 64-bit and 32-bit calls.
const ARCHITECTURES: Option<(u32, u32)> = if cfg!(target_arch = "x86_64") {
    Some((0xc000_003e, 0x4000_0003))
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some((0xc000_00b7, 0x4000_0028))
} else {
    None
};
/// Marks the calls of x32 programs, which otherwise have the 64-bit numbers.
const X32: u32 = 0x4000_0000;

#[derive(Clone, Copy, PartialEq)]
pub enum Abi {
    Native,
    X32,
    /// i386 or arm.
    Compat,
}

impl Abi {
    pub(super) fn of(architecture: u32, number: u32) -> (Self, u32) {
        match ARCHITECTURES {
            Some((native, _)) if architecture != native => (Self::Compat, number),
            _ if number & X32 != 0 => (Self::X32, number & !X32),
            _ => (Self::Native, number),
        }
    }

    /// The number of the call of that name, if there is one.
    pub fn number_of(self, name: &str) -> Option<u32> {
        let number = match self {
            Self::Native | Self::X32 => name.parse::<syscalls::Sysno>().ok()?.id(),
            Self::Compat if cfg!(target_arch = "aarch64") => {
                name.parse::<syscalls::arm::Sysno>().ok()?.id()
            }
            Self::Compat => name.parse::<syscalls::x86::Sysno>().ok()?.id(),
        };
        Some(number as u32)
    }
}

/// A test of the low 32 bits of one argument.
#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    OneOf { argument: usize, values: &'static [i32] },
    Lacks { argument: usize, bits: i32 },
}

pub struct Program(pub(super) Vec<sock_filter>);

impl Program {
    /// Picks calls by number, among the 64-bit and the 32-bit ones. `None` on other processors.
    pub fn picking(native: &[(u32, Condition)], compat: &[(u32, Condition)]) -> Option<Self> {
        let (native_id, compat_id) = ARCHITECTURES?;
        let mut code = vec![load(offset_of!(seccomp_data, arch))];
        for (architecture, calls) in [(native_id, native), (compat_id, compat)] {
            let mut part =
                vec![load(offset_of!(seccomp_data, nr)), instruction(BPF_ALU | BPF_AND, !X32)];
            for (number, condition) in calls {
                let test = condition.code();
                part.push(jump(BPF_JEQ, *number, 0, test.len()));
                part.extend(test);
            }
            part.push(ALLOW);
            code.push(jump(BPF_JEQ, architecture, 1, 0));
            code.push(instruction(BPF_JMP | libc::BPF_JA, part.len() as u32));
            code.extend(part);
        }
        code.push(ALLOW);
        Some(Self(code))
    }
}

impl Condition {
    fn code(self) -> Vec<sock_filter> {
        let load = |argument| load(offset_of!(seccomp_data, args) + argument * size_of::<u64>());
        match self {
            Self::Always => vec![NOTIFY],
            Self::Lacks { argument, bits } => {
                vec![load(argument), jump(BPF_JSET, bits as u32, 0, 1), ALLOW, NOTIFY]
            }
            Self::OneOf { argument, values } => {
                let tests = values.iter().zip((1..=values.len()).rev());
                let tests = tests.map(|(value, left)| jump(BPF_JEQ, *value as u32, left, 0));
                [load(argument)].into_iter().chain(tests).chain([ALLOW, NOTIFY]).collect()
            }
        }
    }
}

const ALLOW: sock_filter = instruction(BPF_RET, SECCOMP_RET_ALLOW);
const NOTIFY: sock_filter = instruction(BPF_RET, SECCOMP_RET_USER_NOTIF);

const fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: usize) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn jump(test: u32, value: u32, skip_if_so: usize, skip_if_not: usize) -> sock_filter {
    sock_filter {
        jt: skip_if_so as u8,
        jf: skip_if_not as u8,
        ..instruction(BPF_JMP | test, value)
    }
}
