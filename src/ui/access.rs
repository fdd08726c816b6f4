//! Who may use the console. It acts with its user's rights, so no other page or user of the machine may.
//!
//! The session is a header and no cookie, since a browser sends cookies to every port of a host.

use std::{net::IpAddr, sync::Mutex};

use http::{HeaderMap, HeaderName, header, uri::Authority};

use crate::{api::text::sha256_hex, cluster::ttl_cache::locked};

fn random() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

/// Only hashes are kept and compared, so the time of a comparison tells nothing.
#[derive(Default)]
pub struct Doorkeeper {
    token: Mutex<Option<String>>,
    sessions: Mutex<Vec<String>>,
}

impl Doorkeeper {
    pub fn new_token(&self) -> String {
        let token = random();
        *locked(&self.token) = Some(sha256_hex(&token));
        token
    }

    /// Spends the token on a session.
    pub fn admit(&self, token: &str) -> Option<String> {
        locked(&self.token).take_if(|known| *known == sha256_hex(token))?;
        let session = random();
        locked(&self.sessions).push(sha256_hex(&session));
        Some(session)
    }

    pub fn knows(&self, headers: &HeaderMap) -> bool {
        let session =
            text(headers, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        session.is_some_and(|session| locked(&self.sessions).contains(&sha256_hex(session)))
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A website can point a name of its own at this machine, so only an address or `localhost` may be the host.
pub fn is_from_own_page(headers: &HeaderMap, is_write: bool) -> bool {
    let Some(host) = text(headers, header::HOST) else {
        return false;
    };
    let is_address = |authority: Authority| {
        authority.host() == "localhost"
            || authority
                .host()
                .trim_matches(['[', ']'])
                .parse::<IpAddr>()
                .is_ok()
    };
    host.parse().is_ok_and(is_address)
        && text(headers, header::ORIGIN)
            .map_or(!is_write, |origin| origin == format!("http://{host}"))
}
