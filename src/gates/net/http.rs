//! Calls to an HTTP service that the run's author named: Prometheus, or a webhook.

use jiff::Timestamp;
use reqwest::{
    Method, RequestBuilder, StatusCode,
    header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER},
};
use url::Url;

use super::{
    dial::{ProbeFault, bounded_body, request_fault},
    tls,
};
use crate::{
    api::{
        duration::Duration,
        gate::{HttpAccess, SslMode},
        text::clip,
    },
    decide::gate::retry::Setback,
    expr::Escape,
    gates::step::{GateStep, NotPassed, render},
    model::{
        reason::Reason,
        redact::{Redactor, Untrusted},
    },
};

const MAX_REPLY_BYTES: usize = 1 << 20;

/// It has no `Debug`, so that its credentials cannot reach a log.
#[derive(Clone)]
pub struct HttpService {
    pub url: Url,
    pub timeout: Duration,
    pub redactor: Redactor,
    headers: HeaderMap,
    login: Login,
    ca: Option<String>,
}

#[derive(Clone)]
enum Login {
    None,
    Bearer(String),
    Basic(String, String),
}

pub struct HttpAnswer {
    pub status: StatusCode,
    pub body: Untrusted,
    pub retry_after: Option<Duration>,
}

impl HttpService {
    pub async fn new(
        turn: &GateStep<'_>,
        url: &str,
        access: &HttpAccess,
    ) -> Result<Self, NotPassed> {
        let url = parse(url)?;
        let mut redactor = Redactor::default();
        let login = match (&access.token_secret, &access.basic_auth_secret) {
            (Some(secret), _) => {
                let token = secret_value(turn, secret, "token").await?;
                redactor.credential("token", &token);
                Login::Bearer(token)
            }
            (None, Some(secret)) => {
                let password = secret_value(turn, secret, "password").await?;
                redactor.credential("password", &password);
                Login::Basic(secret_value(turn, secret, "username").await?, password)
            }
            (None, None) => match &access.oauth_secret {
                Some(secret) => {
                    let token = super::oauth::access_token(turn, secret).await?;
                    redactor.credential("token", &token);
                    Login::Bearer(token)
                }
                None => Login::None,
            },
        };
        let ca = match &access.ca_secret {
            Some(secret) => Some(secret_value(turn, secret, "ca.crt").await?),
            None => None,
        };
        let mut headers = HeaderMap::new();
        for (name, template) in &access.headers {
            let value = render(template, turn.context.variables, Escape::None)?;
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(&value))
            else {
                return Err(Reason::ExpressionError
                    .failure(format!("header {name} cannot hold {:?}", clip(&value, 60)))
                    .into());
            };
            headers.insert(name, value);
        }
        Ok(Self {
            url,
            timeout: turn.context.probes.timeout_or_default(),
            redactor,
            headers,
            login,
            ca,
        })
    }

    pub(super) fn with_password(
        url: &str,
        username: String,
        password: String,
        ca: Option<String>,
        timeout: Duration,
    ) -> Result<Self, Setback> {
        let mut redactor = Redactor::default();
        redactor.credential("password", &password);
        Ok(Self {
            url: parse(url)?,
            timeout,
            redactor,
            headers: HeaderMap::new(),
            login: Login::Basic(username, password),
            ca,
        })
    }

    /// Whatever goes wrong here says nothing about the claim, so it is inconclusive.
    pub async fn call(
        &self,
        method: Method,
        prepare: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<HttpAnswer, Setback> {
        let exchange = async {
            let client =
                tls::http_client(&self.url, SslMode::VerifyFull, self.ca.as_deref(), None)?;
            let client = client.build().map_err(request_fault)?;
            let request = client
                .request(method, self.url.clone())
                .headers(self.headers.clone());
            let request = match &self.login {
                Login::None => request,
                Login::Bearer(token) => request.bearer_auth(token),
                Login::Basic(username, password) => request.basic_auth(username, Some(password)),
            };
            let response = prepare(request).send().await.map_err(request_fault)?;
            let pause = response
                .headers()
                .get(RETRY_AFTER)
                .and_then(|value| value.to_str().ok());
            let retry_after =
                pause.and_then(|pause| Duration::of_retry_after(pause, Timestamp::now()));
            Ok(HttpAnswer {
                status: response.status(),
                retry_after,
                body: String::from_utf8_lossy(&bounded_body(response, MAX_REPLY_BYTES).await?)
                    .into(),
            })
        };
        let timed_out = |_| {
            Err(ProbeFault::new(
                Reason::TimedOut,
                format!("no answer within {}", self.timeout),
            ))
        };
        let answer = tokio::time::timeout(self.timeout.std(), exchange)
            .await
            .unwrap_or_else(timed_out);
        answer.map_err(|fault| fault.reason.inconclusive(self.quote(&fault.message.into())))
    }

    /// The server's words, fit for a status.
    pub fn quote(&self, text: &Untrusted) -> String {
        clip(
            &self
                .redactor
                .open(text)
                .split_whitespace()
                .collect::<Vec<&str>>()
                .join(" "),
            120,
        )
    }

    /// The setback for an answer that is no success. `detail` is what the server said.
    pub fn refusal(&self, answer: &HttpAnswer, detail: &Untrusted) -> Setback {
        let message = format!(
            "the server answered {} {}",
            answer.status,
            self.quote(detail)
        )
        .trim_end()
        .to_owned();
        let reason = match answer.status.as_u16() {
            401 | 403 => Reason::Unauthorized,
            202 | 408 | 425 | 429 => Reason::NotDecided,
            500.. => Reason::ServerError,
            _ => Reason::HttpStatus,
        };
        Setback {
            retry_after: answer.retry_after,
            ..reason.inconclusive(message)
        }
    }
}

fn parse(url: &str) -> Result<Url, Setback> {
    Url::parse(url)
        .map_err(|error| Reason::InvalidGate.failure(format!("the URL is not valid: {error}")))
}

/// From a Secret in the controller's namespace.
pub(super) async fn secret_entry(
    turn: &GateStep<'_>,
    name: &str,
    key: &str,
) -> Result<Option<String>, NotPassed> {
    let namespace = &turn.runtime.namespace;
    let secret = turn.context.reader.secret(namespace, name).await?;
    let secret = secret.ok_or_else(|| {
        Reason::SecretMissing.inconclusive(format!("there is no Secret {namespace}/{name}"))
    })?;
    Ok(secret
        .0
        .get(key)
        .map(|value| String::from_utf8_lossy(value).trim().to_owned()))
}

pub async fn secret_value(turn: &GateStep<'_>, name: &str, key: &str) -> Result<String, NotPassed> {
    let lacking = || {
        Reason::KeyMissing.inconclusive(format!(
            "Secret {}/{name} has no key {key}",
            turn.runtime.namespace
        ))
    };
    Ok(secret_entry(turn, name, key).await?.ok_or_else(lacking)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let read = |header| {
            Duration::of_retry_after(header, "2015-10-21T07:27:00Z".parse().unwrap())
                .map(|pause| pause.to_string())
        };
        assert_eq!(read("90").unwrap(), "1m30s");
        assert_eq!(read("Wed, 21 Oct 2015 07:28:00 GMT").unwrap(), "1m");
        assert_eq!(read("Wed, 21 Oct 2015 07:00:00 GMT").unwrap(), "0s");
        assert_eq!(read("soon"), None);
    }
}
