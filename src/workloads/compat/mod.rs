//! The work of mdtest and bonnie++.

pub mod bonnie;
pub mod mdtest;

use crate::measure::{Kind, Trouble};

/// These tools have no form for a phase that was left out, so a lacking operation fails the run.
fn fatal(trouble: Trouble) -> Trouble {
    if trouble.is_fatal() { trouble } else { Trouble { kind: Kind::Failed, ..trouble } }
}

/// Explains the `EINVAL` of a filesystem that refuses the direct I/O which `flag` asked for.
fn blaming_direct(mut trouble: Trouble, flag: Option<&str>) -> Trouble {
    if let Some(flag) = flag.filter(|_| trouble.message.contains("(os error 22)")) {
        trouble.message += &format!(
            "; {flag} needs a filesystem with O_DIRECT, and sizes that are multiples of its blocks"
        );
    }
    trouble
}
