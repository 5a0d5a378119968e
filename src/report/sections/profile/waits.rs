//! Page faults, queued requests and locks, each by file. Those too brief to matter are left out.

use super::places::table;
use super::{ROWS, titled};
use crate::report::blocks::{Block, Table, cell};
use crate::results::units::{count, percent, seconds, significant};
use crate::results::{Place, Profile, QueuedFile};

const LEAST_SHARE: f64 = 0.01;

pub fn blocks(profile: &Profile) -> Vec<Block> {
    let by_file = |titles, places: &[Place]| {
        let places = places.iter().filter(|it| profile.share(it.seconds) >= LEAST_SHARE);
        table(profile, titles, places.map(|it| (it, it.path.to_string())))
    };
    let faulted = profile.page_faults.as_ref().map_or(&[][..], |faults| &faults.files);
    let queued = profile.async_io.as_ref().map_or(&[][..], |io| &io.files);
    let parts = [
        titled("Page faults in mapped files", by_file(["per fault", "faults", "<file"], faulted)),
        titled("Requests through libaio or io_uring", requests(profile, queued)),
        titled("Locks", by_file(["per call", "calls", "<file"], &profile.locks)),
    ];
    parts.into_iter().flatten().collect()
}

fn requests(profile: &Profile, files: &[QueuedFile]) -> Table {
    let mut table = Table::new(["share", "waited", "each", "requests", "depth", "<file"]);
    for QueuedFile { path, queued } in files.iter().take(ROWS) {
        let each = (queued.requests > 0).then(|| queued.request_seconds / queued.requests as f64);
        table.row([
            percent(profile.share(queued.waited_seconds)),
            seconds(queued.waited_seconds),
            cell(each, seconds),
            format!("{}{}", if queued.estimated { "~" } else { "" }, count(queued.requests)),
            cell(queued.depth(), significant),
            path.to_string(),
        ]);
    }
    table.ending_in_paths()
}
