//! Pulumi's protocol has no authentication, and any local user can reach a loopback port. Linux tells who owns the
//! other end of a connection, so there we serve only our own user.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::{fs, io};

use futures::{Stream, TryStreamExt, future};
use nix::unistd::geteuid;
use tokio::net::TcpStream;
use tonic::transport::server::TcpIncoming;

/// The table is not read atomically, so a row can be missed while other connections come and go.
const READINGS: usize = 5;

/// A free port on loopback, and the connections that our own user makes to it.
pub(crate) fn listen() -> io::Result<(SocketAddr, impl Stream<Item = io::Result<TcpStream>>)> {
    let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into())?.with_nodelay(Some(true));
    Ok((incoming.local_addr()?, incoming.try_filter(|stream| future::ready(is_own_user(stream)))))
}

fn is_own_user(stream: &TcpStream) -> bool {
    use SocketAddr::V4;
    let (Ok(V4(server)), Ok(V4(client))) = (stream.local_addr(), stream.peer_addr()) else { return false };
    let read = |name| fs::read_to_string(format!("/proc/self/net/{name}")).unwrap_or_default();
    for _ in 0..READINGS {
        let table = read("tcp") + &read("tcp6");
        if let Some(user) = owner(&table, client, server) {
            return user == geteuid().as_raw();
        }
    }
    // Our own end is missing too where there is no such table, as on macOS.
    (0..READINGS).all(|_| owner(&read("tcp"), server, client).is_none())
}

/// The user who holds the socket from `local` to `remote`. A closed one has no inode, and passes for root's.
fn owner(table: &str, local: SocketAddrV4, remote: SocketAddrV4) -> Option<u32> {
    let is = |field: &str, address: SocketAddrV4| {
        let plain = format!("{:08X}:{:04X}", u32::from_ne_bytes(address.ip().octets()), address.port());
        field == plain || field == format!("{:016X}{:08X}{plain}", 0, u32::from_ne_bytes([0, 0, 0xFF, 0xFF]))
    };
    table.lines().find_map(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, from, to, _, _, _, _, user, _, inode, ..] if is(from, local) && is(to, remote) && inode != "0" => {
            user.parse().ok()
        }
        _ => None,
    })
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn the_owner_is_that_of_the_open_socket_at_the_far_end() {
        let table = "\
0: 0100007F:0050 0100007F:0001 01 0:0 0:0 0 1000 0 71
1: 0100007F:0001 0100007F:0050 01 0:0 0:0 0 1001 0 72
2: 0000000000000000FFFF00000100007F:0002 0000000000000000FFFF00000100007F:0050 01 0:0 0:0 0 1002 0 73
3: 0100007F:0003 0100007F:0050 05 0:0 0:0 0 0 0 0";
        let at = |port| SocketAddrV4::new([127, 0, 0, 1].into(), port);
        assert_eq!([1, 2, 3, 4].map(|port| owner(table, at(port), at(80))), [Some(1001), Some(1002), None, None]);
    }
}
