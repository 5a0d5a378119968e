//! Workers that queue for the lock of one directory.

use super::{Draft, Figure, Mount, Verdict};
use crate::results::names::{Param, Word, dirops};
use crate::results::units;

const PDIROPS: &str = "pdirops";
const LEAST_GAP: f64 = 1.3;
/// Every Linux filesystem takes turns in a directory. It matters once a turn costs this much.
const COSTLY_SECONDS: f64 = 1e-3;

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let in_layout = |layout| mount.all(dirops::CREATE_UNLINK).filter(move |it| it.has(layout));
    let beside =
        |shared: Figure, layout| in_layout(layout).find(|it| it.workers() == shared.workers());
    let pairs =
        in_layout(Word::SHARED).filter_map(|shared| Some((shared, beside(shared, Word::PRIVATE)?)));
    let (shared, private) =
        pairs.max_by_key(|(it, _)| it.workers()).filter(|(it, _)| it.workers() > 1)?;
    let alone = in_layout(Word::SHARED).find(|it| it.workers() == 1);
    if !private.outruns(shared, LEAST_GAP) {
        // If private directories did not scale either, the test could not have shown contention.
        let scales = shared.unthrottled_gain_over(alone?) >= LEAST_GAP
            && private.gain_over(shared) < LEAST_GAP;
        return scales.then_some(Verdict::Normal("shared directories"));
    }
    let workers = shared.workers();
    let lost = workers as f64 * (shared.seconds_per_op() - private.seconds_per_op());
    let is_costly = lost >= COSTLY_SECONDS && shared.waits();
    let mut draft = Draft::slow_if(
        is_costly,
        format!(
            "{workers} workers in one directory take turns{}: a directory each is {} faster{}.",
            if is_costly { "" } else { ", as is usual" },
            units::times(private.gain_over(shared)),
            if is_costly {
                format!(", and saves {} a file", units::seconds(lost))
            } else {
                String::new()
            },
        ),
    )
    .rate("create and unlink in one directory", shared)
    .rate("control, in a directory each", private);
    if let Some(alone) = alone {
        draft = draft.rate("one worker", alone);
    }
    let sharded = beside(shared, Word::SHARDED).map(|sharded| (shared, sharded));
    let draft = draft.option(mount.option(&[PDIROPS])).tried(sharded, |it| {
        format!("the names hashed over {} subdirectories", it.count(Param::SHARDS).unwrap_or(0))
    });
    if mount.target.pdirops == Some(false) {
        return draft.try_options(PDIROPS, dirops::CREATE_UNLINK).fix(format!(
            "Mount with {PDIROPS}, an experimental option of this kernel that needs no change to \
             the program. Or give each worker a directory, or spread the names over \
             subdirectories by a hash."
        ));
    }
    draft.fix("Give each worker a directory, or spread the names over subdirectories by a hash.")
}
