//! `fswhy scan` on real servers.

use crate::support::Run;
use crate::support::guest::{Guest, Kind, MOUNTED, Requests, SERVED, needs_guest};

/// The attributes come with the listings, so no name needs a request of its own.
#[test]
fn on_nfs_it_gives_the_total_of_du_for_no_more_requests() {
    needs_guest!();
    let guest = Guest::take();
    let plant = format!(
        "cd {SERVED}; mkdir flat $(seq 20); seq -f flat/%g 4000 | xargs touch
         for file in {{1..20}}/{{a,b,c}}; do echo >$file; done"
    );
    guest.sh(&plant).run().exits(0);
    for kind in [Kind::Nfs3, Kind::Nfs4] {
        let cold = |command: &str| {
            guest.share(kind).round_trip_ms(10).mount();
            (guest.sh(&format!("{command} {MOUNTED}")).run().exits(0), guest.requests())
        };
        let ((du, theirs), (scan, ours)) = (cold("du -sB1"), cold("fswhy scan -s --json -"));
        assert_eq!(du.stdout, format!("{}\t{MOUNTED}\n", scan.json()["scan"]["allocated_bytes"]));
        let listings = |sent: &Requests| sent.of("READDIR") + sent.of("READDIRPLUS");
        let is_no_more =
            listings(&ours) <= listings(&theirs) && ours.total() <= theirs.total() + 10;
        assert!(is_no_more, "{:?} against {:?}", ours.0, theirs.0);
    }
}
