//! A stat that asks the server even the second time.

use super::{Draft, Mount, ROUND_TRIP_SECONDS, Verdict};
use crate::results::names::{Param, paths};
use crate::results::{Filesystem, units};

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let (again, open_file) = (mount.alone(paths::STAT_AGAIN), mount.alone(paths::FSTAT));
    let option = mount.uncached_attributes_option();
    // With the file open no name is looked up, so only the attributes can be what is fetched. But
    // a server may lend a file to the client that opens it, so an option counts for more.
    if option.is_none() && !(again?.waits() && open_file?.waits()) {
        let is_cached = !again?.waits() && again?.each() < ROUND_TRIP_SECONDS;
        return is_cached.then_some(Verdict::Normal("attribute caching"));
    }
    let option = option.or_else(|| {
        mount
            .option(&["cache=none", "cache=never"])
            .filter(|_| !mount.is_nfs_or_smb())
            .map(Into::into)
    });
    let deepest = mount.sweep(paths::STAT_PATH, Param::DEPTH).pop();
    let depth = deepest.and_then(|it| it.count(Param::DEPTH)).unwrap_or(0);
    let every = option.as_ref().map_or("Every".into(), |option| format!("With `{option}`, every"));
    let (cost, seconds, phase, summary) = if let Some(again) = again.filter(|it| it.waits()) {
        let by_path = deepest.filter(|it| it.is_slower(again, 2.0));
        let by_path = by_path.map(|it| format!(", and {} by a path of {depth} names", it.time()));
        let summary = format!(
            "{every} stat goes to the server, even the second time: {} each{}.",
            again.time(),
            by_path.unwrap_or_default()
        );
        (again, again.each(), paths::STAT_AGAIN, summary)
    } else if let Some(deepest) = deepest.filter(|it| it.waits()) {
        let summary = format!(
            "{every} directory in a path is checked with the server, even the second time: a stat \
             by a path of {depth} names takes {}.",
            deepest.time()
        );
        (deepest, deepest.each(), paths::STAT_PATH, summary)
    } else {
        let lookup = mount.lookup()?;
        let exception =
            again.map(|_| ", unless this machine has only just made or fetched the file");
        let summary = format!(
            "{every} stat goes to the server{}, and a request takes {}.",
            exception.unwrap_or_default(),
            units::seconds(lookup.round_trip())
        );
        (lookup, lookup.round_trip(), paths::STAT_AGAIN, summary)
    };
    let summary = format!("{summary} 10,000 of them take {}.", units::seconds(1e4 * seconds));
    let draft = Draft::slow_if(cost.waits_over(ROUND_TRIP_SECONDS), summary)
        .time("the same stat again", again)
        .time("fstat of an open file", open_file)
        .time(&format!("the same stat by a path of {depth} names"), deepest)
        .time("an uncached lookup", mount.lookup().filter(|it| it.id == cost.id))
        .option(option.as_deref());
    match mount.kind() {
        Filesystem::Nfs => draft.try_options("ac", phase),
        Filesystem::Smb => draft.try_options("actimeo=1", phase),
        _ => draft,
    }
    .fix(fix(mount, option.as_deref()))
}

pub fn fix(mount: &Mount, option: Option<&str>) -> String {
    let remedy = match (option, mount.kind()) {
        (Some(option), _) => format!("Mount without `{option}`"),
        (None, Filesystem::Nfs | Filesystem::Smb) => "Mount with a longer `actimeo`".into(),
        (None, _) => "Have the client cache attributes".into(),
    };
    format!("{remedy}, if others' changes may show a little late.")
}
