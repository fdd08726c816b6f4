//! What libpq accepts from a server and the Web PKI's rules do not: a certificate of version 1, one that is its own CA,
//! and one whose only name is its common name. Database servers make these for themselves.

use rustls::{
    DigitallySignedStruct,
    crypto::WebPkiSupportedAlgorithms,
    pki_types::{CertificateDer, UnixTime},
};
use x509_parser::{oid_registry::OID_PKCS1_SHA1WITHRSA, prelude::*};

pub struct PlainCertificate<'a>(X509Certificate<'a>);

impl<'a> PlainCertificate<'a> {
    pub fn read(der: &'a CertificateDer<'_>) -> Option<Self> {
        X509Certificate::from_der(der)
            .ok()
            .map(|(_, parsed)| Self(parsed))
    }

    pub fn is_version_1(&self) -> bool {
        self.0.version() == X509Version::V1
    }

    fn is_valid_at(&self, now: UnixTime) -> bool {
        let now = i64::try_from(now.as_secs())
            .ok()
            .and_then(|seconds| ASN1Time::from_timestamp(seconds).ok());
        now.is_some_and(|now| self.0.validity().is_valid_at(now))
    }

    /// Whether it is of a kind that the Web PKI refuses, and is one of `authorities` or directly signed by one.
    pub fn is_vouched_for(&self, authorities: &[CertificateDer<'_>], now: UnixTime) -> bool {
        let serves = self
            .0
            .extended_key_usage()
            .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.server_auth));
        let vouches = |authority: PlainCertificate<'_>| {
            authority.0.tbs_certificate.as_ref() == self.0.tbs_certificate.as_ref()
                || (authority.is_valid_at(now) && authority.signed(self))
        };
        (self.is_version_1() || self.0.is_ca())
            && serves
            && self.is_valid_at(now)
            && authorities
                .iter()
                .filter_map(PlainCertificate::read)
                .any(vouches)
    }

    /// Constraints on names are not evaluated here, so an authority that has any vouches for nothing.
    fn signed(&self, other: &PlainCertificate<'_>) -> bool {
        (self.0.is_ca() || (self.is_version_1() && self.0.subject() == self.0.issuer()))
            && !self.constrains_names()
            && self.0.subject() == other.0.issuer()
            && other.0.signature_algorithm.algorithm != OID_PKCS1_SHA1WITHRSA
            && other.0.verify_signature(Some(self.0.public_key())).is_ok()
    }

    pub fn constrains_names(&self) -> bool {
        !matches!(self.0.name_constraints(), Ok(None))
    }

    /// The common name counts only where there is no alternative name.
    pub fn is_commonly_named(&self, host: &str) -> bool {
        let name = self
            .0
            .subject()
            .iter_common_name()
            .next()
            .and_then(|name| name.as_str().ok());
        matches!(self.0.subject_alternative_name(), Ok(None))
            && name.is_some_and(|name| covers(name, host))
    }

    pub fn holds_key_of(
        &self,
        message: &[u8],
        signed: &DigitallySignedStruct,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> bool {
        let key = &self.0.public_key().subject_public_key.data;
        let of_scheme = algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signed.scheme);
        of_scheme
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|algorithm| {
                algorithm
                    .verify_signature(key, message, signed.signature())
                    .is_ok()
            })
    }
}

fn covers(name: &str, host: &str) -> bool {
    match name.strip_prefix("*.") {
        Some(domain) => host
            .split_once('.')
            .is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain)),
        None => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_one_label() {
        let hosts = ["DB.example.org", "a.db.example.org", "example.org"];
        assert_eq!(
            hosts.map(|host| covers("*.example.org", host)),
            [true, false, false]
        );
        assert_eq!(
            hosts.map(|host| covers("db.example.org", host)),
            [true, false, false]
        );
    }
}
