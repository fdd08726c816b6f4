//! What a connection Secret says: its values by role, and the endpoint that they describe together.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use url::Url;

use super::{ProbeFault, Request};
use crate::{
    api::{gate::SslMode, text::sha256_hex},
    gates::net::tls::ClientCertificate,
    model::{reason::Reason, redact::Redactor},
    providers::connection_keys::KeyRole,
};

/// No more than a probe could try in its time.
const MAX_HOSTS: usize = 8;

impl KeyRole {
    /// The environment variable through which a probe Job gets the value.
    pub fn variable(self) -> String {
        format!("REVROLL_PROBE_{}", self.label().to_uppercase())
    }

    fn label(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn missing(self) -> ProbeFault {
        let (keys, label) = (self.usual_keys().join(", "), self.label());
        ProbeFault::new(
            Reason::KeyMissing,
            format!("the Secret has no {label}; name its key in keys.{label} (tried uri, {keys})"),
        )
    }
}

/// A Secret's values by role. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub struct Credentials(BTreeMap<KeyRole, String>);

impl FromIterator<(KeyRole, String)> for Credentials {
    fn from_iter<I: IntoIterator<Item = (KeyRole, String)>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl Credentials {
    pub fn from_environment() -> Self {
        KeyRole::every()
            .filter_map(|role| Some((role, std::env::var(role.variable()).ok()?)))
            .collect()
    }

    /// A password is taken as it is, as the application would; other values lose the newline that files end with.
    pub(super) fn get(&self, role: KeyRole) -> Option<&str> {
        let value = self.0.get(&role).map(|value| {
            if role == KeyRole::Password {
                value
            } else {
                value.trim()
            }
        });
        value.filter(|value| !value.is_empty())
    }

    /// The same login for each of the hosts that libpq's `host1,host2` lists.
    pub(super) fn per_host(&self) -> Result<Vec<Self>, ProbeFault> {
        let role = if self.get(KeyRole::Host).is_some() {
            KeyRole::Host
        } else {
            KeyRole::Uri
        };
        let with = |text: String| {
            let mut one = self.clone();
            one.0.insert(role, text);
            one
        };
        let hosts = || one_per_host(self.get(role).unwrap_or_default());
        if hosts().nth(MAX_HOSTS).is_some() {
            return Err(ProbeFault::new(
                Reason::SecretInvalid,
                format!(
                    "the Secret lists more than {MAX_HOSTS} hosts; name a key with fewer in keys.host"
                ),
            ));
        }
        Ok(hosts().map(with).collect())
    }

    /// The host's key as a URL, since it may hold `host:port` or more, and then the URI. Each with its first host.
    fn urls(&self) -> Vec<Url> {
        let host = self
            .get(KeyRole::Host)
            .map(|host| match host.parse::<std::net::Ipv6Addr>() {
                Ok(_) => format!("tcp://[{host}]"),
                Err(_) if host.contains("://") => host.to_owned(),
                Err(_) => format!("tcp://{host}"),
            });
        let uri = self
            .get(KeyRole::Uri)
            .map(|uri| uri.trim_start_matches("jdbc:").to_owned());
        host.into_iter()
            .chain(uri)
            .filter_map(|text| Url::parse(&one_per_host(&text).next()?).ok())
            .collect()
    }

    /// The value from its own key, or else from a URL.
    fn value(&self, role: KeyRole) -> Option<String> {
        let own = self
            .get(role)
            .filter(|_| role != KeyRole::Host)
            .map(str::to_owned);
        own.or_else(|| self.urls().iter().find_map(|url| part_of(url, role)))
    }

    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        // With too many hosts nothing connects, so no reply can name one.
        for one in self.per_host().unwrap_or_default() {
            redactor.name("host", &one.value(KeyRole::Host).unwrap_or_default());
        }
        for role in [KeyRole::Username, KeyRole::Database] {
            redactor.name(&role.label(), &self.value(role).unwrap_or_default());
        }
        for role in [KeyRole::Password, KeyRole::Uri, KeyRole::ClientKey] {
            redactor.credential(&role.label(), self.get(role).unwrap_or_default());
        }
        for password in self
            .urls()
            .iter()
            .filter_map(|url| part_of(url, KeyRole::Password))
        {
            redactor.credential("password", &password);
        }
        redactor
    }

    /// Whether both may lead to the same database. Hosts that are too many to compare may.
    pub fn same_target_as(&self, other: &Self) -> bool {
        let target = |one: &Self| {
            [KeyRole::Host, KeyRole::Port, KeyRole::Database].map(|role| one.value(role))
        };
        let (Ok(ours), Ok(theirs)) = (self.per_host(), other.per_host()) else {
            return true;
        };
        let theirs: Vec<[Option<String>; 3]> = theirs.iter().map(target).collect();
        ours.iter().any(|one| theirs.contains(&target(one)))
    }

