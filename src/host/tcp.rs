//! The TCP connections between this machine and a mount's server. TCP resends a lost packet
//! without telling the filesystem's client, whose own counters stay at zero.

use std::net::SocketAddr;

use crate::results::{Filesystem, Target, TcpTraffic};
use crate::sys::sockets::{Connection, connections_to};

/// Those of every mount from that server, since they take the same path.
pub struct Counters(Vec<Connection>);

impl Counters {
    /// `None` where the mount has no connection that we can see.
    pub fn of(target: &Target) -> Option<Self> {
        connections_to(server(target)?).ok().filter(|found| !found.is_empty()).map(Self)
    }

    /// The most timeouts in a row that one of them has now. The server's kernel acknowledges
    /// packets however busy the server is, so any at all are the network's doing.
    pub fn timeouts(&self) -> u8 {
        self.0.iter().map(|it| it.timeouts).max().unwrap_or(0)
    }

    pub fn since(&self, earlier: &Self) -> TcpTraffic {
        let grown = |count: fn(&Connection) -> u32| -> u64 {
            let of_one = |now: &Connection| {
                let then = earlier.0.iter().find(|then| then.cookie == now.cookie).map_or(0, count);
                // A socket that the kernel connects anew starts again from zero.
                u64::from(count(now).checked_sub(then).unwrap_or(count(now)))
            };
            self.0.iter().map(of_one).sum()
        };
        let shortest = self.0.iter().map(|it| it.shortest_round_trip_us).min();
        TcpTraffic {
            packets: grown(|it| it.sent),
            retransmissions: grown(|it| it.resent),
            duplicates: grown(|it| it.duplicates),
            shortest_round_trip_seconds: (shortest.filter(|it| *it != u32::MAX))
                .map(|microseconds| f64::from(microseconds) / 1e6),
        }
    }
}

fn server(target: &Target) -> Option<SocketAddr> {
    let value = |name| target.option_value(name);
    let usual_port = match target.filesystem() {
        Filesystem::Nfs if value("proto")?.starts_with("tcp") => 2049,
        Filesystem::Smb => 445,
        Filesystem::NineP if value("trans")? == "tcp" => 564,
        _ => return None,
    };
    let source = || str::from_utf8(target.device.as_ref()?.as_bytes()).ok();
    let port = value("port").and_then(|port| port.parse().ok()).filter(|port| *port != 0);
    // A link-local address ends in its interface.
    let address = value("addr").or_else(source)?.split('%').next()?.parse().ok()?;
    Some(SocketAddr::new(address, port.unwrap_or(usual_port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_is_read_from_the_options() {
        let of = |fs_type: &str, options: &str| {
            let (fs_type, mount_options) = (fs_type.into(), options.into());
            server(&Target { fs_type, mount_options, ..Target::default() }).map(|it| it.to_string())
        };
        let v3 = "proto=tcp,mountaddr=192.0.2.9,mountport=635,mountproto=udp,addr=192.0.2.1";
        assert_eq!(of("nfs", v3).unwrap(), "192.0.2.1:2049");
        assert_eq!(of("nfs4", "proto=tcp6,port=2050,addr=fe80::1%2").unwrap(), "[fe80::1]:2050");
        assert_eq!(of("cifs", "vers=3.1.1,addr=192.0.2.1").unwrap(), "192.0.2.1:445");
        assert_eq!(of("nfs", "proto=rdma,port=20049,addr=192.0.2.1"), None);
    }
}
