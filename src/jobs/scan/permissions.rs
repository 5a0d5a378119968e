//! A test of the mode, as `find -perm` reads it.

use std::str::FromStr;

const ADVICE: &str = "write a mode such as 644 or u=rw,go=r; after - all of its bits must be set, \
    and after / any of them";
const ALL_BITS: u32 = 0o7777;
const EXECUTE: u32 = 0o111;

#[derive(Clone, Copy)]
pub struct PermissionTest {
    need: Need,
    /// They differ where the mode has an `X`.
    for_files: u32,
    for_directories: u32,
}

#[derive(Clone, Copy)]
enum Need {
    Exactly,
    All,
    Any,
}

impl FromStr for PermissionTest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (need, mode) = match text.split_at_checked(1) {
            Some(("-", mode)) => (Need::All, mode),
            Some(("/", mode)) => (Need::Any, mode),
            _ => (Need::Exactly, text),
        };
        let bits = |is_directory| match mode.starts_with(|first: char| first.is_ascii_digit()) {
            true => u32::from_str_radix(mode, 8).ok().filter(|bits| *bits <= ALL_BITS),
            false => mode.split(',').try_fold(0, |bits, clause| apply(clause, bits, is_directory)),
        };
        let (for_files, for_directories) = bits(false).zip(bits(true)).ok_or(ADVICE)?;
        Ok(Self { need, for_files, for_directories })
    }
}

impl PermissionTest {
    pub fn passes(self, mode: u32, is_directory: bool) -> bool {
        let bits = if is_directory { self.for_directories } else { self.for_files };
        match self.need {
            Need::Exactly => mode == bits,
            Need::All => mode & bits == bits,
            Need::Any => bits == 0 || mode & bits != 0,
        }
    }
}

/// What chmod, with no umask, makes of `bits` by a clause such as `ug+rw-x`.
fn apply(clause: &str, mut bits: u32, is_directory: bool) -> Option<u32> {
    const SIGNS: [char; 3] = ['+', '-', '='];
    let (whom, actions) = clause.split_at(clause.find(SIGNS)?);
    let reach = whom.chars().try_fold(if whom.is_empty() { ALL_BITS } else { 0 }, |all, who| {
        Some(all | [0o4700, 0o2070, 0o1007, ALL_BITS]["ugoa".find(who)?])
    })?;
    for (sign, letters) in actions.matches(SIGNS).zip(actions.split(SIGNS).skip(1)) {
        let searchable = if is_directory || bits & EXECUTE != 0 { EXECUTE } else { 0 };
        let named = match ["o", "g", "u"].iter().position(|class| *class == letters) {
            Some(class) => (bits >> (3 * class) & 0o7) * EXECUTE,
            None => letters.chars().try_fold(0, |all, letter| {
                Some(
                    all | [0o444, 0o222, EXECUTE, searchable, 0o6000, 0o1000]
                        ["rwxXst".find(letter)?],
                )
            })?,
        } & reach;
        bits = match sign {
            "+" => bits | named,
            "-" => bits & !named,
            _ => bits & !reach | named,
        };
    }
    Some(bits)
}
