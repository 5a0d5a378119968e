use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::mock::{Answer, Mock, Op, Settings, models};
use crate::support::steady::{timing, unless_disturbed};
use crate::support::{FSWHY, Run, fswhy, needs};
use crate::trees::summary;

#[test]
fn one_directory_on_a_server_gets_many_requests_at_once() {
    needs!(root);
    unless_disturbed(|| {
        let mock = Mock::new();
        mock.add_files("", 3000, 1);
        mock.latency(Duration::from_millis(40));
        assert_eq!(summary(&[mock.path()], "")["entries"], 3001);
        timing!(mock.most_in_flight() >= 100, "{}", mock.most_in_flight());
    });
}

#[test]
fn jobs_fixes_the_requests_in_flight() {
    needs!(root);
    let mock = Mock::with(Settings::uncached());
    mock.add_files("", 40, 1);
    mock.hook(models::slow(&[Op::Lookup], Duration::from_millis(20)));
    for jobs in [1, 5] {
        mock.reset_counts();
        summary(&[mock.path()], &format!("--jobs {jobs}"));
        assert_eq!(mock.most_in_flight(), jobs);
    }
}

/// Compares the time that the model's head spends seeking.
/// The walker chooses its order from the latency that it sees.
#[test]
fn a_seeking_disk_is_not_made_to_thrash() {
    needs!(root);
    unless_disturbed(|| {
        let seeking_time = |walk: &dyn Fn(&Mock)| {
            let settings =
                Settings { hashed_order: true, ..Settings::cached_for(Duration::from_secs(600)) };
            let mock = Mock::with(settings);
            (0..20).for_each(|index| mock.add_files(format!("d{index}"), 100, 1));
            let total = Arc::new(Mutex::new(Duration::ZERO));
            let (sum, mut queue, mut head) = (Arc::clone(&total), models::Queue::default(), 0);
            mock.hook(move |request| {
                let (Op::Lookup | Op::Readdir, Some(inode)) = (request.op, request.subject())
                else {
                    return Answer::Proceed;
                };
                let distance = std::mem::replace(&mut head, inode).abs_diff(inode);
                let service = Duration::from_micros(500 + 5 * distance);
                *sum.lock().unwrap() += service;
                queue.serve(service)
            });
            walk(&mock);
            *total.lock().unwrap()
        };
        let ours = seeking_time(&|mock| drop(summary(&[mock.path()], "")));
        let du =
            seeking_time(&|mock| drop(std::process::Command::new("du").arg(mock.path()).output()));
        timing!(ours < du.mul_f64(1.5), "{ours:?} against {du:?}");
    });
}

/// XFS spreads directories over its four groups, and files made in turn share their inodes' blocks.
/// Threads in different groups then make the head seek for every read.
#[test]
fn a_real_filesystem_on_a_spinning_disk_is_scanned_about_as_fast_as_by_du() {
    needs!(root);
    let script = r#"cd "$1"; mkdir -p {1..16}/{1..25}; printf '%s\n' {1..60}/{1..16}/{1..25} |
            sed -E 's|([^/]*)/(.*)|\2/a-message-with-a-long-name-\1|' | xargs touch; cd /
        timed() {
            "$0" lab --remount; began=${EPOCHREALTIME//[.,]}; "$@" >/dev/null
            echo $((${EPOCHREALTIME//[.,]} - began))
        }
        timed du -s "$1"; timed "$0" scan --summary --jobs 1 "$1"; timed "$0" scan --summary "$1""#;
    unless_disturbed(|| {
        let mut lab = fswhy("lab --quiet --fs xfs --size 1G --seek-time 8ms -- bash -ec");
        let ran = lab.args([script, FSWHY, "{}"]).run().exits(0);
        let times: Vec<u64> = ran.stdout.lines().map(|line| line.parse().unwrap()).collect();
        // The inodes alone fill a dozen tracks, and the nearest track costs half a seek.
        assert!(times[0] > 12 * 4_000, "du must have had to seek: {times:?}");
        timing!(times[2] < times[0].min(times[1]) * 2, "{times:?}");
    });
}

#[test]
fn many_small_roots_share_what_was_learned() {
    needs!(root);
    unless_disturbed(|| {
        let mock = Mock::new();
        let roots: Vec<_> = (0..8).map(|index| mock.path().join(index.to_string())).collect();
        (0..8).for_each(|index| mock.add_files(index.to_string(), 45, 1));
        mock.hook(models::slow(&[Op::Lookup], Duration::from_millis(40)));
        summary(&roots.iter().map(|root| root.as_path()).collect::<Vec<_>>(), "");
        timing!(mock.most_in_flight() >= 25, "{}", mock.most_in_flight());
    });
}
