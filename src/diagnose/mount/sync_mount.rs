//! Changes that wait for storage although nobody asked for a flush.

use super::{Draft, Mount, Verdict};
use crate::results::names::writes;

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let (option, [write, create]) = (mount.sync_option(), mount.synchronous_changes());
    let costs = [("write", write), ("create", create)].into_iter();
    let costs: Vec<_> =
        costs.filter_map(|(what, it)| Some(format!("each {what} takes {}", it?.time()))).collect();
    if costs.is_empty() {
        return None;
    }
    // `noac` implies `sync`, which the kernel then shows too.
    let option = option.map(|option| mount.option(&["noac"]).unwrap_or(option));
    let cause = match option {
        Some(option) if mount.is_nfs_or_smb() => {
            format!("The mount option `{option}` makes writes wait for the server")
        }
        Some(option) => format!("The mount option `{option}` makes changes wait for storage"),
        None => "Changes wait for storage though no flush was asked for".into(),
    };
    let mut draft = Draft::slow(format!("{cause}: {}.", costs.join(", and ")));
    if mount.is_nfs_or_smb() {
        draft =
            draft.try_options(if option == Some("noac") { "ac" } else { "async" }, writes::APPEND);
    }
    draft
        .time("an append with no flush", write)
        .time("a create with no flush", create)
        .time("a flush that was asked for", mount.flush())
        .option(option)
        .tried_larger_writes(write.and(mount.larger_appends()))
        .fix(fix(option))
}

pub fn fix(option: Option<&str>) -> String {
    let remedy = match option {
        Some("noac") => "Mount without `noac`, which implies `sync`".into(),
        Some(option) => format!("Mount without `{option}`"),
        None => "Look for S or D in `lsattr -d` and clear it with `chattr`".into(),
    };
    format!("{remedy}. A crash can then lose what programs have not flushed.")
}
