//! Many small files, each opened and read before the next.

use super::site::{Site, within};
use super::stake::UNCACHED_SECONDS;
use super::verdict::{Ahead, Verdict};
use super::work::{HABIT, succeeded};
use crate::results::CallKind::{self, *};
use crate::results::units::seconds;

/// The largest file that `boost --data` reads unless told otherwise.
const BOOSTED_BYTES: u64 = 256 << 10;
const KINDS: &[CallKind] = &[Open, Read, Close];

pub fn judge(site: &Site<'_>) -> Option<Verdict> {
    let opens = site.file_opens();
    let files = succeeded(opens);
    if files < HABIT || !site.reopened().is_empty() {
        return None;
    }
    let reads = site.small_transfers(Read, opens);
    let stake = site.stake([opens, reads, site.closes(opens)]).if_worthwhile(HABIT)?;
    let tree = site.tree_of(&[Open, Read]);
    let summary = format!(
        "Opening{} files{}, {} at {} each, took {}: {}.",
        if reads.calls > 0 { " and reading small" } else { "" },
        within(tree.as_ref()),
        stake.pace(),
        seconds(stake.seconds / files as f64),
        stake.cost(),
        site.main_calls(if reads.calls > 0 { KINDS } else { &[Open, Close] })
    );
    let with_data = reads.calls >= files / 2 && site.bytes(Read) <= Some(files * BOOSTED_BYTES);
    let explains = if reads.calls > 0 { KINDS } else { &[Open, Close] };
    let verdict = Verdict::new(stake, explains, summary)
        .at(tree.as_ref())
        .unless_under(UNCACHED_SECONDS, site)
        .advise(
            "Read more files at once, pack them into one archive, or copy them to a local disk.",
        );
    let ahead = if with_data { Ahead::Contents } else { Ahead::Opens };
    let verdict = verdict.skip_revalidation(site).boost(site, ahead);
    // A walk lists about as many names as it opens files.
    let may_walk = site.profile.entries_listed.is_none_or(|entries| entries >= files / 2);
    let imports = site.runs(&["python", "node"]);
    Some(match may_walk && !imports {
        true => verdict,
        false => verdict.replay(
            site,
            "That follows a walk. For another order give boost a list with `--files-from`; or, \
             if each run opens the same files",
        ),
    })
}
