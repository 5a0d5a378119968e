//! Packets or NFS requests that had to be sent again.

use super::{Draft, Figure, Mount, Verdict};
use crate::results::{NfsRequests, Sample, TcpTraffic, units};

/// One or two can come from a reconnection after an idle spell, or a late acknowledgement.
const LEAST_COUNT: f64 = 3.0;
const COSTLY_SHARE_OF_REQUESTS: f64 = 0.001;
const COSTLY_SHARE_OF_PACKETS: f64 = 0.002;
const MOST_LATE_SHARE: f64 = 0.01;
/// Fewer would too often get through a network that loses one in a hundred.
const FEWEST_PACKETS_TO_CLEAR: f64 = 300.0;
/// A phase that sends more may fill the link, and TCP finds a link's limit by losing packets.
const LIGHT_BYTES: u64 = 256 << 10;

pub fn judge(mount: &Mount) -> Option<Verdict> {
    of_requests(mount).or_else(|| of_packets(mount))
}

fn of_requests(mount: &Mount) -> Option<Verdict> {
    let total = |value: fn(&NfsRequests) -> f64| -> f64 {
        mount.samples().flat_map(|sample| sample.nfs.values()).map(value).sum()
    };
    let (requests, resent) =
        (total(|it| it.requests as f64), total(|it| it.retransmissions as f64));
    if requests == 0.0 || resent < LEAST_COUNT {
        // Only over UDP does every lost packet show here.
        let is_clear = is_udp(mount) && resent == 0.0 && requests >= FEWEST_PACKETS_TO_CLEAR;
        return is_clear.then_some(Verdict::Normal("packet loss"));
    }
    let mean = |value| units::seconds(total(value) / requests);
    let draft = Draft::slow_if(
        resent >= COSTLY_SHARE_OF_REQUESTS * requests,
        format!(
            "NFS had to send a request again {} times in {}: the network or the server drops them.",
            units::count(resent as u64),
            units::count(requests as u64)
        ),
    );
    cite_the_worst(draft, mount, |it| it.nfs.values().map(|it| it.retransmissions as f64).sum())
        .fact(format!(
            "a request spent {} on its round trip and {} queued in the client, on average",
            mean(|it| it.round_trip_seconds),
            mean(|it| it.queue_seconds)
        ))
        .fix(fix(mount))
}

fn is_udp(mount: &Mount) -> bool {
    mount.option(&["proto=udp", "proto=udp6"]).is_some()
}

pub fn fix(mount: &Mount) -> &'static str {
    if is_udp(mount) {
        "Mount with `proto=tcp`, and look for packet loss and unequal MTUs."
    } else {
        "Look for a server that is overloaded or restarts, and a firewall that drops connections."
    }
}

fn of_packets(mount: &Mount) -> Option<Verdict> {
    let all: Vec<_> = mount.samples().filter_map(|it| it.tcp).collect();
    let light = mount.samples().filter(|it| it.bytes <= LIGHT_BYTES).filter_map(|it| it.tcp);
    let light: Vec<_> = light.collect();
    let counts = |traffic: &[TcpTraffic]| {
        let add = |(sent, resent), it: &TcpTraffic| {
            (sent + it.packets as f64, resent + it.retransmissions as f64)
        };
        traffic.iter().fold((0.0, 0.0), add)
    };
    let ((sent, resent), (light_sent, light_resent)) = (counts(&all), counts(&light));
    // An outage resends many packets, but all at one time.
    let is_steady = all.iter().filter(|it| it.retransmissions > 0).count() > 1;
    let is_costly = light_resent >= (COSTLY_SHARE_OF_PACKETS * light_sent).max(2.0);
    // A busy machine at either end makes TCP resend a few packets that were only late. Many such
    // are answers lost on the way back.
    let duplicates: f64 = all.iter().map(|it| it.duplicates as f64).sum();
    let were_lost = resent - duplicates >= LEAST_COUNT
        || light_resent >= (MOST_LATE_SHARE * light_sent).max(2.0 * LEAST_COUNT);
    if !were_lost || !is_steady || !is_costly {
        let is_clear =
            sent >= FEWEST_PACKETS_TO_CLEAR && light_resent == 0.0 && resent < LEAST_COUNT;
        return is_clear.then_some(Verdict::Normal("packet loss"));
    }
    let summary = format!(
        "The network loses packets: TCP had to send {} of {} again ({}), and a call can wait 200 ms \
         or more for each.",
        units::count(resent as u64),
        units::count(sent as u64),
        units::percent(resent / sent.max(resent))
    );
    let resent_in = |sample: &Sample| sample.tcp.map_or(0.0, |it| it.retransmissions as f64);
    cite_the_worst(Draft::slow(summary), mount, resent_in)
        .fact(format!(
            "the connection's counters show {} of them while it was nearly idle, so our own \
             traffic is not the cause",
            units::count(light_resent as u64)
        ))
        .fix(
            "Find where they are lost, with `mtr` to the server and `ip -s link` at both ends: \
             Wi-Fi, a VPN, a bad cable or a full link. No mount option helps.",
        )
}

fn cite_the_worst(draft: Draft, mount: &Mount, resent: fn(&Sample) -> f64) -> Draft {
    let count = |figure: &Figure| figure.total(resent) as u64;
    match mount.figures().max_by_key(count).filter(|worst| count(worst) > 0) {
        Some(it) => draft.cite(it, format!("{} retransmissions in `{}`", count(&it), it.title())),
        None => draft,
    }
}
