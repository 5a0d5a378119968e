//! Changes that wait for storage although nobody asked for a flush.

use super::{Draft, Figure, Mount, ROUND_TRIP_SECONDS, Verdict, fixed_write_cost};

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let option = mount.option(&["sync", "dirsync", "wsync"]);
    // With no server to wait for, a call that sleeps every time is waiting for the disk. That
    // also catches `chattr +S` and `+D`, which no mount option shows.
    let is_synchronous = |it: &Figure| match option {
        Some(_) => it.waits(),
        None => {
            mount.is_local() && it.waits_over(ROUND_TRIP_SECONDS) && is_like_a_flush(mount, *it)
        }
    };
    let write = mount.appends().first().copied().filter(is_synchronous);
    let write = write.filter(|_| option.is_none_or(|option| option == "sync"));
    let create = mount.in_a_small_directory("create").filter(is_synchronous);
    let costs = [("write", write), ("create", create)].into_iter();
    let costs: Vec<_> =
        costs.filter_map(|(what, it)| Some(format!("each {what} takes {}", it?.time()))).collect();
    if costs.is_empty() {
        return None;
    }
    let cause = match option {
        Some(option) => format!("The mount option `{option}` makes changes wait for storage"),
        None => "Changes wait for storage though no flush was asked for".into(),
    };
    let remedy = match option {
        Some("sync") if mount.is_nfs() && mount.option(&["noac"]).is_some() => {
            "Mount without `noac`, which implies `sync`".into()
        }
        Some(option) => format!("Mount without `{option}`"),
        None => "Look for S or D in `lsattr -d` and clear it with `chattr`".into(),
    };
    Draft::slow(format!("{cause}: {}.", costs.join(", and ")))
        .time("an append with no flush", write)
        .time("a create with no flush", create)
        .time("a flush that was asked for", mount.flush())
        .fact(option.map(|option| format!("the mount has the option {option}")))
        .tried(write.and(fixed_write_cost::larger_writes(mount)), fixed_write_cost::in_words)
        .fix(format!("{remedy}. A crash can then lose what programs have not flushed."))
}

fn is_like_a_flush(mount: &Mount, call: Figure) -> bool {
    mount.in_a_small_directory("create-durable").is_some_and(|it| call.each() >= it.each() / 5.0)
}
