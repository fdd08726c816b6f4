//! Loopback ports for servers that cannot be handed a listening socket.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, TcpListener},
    sync::Mutex,
};

use crate::sync::lock;

/// A port that nothing listens on and that this process has not handed out before.
///
/// It lies below the ephemeral range, so no outgoing connection takes it while its server starts or restarts.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    (0..1000)
        .map(|_| rand::random_range(12_000..32_000))
        .find(|port| {
            TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok() && lock(&TAKEN).insert(*port)
        })
        .expect("no free port on 127.0.0.1 between 12000 and 32000")
}