    /// Changes with the user or the password. It is too short to confirm a guess, and useless without `salt`.
    pub fn fingerprint(&self, salt: &str) -> String {
        let login = serde_json::json!([
            salt,
            self.value(KeyRole::Username),
            self.value(KeyRole::Password)
        ]);
        sha256_hex(login.to_string()).chars().take(6).collect()
    }
}

/// At least one.
fn one_per_host(text: &str) -> impl Iterator<Item = String> {
    let after_scheme = text.find("://").map_or(0, |at| at + "://".len());
    let end = text[after_scheme..]
        .find(['/', '?'])
        .map_or(text.len(), |at| after_scheme + at);
    let start = text[after_scheme..end]
        .rfind('@')
        .map_or(after_scheme, |at| after_scheme + at + 1);
    text[start..end]
        .split(',')
        .map(move |host| format!("{}{}{}", &text[..start], host.trim(), &text[end..]))
}

fn part_of(url: &Url, role: KeyRole) -> Option<String> {
    let decoded = |text: &str| {
        Some(percent_decode_str(text).decode_utf8_lossy().into_owned())
            .filter(|text| !text.is_empty())
    };
    let option = |names: &[&str]| {
        url.query_pairs()
            .find(|(name, _)| names.contains(&&**name))
            .map(|(_, value)| value.into_owned())
    };
    match role {
        KeyRole::Host => decoded(url.host_str()?.trim_matches(['[', ']'])),
        KeyRole::Port => url.port_or_known_default().map(|port| port.to_string()),
        KeyRole::Username => decoded(url.username()).or_else(|| option(&["user"])),
        KeyRole::Password => url
            .password()
            .and_then(decoded)
            .or_else(|| option(&["password"])),
        KeyRole::Database => decoded(url.path().trim_start_matches('/')),
        KeyRole::SslMode => match url.scheme() {
            "rediss" | "https" => Some("verify-full".to_owned()),
            _ => option(&["sslmode", "ssl-mode"]),
        },
        KeyRole::Uri | KeyRole::Ca | KeyRole::ClientCert | KeyRole::ClientKey => None,
    }
}

/// Where and as whom to connect. It has no `Debug` either.
#[derive(Clone)]
pub struct Endpoint {
    pub certificate: Option<ClientCertificate>,
    pub host: String,
    pub port: Option<u16>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    pub ssl_mode: SslMode,
    pub ca: Option<String>,
}

impl Endpoint {
    pub fn read(credentials: &Credentials, request: &Request) -> Result<Self, ProbeFault> {
        let invalid = |message: &str| ProbeFault::new(Reason::SecretInvalid, message);
        let host = credentials.value(KeyRole::Host).ok_or_else(|| {
            match credentials
                .get(KeyRole::Host)
                .or(credentials.get(KeyRole::Uri))
            {
                Some(_) => invalid("the Secret's host or URI cannot be parsed"),
                None => KeyRole::Host.missing(),
            }
        })?;
        let port = credentials
            .value(KeyRole::Port)
            .map(|port| port.parse::<u16>())
            .transpose();
        let ca = request
            .ca
            .clone()
            .or_else(|| credentials.value(KeyRole::Ca));
        let certificate = match (
            credentials.value(KeyRole::ClientCert),
            credentials.value(KeyRole::ClientKey),
        ) {
            (Some(certificate), Some(key)) => Some(ClientCertificate { certificate, key }),
            (None, None) => None,
            _ => {
                return Err(invalid(
                    "the Secret's client certificate or its key is empty",
                ));
            }
        };
        let stated = match (request.ssl_mode, credentials.value(KeyRole::SslMode)) {
            (None, Some(text)) => Some(
                ssl_mode(&text)
                    .ok_or_else(|| invalid("the Secret's sslmode is unknown; set sslMode"))?,
            ),
            (given, _) => given,
        };
        Ok(Self {
            certificate,
            host,
            port: port.map_err(|_| invalid("the Secret's port is not a number from 0 to 65535"))?,
            username: credentials.value(KeyRole::Username),
            password: credentials.value(KeyRole::Password),
            database: request
                .database
                .clone()
                .or_else(|| credentials.value(KeyRole::Database)),
            ssl_mode: match stated {
                // As in libpq, `require` checks the chain when there is a CA to check it against.
                None | Some(SslMode::Require) if ca.is_some() => SslMode::VerifyCa,
                stated => stated.unwrap_or(SslMode::Prefer),
            },
            ca,
        })
    }

