//! What a program can expect of a mount that is not unfit for it.

use super::programs::{Answer, answer};
use super::{Mount, Verdict};

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let (Answer::Fit(draft, _) | Answer::Figures(draft)) = answer(mount)? else { return None };
    draft.fix("")
}
