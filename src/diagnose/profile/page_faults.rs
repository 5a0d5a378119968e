//! A mapped file, fetched a few pages at a time as the command touches them.

use super::remedy::How;
use super::run;
use super::site::{Site, worst};
use super::stake::Stake;
use super::verdict::Verdict;
use crate::results::CallKind::Fault;
use crate::results::units::{count, seconds};
use crate::results::{ByteString, Filesystem, Place, code_span, name_in_prose};

const FILES_NAMED: usize = 3;

pub fn judge(site: &Site<'_>) -> Option<Verdict> {
    // No tracer stops the command at a fault, so nothing is taken off.
    let faults = site.of_kind(Fault);
    let stake = Stake::of(site.profile, faults.calls, faults.seconds).if_worthwhile(1)?;
    let stake = Stake { is_blurred: false, ..stake };
    let mapped = site.profile.page_faults.as_ref().map_or(&[][..], |faults| &faults.files);
    let first = worst(site.among(mapped), Place::total).map(|file| &file.path);
    let summary = format!(
        "{} page faults in mapped files{}, {} at {} each, took {}{}.",
        count(stake.calls),
        site.on(),
        stake.pace(),
        seconds(stake.each()),
        stake.cost(),
        first.map(|file| format!("; the most were in {}", name_in_prose(file))).unwrap_or_default()
    );
    let evidence = site.among(mapped).take(FILES_NAMED).map(|file| {
        let path = name_in_prose(&file.path);
        format!("{} faults in {path} took {}", count(file.calls), seconds(file.seconds))
    });
    let directory: Option<ByteString> =
        first.and_then(|file| file.as_path().parent()).map(Into::into);
    let mut verdict = Verdict::new(stake, &[Fault], summary)
        .at(directory.as_ref().or(site.point()))
        .evidence(evidence)
        .advise("Have the program read the file instead, or map it with `MAP_POPULATE`.");
    if !site.filesystem().is_in_this_kernel() {
        verdict = verdict.advise("Or copy the file to a local disk first.");
    }
    if let Some(directory) = directory.filter(|_| site.has_server()) {
        let command =
            run(&format!("fswhy boost --data {} --", directory.shell_word()), site.profile);
        verdict.offer("boost --data".into(), None, How::Boost { directory, flags: vec!["--data"] });
        verdict = verdict.advise(format!("Or have it read while the command runs: {command}"));
    }
    // These usually drop a file's cached pages at each open.
    let forgets = matches!(site.filesystem(), Filesystem::Fuse | Filesystem::NineP);
    Some(match first.filter(|_| !forgets) {
        Some(file) => verdict.advise(format!(
            "If it fits in memory, read it in order just before the command: {}",
            code_span(&format!("cat {} >/dev/null", file.shell_word()))
        )),
        None => verdict,
    })
}
