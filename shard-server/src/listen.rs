//! Opens listening TCP sockets, with a large accept backlog.

use std::{io, net::SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

/// With the usual 128, the kernel resets some of a burst of connections before they get a 429.
const BACKLOG: u32 = 4096;

pub fn listen(address: impl Into<SocketAddr>) -> io::Result<TcpListener> {
    bind(address)?.listen(BACKLOG)
}

/// On Linux, a socket that is only bound keeps the kernel from giving its port to anyone who asks
/// for a free one, yet [`listen`] can still take that port.
pub fn bind(address: impl Into<SocketAddr>) -> io::Result<TcpSocket> {
    let address = address.into();
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}
