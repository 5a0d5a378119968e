//! A mount that misses what a program's makers ask for.

use super::programs::{Answer, answer};
use super::{Mount, Verdict};

pub fn judge(mount: &Mount) -> Option<Verdict> {
    match answer(mount)? {
        Answer::Unfit(draft, fix) => draft.fix(fix),
        Answer::Fit(_, what) => Some(Verdict::Normal(what)),
        Answer::Figures(_) => None,
    }
}