    pub fn user(&self) -> Result<&str, ProbeFault> {
        self.username
            .as_deref()
            .ok_or_else(|| KeyRole::Username.missing())
    }
}

/// In PostgreSQL's words or MySQL's.
fn ssl_mode(text: &str) -> Option<SslMode> {
    Some(match text.to_lowercase().replace('_', "-").as_str() {
        "disable" | "disabled" => SslMode::Disable,
        "allow" | "prefer" | "preferred" => SslMode::Prefer,
        "require" | "required" => SslMode::Require,
        "verify-ca" => SslMode::VerifyCa,
        "verify-full" | "verify-identity" => SslMode::VerifyFull,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gates::probe::ProbeAction;

    fn credentials(values: &[(KeyRole, &str)]) -> Credentials {
        values
            .iter()
            .map(|(role, value)| (*role, (*value).to_owned()))
            .collect()
    }

    #[test]
    fn a_uri_may_list_several_hosts() {
        let listed = credentials(&[(
            KeyRole::Uri,
            "postgres://app:a,b@one:5432,[::1]:5433/shop?sslmode=require",
        )]);
        let hosts = listed.per_host().ok().unwrap();
        let read = |role| Vec::from_iter(hosts.iter().filter_map(|one| one.value(role)));
        assert_eq!(
            [KeyRole::Host, KeyRole::Port, KeyRole::Password].map(read),
            [["one", "::1"], ["5432", "5433"], ["a,b", "a,b"]]
        );
        assert!(listed.same_target_as(&credentials(&[(
            KeyRole::Uri,
            "postgres://[::1]:5433/shop"
        )])));
    }

    #[test]
    fn a_ninth_host_is_refused_and_never_proves_a_copy() {
        let listing = |count: usize| {
            credentials(&[(
                KeyRole::Host,
                &"other,"
                    .repeat(count - 1)
                    .chars()
                    .chain("source".chars())
                    .collect::<String>(),
            )])
        };
        assert_eq!(listing(8).per_host().ok().unwrap().len(), 8);
        assert_eq!(
            listing(9).per_host().err().unwrap().reason,
            Reason::SecretInvalid
        );
        assert!(listing(9).same_target_as(&listing(1)) && listing(1).same_target_as(&listing(9)));
    }

    fn read(values: &[(KeyRole, &str)]) -> Result<String, Reason> {
        let request = Request {
            action: ProbeAction::Tcp,
            database: None,
            ssl_mode: None,
            timeout: Default::default(),
            ca: None,
            start_delay: None,
        };
        let found = Endpoint::read(&credentials(values), &request).map_err(|fault| fault.reason)?;
        let login = [found.username, found.password, found.database]
            .map(Option::unwrap_or_default)
            .join("|");
        Ok(format!(
            "{} {} {login} {:?}",
            found.host,
            found.port.unwrap_or_default(),
            found.ssl_mode
        ))
    }

    #[test]
    fn a_host_may_carry_its_port() {
        assert_eq!(
            read(&[(KeyRole::Host, "db.example.org:5433\n")]).unwrap(),
            "db.example.org 5433 || Prefer"
        );
        assert_eq!(
            read(&[(KeyRole::Host, "db:1"), (KeyRole::Port, "2")]).unwrap(),
            "db 2 || Prefer"
        );
        assert_eq!(
            read(&[(KeyRole::Host, "::1"), (KeyRole::Ca, "pem")]).unwrap(),
            "::1 0 || VerifyCa"
        );
        assert_eq!(
            read(&[(KeyRole::Host, "https://search")]).unwrap(),
            "search 443 || VerifyFull"
        );
    }

    #[test]
    fn a_uri_supplies_what_the_other_keys_do_not() {
        let uri = (
            KeyRole::Uri,
            "postgresql://app:p%40ss@db:5/shop?sslmode=verify-full",
        );
        assert_eq!(read(&[uri]).unwrap(), "db 5 app|p@ss|shop VerifyFull");
        assert_eq!(
            read(&[uri, (KeyRole::Host, "pool"), (KeyRole::Password, "x ")]).unwrap(),
            "pool 5 app|x |shop VerifyFull"
        );
        assert_eq!(
            credentials(&[uri]).redactor().text("app: p@ss, p%40ss"),
            "<username>: <password>, <password>"
        );
    }

    #[test]
    fn a_secret_that_names_no_endpoint_is_refused() {
        assert_eq!(read(&[(KeyRole::Host, " ")]), Err(Reason::KeyMissing));
        assert_eq!(
            read(&[(KeyRole::Uri, "host=db user=app")]),
            Err(Reason::SecretInvalid)
        );
        assert_eq!(
            read(&[(KeyRole::Host, "db"), (KeyRole::Port, "pg")]),
            Err(Reason::SecretInvalid)
        );
        assert_eq!(
            read(&[(KeyRole::Host, "db"), (KeyRole::SslMode, "on")]),
            Err(Reason::SecretInvalid)
        );
    }
}
