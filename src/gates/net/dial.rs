//! Dialling: which addresses are allowed, and what a failed connection is called.

use std::{error::Error, io, net::SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;

use crate::{api::text::error_chain, model::reason::Reason};

/// Why a connection or a request gave no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProbeFault {
    pub reason: Reason,
    pub message: String,
}

impl ProbeFault {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }

    /// Names an error by its first cause that is known, or else `fallback`.
    pub fn classify(error: &(dyn Error + 'static), fallback: Reason) -> Self {
        let reason = causes(error).find_map(|cause| {
            match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
                Some(io::ErrorKind::ConnectionRefused) => Some(Reason::ConnectionRefused),
                Some(io::ErrorKind::TimedOut) => Some(Reason::TimedOut),
                Some(io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable) => {
                    Some(Reason::Unreachable)
                }
                _ => cause.is::<rustls::Error>().then_some(Reason::TlsFailed),
            }
        });
        Self::new(reason.unwrap_or(fallback), error_chain(error))
    }
}

/// An error and its causes. `io::Error::source` skips the error that it wraps, which is where rustls puts its own.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |cause| {
        let cause: &'a (dyn Error + 'static) = *cause;
        match cause
            .downcast_ref::<io::Error>()
            .and_then(io::Error::get_ref)
        {
            Some(inner) => Some(inner as &(dyn Error + 'static)),
            None => cause.source(),
        }
    })
}

/// Where a probe may connect.
#[derive(Clone, Debug)]
pub enum Reach {
    /// Inside a Job, where the namespace's NetworkPolicies decide.
    Anywhere,
    /// Inside the controller, which can reach more than a claim's owner may.
    Within(Vec<IpNet>),
}

impl Reach {
    /// The allowed addresses of a host. Callers dial these, and never resolve the name again.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, ProbeFault> {
        let found = tokio::net::lookup_host((host, port)).await;
        self.admit(found.map_err(|error| ProbeFault::new(Reason::NameNotFound, error.to_string()))?)
    }

    fn admit(
        &self,
        found: impl IntoIterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, ProbeFault> {
        let canonical = found
            .into_iter()
            .map(|address| SocketAddr::new(address.ip().to_canonical(), address.port()));
        let allowed: Vec<SocketAddr> = canonical.filter(|address| self.allows(address)).collect();
        if allowed.is_empty() {
            let advice = "the host's address is outside --probe-cidr; add its network there, or use runIn: Job";
            return Err(ProbeFault::new(Reason::AddressNotAllowed, advice));
        }
        Ok(allowed)
    }

    fn allows(&self, address: &SocketAddr) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Within(networks) => networks
                .iter()
                .any(|network| network.contains(&address.ip())),
        }
    }

    pub async fn connect(&self, host: &str, port: u16) -> Result<TcpStream, ProbeFault> {
        let addresses = self.resolve(host, port).await?;
        TcpStream::connect(addresses.as_slice())
            .await
            .map_err(|error| ProbeFault::classify(&error, Reason::Unreachable))
    }
}

/// The body of a response, unless it is longer than `limit`.
pub async fn bounded_body(
    mut response: reqwest::Response,
    limit: usize,
) -> Result<Vec<u8>, ProbeFault> {
    let mut body: Vec<u8> = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(request_fault)? {
        if body.len() + chunk.len() > limit {
            return Err(ProbeFault::new(
                Reason::ResultTooLarge,
                format!("the reply is longer than the limit of {limit} bytes"),
            ));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn request_fault(error: reqwest::Error) -> ProbeFault {
    let fallback = if error.is_timeout() {
        Reason::TimedOut
    } else if error_chain(&error).contains("dns error") {
        // hyper gives a failed lookup no type of its own.
        Reason::NameNotFound
    } else if error.is_connect() {
        Reason::Unreachable
    } else {
        Reason::BadReply
    };
    ProbeFault::classify(&error.without_url(), fallback)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(networks: &[&str], addresses: &[&str]) -> Result<Vec<String>, Reason> {
        let reach = Reach::Within(
            networks
                .iter()
                .map(|network| network.parse().unwrap())
                .collect(),
        );
        let allowed = reach.admit(addresses.iter().map(|address| address.parse().unwrap()));
        allowed
            .map(|allowed| allowed.iter().map(ToString::to_string).collect())
            .map_err(|fault| fault.reason)
    }

    #[test]
    fn only_addresses_within_the_networks_are_left_to_dial() {
        assert_eq!(
            admitted(&["127.0.1.0/24"], &["127.0.0.1:1", "127.0.1.9:1"]).unwrap(),
            ["127.0.1.9:1"]
        );
        assert_eq!(
            admitted(&["127.0.1.0/24"], &["127.0.0.1:1", "[::1]:1"]),
            Err(Reason::AddressNotAllowed)
        );
        assert_eq!(
            admitted(&[], &["127.0.0.1:1"]),
            Err(Reason::AddressNotAllowed)
        );
    }

    #[test]
    fn an_ipv4_address_in_ipv6_form_is_judged_as_ipv4() {
        assert_eq!(
            admitted(&["::/0"], &["[::ffff:127.0.0.1]:1"]),
            Err(Reason::AddressNotAllowed)
        );
        assert_eq!(
            admitted(&["127.0.0.0/8"], &["[::ffff:127.0.0.1]:1"]).unwrap(),
            ["127.0.0.1:1"]
        );
    }
}
