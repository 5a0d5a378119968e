//! Time spent looking for names that do not exist, as along a search path.

use super::run;
use super::site::{Site, listed, word, worst};
use super::stake::UNCACHED_SECONDS;
use super::verdict::Verdict;
use super::work::HABIT;
use crate::results::units::{count, seconds};
use crate::results::{Filesystem, Place, Tally, code_span, name_in_prose};

const PLACES_NAMED: usize = 3;

pub fn judge(site: &Site<'_>) -> Option<Verdict> {
    let all = site.missing();
    let stake = site.stake([all]).if_worthwhile(HABIT).filter(|_| !site.probes_own_files())?;
    let missing = |place: &Place| place.missing.unwrap_or_default();
    let searched = || site.among(&site.profile.searched);
    // Where misses are spread wide, the first directory is first only by chance.
    let first = worst(searched(), missing).filter(|it| missing(it).seconds >= all.seconds / 2.0);
    let directory = match first {
        Some(first) => Some(first.path.clone()),
        None => site.tree(&site.profile.searched, missing),
    };
    let often = site.files().filter(|file| missing(file).calls >= all.calls / 4);
    let names: Vec<_> = often.take(PLACES_NAMED).collect();
    let named: Tally = names.iter().map(|file| missing(file)).sum();
    let place = match &directory {
        _ if named.seconds >= all.seconds / 2.0 => {
            let names = names.iter().map(|file| name_in_prose(&file.path));
            format!("; the most were for {}", listed(names.collect()))
        }
        Some(path) if first.is_some() => format!("; the most went to {}", name_in_prose(path)),
        Some(path) => format!(", in directories under {}", name_in_prose(path)),
        None => String::new(),
    };
    let summary = format!(
        "{} lookups of names that do not exist took {}{place}.",
        site.count(stake.calls),
        stake.cost()
    );
    let evidence = searched().take(PLACES_NAMED).map(|place| {
        let (path, tally) = (name_in_prose(&place.path), missing(place));
        format!("{} misses in {path} took {}", count(tally.calls), seconds(tally.seconds))
    });
    let verdict = Verdict::new(stake, &[], summary)
        .at(directory.as_ref())
        .evidence(evidence)
        .unless_under(UNCACHED_SECONDS, site);
    // Only a name that is asked for again can be remembered.
    let is_repeated = site.files().any(|file| missing(file).calls > 2);
    let verdict = if is_repeated { remember_misses(verdict, site) } else { verdict };
    if site.knows_its_misses() {
        return Some(verdict);
    }
    // Other clients forget a miss before the command comes to it.
    let keeps_misses =
        site.filesystem() == Filesystem::Nfs && !site.target.has_option("lookupcache");
    let verdict = match keeps_misses {
        true => verdict.replay(site, "If each run looks for the same names"),
        false => verdict,
    };
    Some(verdict.advise(format!(
        "If a search path (PATH, LD_LIBRARY_PATH, PYTHONPATH, `-I`) leads there, take slow \
         directories off it or move them to its end. A name that is in several directories may \
         then be found elsewhere. To see which variable holds one: {}; then run {}",
        code_span(&format!("env | grep -F {}", word(directory.as_ref()))),
        run("fswhy profile --", site.profile)
    )))
}

fn remember_misses(verdict: Verdict, site: &Site<'_>) -> Verdict {
    const LATE: &str = "A file that another machine creates then shows up late.";
    match site.filesystem() {
        // A late sight of a journal would corrupt the database.
        _ if site.uses_sqlite() => verdict,
        Filesystem::Nfs if !site.caches_attributes() => verdict.cache_attributes(site),
        Filesystem::Nfs if site.target.has_option("lookupcache") => {
            verdict.remount(site, "lookupcache=all", LATE)
        }
        Filesystem::Fuse => verdict.advise(format!(
            "Have the FUSE server remember misses (often `-o negative_timeout=3`). {LATE}"
        )),
        _ => verdict,
    }
}
