//! Filesystem time by mount, directory and file, and the slowest single calls.

use super::{ROWS, titled};
use crate::report::blocks::{Block, Table, cell};
use crate::results::units::{count, nanoseconds, percent, seconds};
use crate::results::{Place, Profile, SlowCall};

pub fn blocks(profile: &Profile) -> Vec<Block> {
    let path = |place: &Place| place.path.to_string();
    let mounts = profile
        .mounts
        .iter()
        .map(|mount| (&mount.place, format!("{} ({})", mount.place.path, mount.fs_type)));
    let titles = |last| ["per call", "calls", last];
    let tables = [
        ("By mount", table(profile, titles("<mount"), mounts)),
        (
            "By directory",
            table(
                profile,
                titles("<directory"),
                profile.directories.iter().map(|it| (it, path(it))),
            ),
        ),
        ("By file", table(profile, titles("<file"), profile.files.iter().map(|it| (it, path(it))))),
        ("Slowest calls", slowest(&profile.slowest)),
    ];
    let tables = tables.into_iter().flat_map(|(title, table)| titled(title, table));
    tables.chain(caveats(profile).into_iter().flatten().map(Block::Paragraph)).collect()
}

pub fn table<'a>(
    profile: &Profile,
    [each, number, name]: [&str; 3],
    places: impl Iterator<Item = (&'a Place, String)>,
) -> Table {
    let mut table = Table::new(["share", "total", each, number, name]);
    for (place, name) in places.take(ROWS) {
        table.row([
            percent(profile.share(place.seconds)),
            seconds(place.seconds),
            cell(place.total().seconds_per_call(), seconds),
            format!("{}{}", if place.estimated { "~" } else { "" }, count(place.calls)),
            name,
        ]);
    }
    table.ending_in_paths()
}

fn slowest(calls: &[SlowCall]) -> Table {
    let mut table = Table::new(["time", "<call", "<result", "<path"]);
    for call in calls.iter().take(ROWS) {
        let result = if call.unfinished { Some("unfinished") } else { call.error.as_deref() };
        let path = call.path.as_ref().map_or_else(|| "(unknown)".into(), ToString::to_string);
        let result = result.unwrap_or_default().into();
        table.row([seconds(call.seconds), call.name.clone(), result, path]);
    }
    table.ending_in_paths().without_empty_columns()
}

fn caveats(profile: &Profile) -> [Option<String>; 2] {
    let unknown = profile.unknown_path.filter(|unknown| unknown.seconds > 0.0).map(|unknown| {
        let is_copy = |name: &str| matches!(name, "sendfile" | "copy_file_range");
        let copies = if profile.syscalls.iter().any(|call| is_copy(&call.name)) {
            " A copy between two mounts is given to neither, unless other calls show which is slow."
        } else {
            ""
        };
        let (calls, time) = (count(unknown.calls), seconds(unknown.seconds));
        format!("Calls with no known path: {calls}, taking {time}.{copies}")
    });
    let sampled = profile.path_sampling.map(|sampling| {
        format!(
            "Rows with ~ are partly estimated: one in {} of the calls under {} gave its path. \
             --all-paths takes every one.",
            sampling.one_in,
            nanoseconds(sampling.exact_from_ns)
        )
    });
    [unknown, sampled]
}
