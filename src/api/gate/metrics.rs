//! The gates that ask Prometheus.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HttpAccess;
use crate::api::{duration::Duration, schema::is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrometheusGate {
    /// The base URL of Prometheus, or of anything with its query API.
    #[schemars(length(min = 1, max = 2048))]
    pub address: String,
    #[serde(flatten)]
    pub access: HttpAccess,
    /// An instant query that gives one number. May contain `{{ CEL }}`.
    #[schemars(length(min = 1, max = 4096))]
    pub query: String,
    /// How long the query is repeated after the move. Omitted: it is asked once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: Duration,
    /// How long after the move the first query waits, so that it reads no earlier scrape. Omitted: 1m, or none with a window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<Duration>,
    /// The time between queries. Omitted: a tenth of the window, from 1s to 30s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Duration>,
    /// A CEL expression over `value`.
    #[schemars(length(min = 1, max = 4096))]
    pub expect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BurnRate {
    /// The base URL of Prometheus, or of anything with its query API.
    #[schemars(length(min = 1, max = 2048))]
    pub address: String,
    #[serde(flatten)]
    pub access: HttpAccess,
    /// The percentage of events that should be good, such as 99.9. Above 0 and below 100.
    #[schemars(range(min = 0, max = 100))]
    pub objective: f64,
    /// A query for the share of bad events, from 0 to 1, over `{{ window }}`.
    #[schemars(length(min = 1, max = 4096))]
    pub error_ratio: String,
    /// Omitted: 14.4 times over 1h and 5m, and 6 times over 6h and 30m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4))]
    pub windows: Option<Vec<BurnWindow>>,
}

/// The budget burns when it goes faster than `factor` over both windows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BurnWindow {
    /// Shows that the loss matters.
    pub long: Duration,
    /// Shows that it goes on. A claim is watched for at least the shortest of these.
    pub short: Duration,
    /// A multiple of the rate that would use up the budget exactly.
    #[schemars(range(min = 0))]
    pub factor: f64,
}

impl PrometheusGate {
    pub(crate) fn delay_or_default(&self) -> Duration {
        self.delay.unwrap_or(if self.window == Duration::ZERO {
            Duration::from_secs(60)
        } else {
            Duration::ZERO
        })
    }
}

impl BurnRate {
    pub fn windows_or_default(&self) -> &[BurnWindow] {
        const PAGING: [BurnWindow; 2] = [
            BurnWindow {
                long: Duration::from_secs(3600),
                short: Duration::from_secs(300),
                factor: 14.4,
            },
            BurnWindow {
                long: Duration::from_secs(6 * 3600),
                short: Duration::from_secs(1800),
                factor: 6.0,
            },
        ];
        self.windows.as_deref().unwrap_or(&PAGING)
    }
}
