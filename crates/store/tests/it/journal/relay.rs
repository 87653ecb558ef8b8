//! A TCP relay on loopback that fails as a network does.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Network {
    Up,
    /// Closes each connection when it is next used.
    Down,
    /// Accepts everything and delivers nothing.
    Silent,
    /// Closes the next connection on which the server replies, and is then up.
    LoseReply,
    /// The same, once a client has sent `COMMIT` in the clear.
    LoseReplyToCommit,
}

pub(super) struct Relay {
    pub(super) address: SocketAddr,
    network: Arc<Mutex<Network>>,
}

impl Relay {
    pub(super) fn start(server: String) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay { address: listener.local_addr().unwrap(), network: Arc::new(Mutex::new(Network::Up)) };
        let network = Arc::clone(&relay.network);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(&server).unwrap();
                for (from, to, is_reply) in [(&client, &server, false), (&server, &client, true)] {
                    let (from, to, network) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&network));
                    thread::spawn(move || forward(from, to, is_reply, &network));
                }
            }
        });
        relay
    }

    pub(super) fn set(&self, network: Network) {
        *self.network.lock().unwrap() = network;
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, is_reply: bool, network: &Mutex<Network>) {
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let mut network = network.lock().unwrap();
        if *network == Network::LoseReplyToCommit && buffer[..length].ends_with(b"COMMIT\0") {
            *network = Network::LoseReply;
        }
        match *network {
            Network::Down => break,
            Network::Silent => {}
            Network::LoseReply if is_reply => {
                *network = Network::Up;
                break;
            }
            _ if to.write_all(&buffer[..length]).is_err() => break,
            _ => {}
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
