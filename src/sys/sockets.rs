//! The kernel's counters for TCP connections that we hold no descriptor of, by sock_diag(7).

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{FromRawFd, OwnedFd};

use zerocopy::{FromBytes, Immutable, IntoBytes};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_INFO: u16 = 2;
const TCP_ESTABLISHED: u32 = 1;
const TCP_SYN_SENT: u32 = 2;

/// One connection, since it was made.
#[derive(Clone, Copy)]
pub struct Connection {
    /// No other socket has it until the next boot.
    pub cookie: [u32; 2],
    /// Packets with data, those sent again included.
    pub sent: u32,
    pub resent: u32,
    /// Those of them that the peer said it had already; zero before Linux 4.19.
    pub duplicates: u32,
    pub shortest_round_trip_us: u32,
    /// How often in a row it has now timed out waiting for the peer's kernel.
    pub timeouts: u8,
}

/// `struct nlmsghdr`.
#[repr(C)]
#[derive(Default, FromBytes, IntoBytes, Immutable)]
struct Header {
    length: u32,
    kind: u16,
    flags: u16,
    sequence_and_sender: [u32; 2],
}

/// `struct inet_diag_sockid`, whose ports and addresses are in network order.
#[repr(C)]
#[derive(Default, FromBytes, IntoBytes, Immutable)]
struct SocketId {
    local_port: [u8; 2],
    peer_port: [u8; 2],
    local_address: [u8; 16],
    peer_address: [u8; 16],
    interface: u32,
    cookie: [u32; 2],
}

/// `struct inet_diag_req_v2`, after its header.
#[repr(C)]
#[derive(IntoBytes, Immutable)]
struct Request {
    header: Header,
    family: u8,
    protocol: u8,
    extensions: u8,
    padding: u8,
    states: u32,
    id: SocketId,
}

/// `struct inet_diag_msg`, which attributes follow.
#[repr(C)]
#[derive(FromBytes)]
struct Reply {
    _state: [u8; 4],
    id: SocketId,
    _queues_and_owner: [u32; 5],
}

/// `struct tcp_info` as far as Linux 4.6 has it.
#[repr(C)]
#[derive(FromBytes)]
struct TcpInfo {
    _states: [u8; 2],
    retransmits: u8,
    probes: u8,
    _earlier: [u32; 24],
    total_retrans: u32,
    _between: [u32; 11],
    min_rtt: u32,
    _data_segs_in: u32,
    data_segs_out: u32,
}

/// What follows that, as far as Linux 4.19 has it.
#[repr(C)]
#[derive(FromBytes)]
struct LaterTcpInfo {
    _earlier: [u32; 14],
    dsack_dups: u32,
}

/// The connections to `peer` in our network namespace, made or being made. It needs no privilege,
/// and talks only to the kernel.
pub fn connections_to(peer: SocketAddr) -> io::Result<Vec<Connection>> {
    let (family, address) = match peer.ip() {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let request = Request {
        header: Header {
            length: size_of::<Request>() as u32,
            kind: SOCK_DIAG_BY_FAMILY,
            flags: (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16,
            ..Header::default()
        },
        family: family as u8,
        protocol: libc::IPPROTO_TCP as u8,
        extensions: 1 << (INET_DIAG_INFO - 1),
        padding: 0,
        states: 1 << TCP_ESTABLISHED | 1 << TCP_SYN_SENT,
        // A dump is filtered by port, but not by address.
        id: SocketId { peer_port: peer.port().to_be_bytes(), ..SocketId::default() },
    };
    let mut socket = File::from(open()?);
    socket.write_all(request.as_bytes())?;
    let (mut found, mut buffer) = (Vec::new(), vec![0; 32 << 10]);
    loop {
        let length = socket.read(&mut buffer)?;
        let mut rest = &buffer[..length];
        while let Ok((header, _)) = Header::read_from_prefix(rest) {
            let body = rest.get(size_of::<Header>()..header.length as usize);
            match (header.kind, body) {
                (SOCK_DIAG_BY_FAMILY, Some(body)) => found.extend(connection(body, &address)),
                (kind, _) if kind == libc::NLMSG_DONE as u16 => return Ok(found),
                _ => return Err(io::ErrorKind::Unsupported.into()),
            }
            rest = rest.get((header.length as usize).next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn connection(message: &[u8], peer_address: &[u8]) -> Option<Connection> {
    let (reply, mut attributes) = Reply::read_from_prefix(message).ok()?;
    if !reply.id.peer_address.starts_with(peer_address) {
        return None;
    }
    loop {
        let ([length, kind], _) = <[u16; 2]>::read_from_prefix(attributes).ok()?;
        let value = attributes.get(4..length.into())?;
        if kind == INET_DIAG_INFO {
            let (info, later) = TcpInfo::read_from_prefix(value).ok()?;
            let later = LaterTcpInfo::read_from_prefix(later).ok();
            return Some(Connection {
                cookie: reply.id.cookie,
                sent: info.data_segs_out,
                resent: info.total_retrans,
                duplicates: later.map_or(0, |(later, _)| later.dsack_dups),
                shortest_round_trip_us: info.min_rtt,
                // What cannot even be sent, for want of a route, is retried as a probe.
                timeouts: info.retransmits.max(info.probes),
            });
        }
        attributes = attributes.get(usize::from(length).next_multiple_of(4)..)?;
    }
}

#[allow(unsafe_code)]
fn open() -> io::Result<OwnedFd> {
    let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC;
    // SAFETY: the call takes no pointer.
    let socket = unsafe { libc::socket(libc::AF_NETLINK, kind, libc::NETLINK_SOCK_DIAG) };
    // SAFETY: the descriptor is new, and nothing else owns it.
    super::checked(socket).map(|socket| unsafe { OwnedFd::from_raw_fd(socket) })
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_connection_is_found_by_its_peer_and_its_packets_are_counted() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let peer = listener.local_addr().unwrap();
        let mut client = TcpStream::connect(peer).unwrap();
        let (mut server, _) = listener.accept().unwrap();
        client.set_nodelay(true).unwrap();
        for _ in 0..7 {
            client.write_all(b"x").unwrap();
            server.read_exact(&mut [0]).unwrap();
        }
        let [found] = connections_to(peer).unwrap()[..] else { panic!() };
        assert_eq!(found.sent - found.resent, 7);
        assert!(connections_to(([127, 0, 0, 2], peer.port()).into()).unwrap().is_empty());
    }
}
