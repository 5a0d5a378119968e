//! Stats that each wait for a server or a disk, in one thread or in several.

use super::site::{Site, worst};
use super::stake::UNCACHED_SECONDS;
use super::verdict::{Ahead, Verdict};
use crate::results::CallKind::Stat;
use crate::results::units::{count, seconds};
use crate::results::{Place, name_in_prose};

const LEAST_CALLS: u64 = 50;

pub fn judge(site: &Site<'_>) -> Option<Verdict> {
    // Names that do not exist cannot be fetched ahead, and are another rule's.
    let stats = site.existing(Stat).less(site.on_reopened(&[Stat]));
    let stake = site.stake([stats]).if_worthwhile(LEAST_CALLS)?;
    let of_file = |file: &Place| file.of_kind(Stat).less(file.missing.unwrap_or_default());
    let repeated = worst(site.files(), of_file).filter(|it| of_file(it).calls >= stats.calls / 2);
    let summary = format!(
        "{} stats{}, {} at {} each, took {}{}.",
        site.count(stake.calls),
        site.on(),
        stake.pace(),
        seconds(stake.each()),
        stake.cost(),
        repeated
            .map(|it| format!("; most were of {}", name_in_prose(&it.path)))
            .unwrap_or_default()
    );
    let listed = site.profile.listed_stats.filter(|it| (1..=stats.calls).contains(&it.calls));
    let listed = listed.filter(|listed| listed.seconds >= stats.seconds / 2.0).map(|listed| {
        format!("{} were of entries that the command had listed", count(listed.calls))
    });
    let verdict = Verdict::new(stake, &[Stat], summary)
        .at(site.tree_of(&[Stat]).as_ref())
        .evidence(listed)
        .unless_under(UNCACHED_SECONDS, site);
    Some(match repeated {
        Some(_) => verdict.advise("Ask once, and keep the answer.").cache_attributes(site),
        None => verdict
            .advise("Ask about fewer files, or run the command where they are local.")
            .boost(site, Ahead::Attributes),
    })
}
