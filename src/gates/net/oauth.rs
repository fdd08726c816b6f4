//! Access tokens from OAuth 2's client credentials grant, which managed Prometheus services ask for.

use reqwest::Method;
use serde_json::Value;
use url::form_urlencoded::byte_serialize;

use super::http::{HttpService, secret_entry, secret_value};
use crate::{
    api::{duration::Duration, text::sha256_hex},
    decide::gate::retry::Setback,
    gates::step::{GateStep, NotPassed},
    model::reason::Reason,
};

/// A step waits for the token.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub async fn access_token(turn: &GateStep<'_>, secret: &str) -> Result<String, NotPassed> {
    let url = secret_value(turn, secret, "tokenUrl").await?;
    let login = [
        secret_value(turn, secret, "clientId").await?,
        secret_value(turn, secret, "clientSecret").await?,
    ];
    let scope = secret_entry(turn, secret, "scope").await?;
    let ca = secret_entry(turn, secret, "ca.crt").await?;
    let key = sha256_hex(serde_json::json!([url, login, scope]).to_string());
    let timeout = turn.context.probes.timeout_or_default().min(LONGEST_WAIT);
    let [id, password] = login
        .each_ref()
        .map(|part| byte_serialize(part.as_bytes()).collect::<String>());
    let mut issuer = HttpService::with_password(&url, id, password, ca, timeout)?;
    issuer.redactor.credential("clientSecret", &login[1]);
    let token = turn
        .runtime
        .tokens
        .0
        .get(key, ask(&issuer, scope.as_deref()))
        .await;
    Ok(token.map_err(|setback| setback.of(&format!("the tokenUrl of Secret {secret}")))?)
}

async fn ask(issuer: &HttpService, scope: Option<&str>) -> Result<String, Setback> {
    let form: Vec<(&str, &str)> = [("grant_type", "client_credentials")]
        .into_iter()
        .chain(scope.map(|scope| ("scope", scope)))
        .collect();
    let answer = issuer
        .call(Method::POST, |request| request.form(&form))
        .await?;
    if !answer.status.is_success() {
        return Err(issuer.refusal(&answer, &answer.body));
    }
    let reply: Value = answer.body.parse().unwrap_or_default();
    let token = reply["access_token"].as_str().map(str::to_owned);
    token.ok_or_else(|| Reason::BadReply.inconclusive("the reply holds no access_token"))
}
