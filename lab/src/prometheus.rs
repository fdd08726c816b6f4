//! A real Prometheus beside the lab.

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{Lab, Process, free_port, kubernetes::object::items, lab::OrPanic, tools, wait};

/// Stops when dropped.
pub struct Prometheus {
    pub url: String,
    pub process: Process,
}

impl Lab {
    /// Starts a Prometheus that scrapes each `(job, "host:port")` and evaluates the rules every second.
    #[track_caller]
    pub fn prometheus(&self, rule_files: &[&Path], targets: &[(&str, &str)]) -> Prometheus {
        self.start_prometheus(rule_files, targets).or_panic()
    }

    fn start_prometheus(
        &self,
        rule_files: &[&Path],
        targets: &[(&str, &str)],
    ) -> Result<Prometheus> {
        let (port, host) = (free_port(), &self.0.host);
        let scrapes = targets
            .iter()
            .map(|(job, target)| json!({"targets": [target], "labels": {"job": job}}));
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": rule_files.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?,
            "scrape_configs": [{"job_name": "lab", "static_configs": scrapes.collect::<Value>()}],
        });
        let config = host.write(
            &format!("prometheus-{port}/config.yaml"),
            config.to_string(),
        )?;
        let mut command = self.command(tools::install("prometheus")?.join("prometheus"));
        command
            .arg("--config.file")
            .arg(&config)
            .arg("--storage.tsdb.path")
            .arg(config.with_file_name("data"));
        let process = host.spawn(
            "prometheus",
            command.arg(format!("--web.listen-address=127.0.0.1:{port}")),
        )?;
        let url = format!("http://127.0.0.1:{port}");
        wait::started("Prometheus", &process, || {
            let (status, body) = http_get(&format!("{url}/-/ready"))?;
            ensure!(status == 200, body);
            Ok(())
        })?;
        Ok(Prometheus { url, process })
    }
}

impl Prometheus {
    /// The `result` of an instant query.
    #[track_caller]
    pub fn query(&self, promql: &str) -> Vec<Value> {
        let query: String = url::form_urlencoded::byte_serialize(promql.as_bytes()).collect();
        let (status, body) =
            http_get(&format!("{}/api/v1/query?query={query}", self.url)).or_panic();
        assert!(status == 200, "Prometheus refused {promql}: {body}");
        items(&serde_json::from_str::<Value>(&body).unwrap_or_default()["data"]["result"]).to_vec()
    }
}

/// The status and body of the answer.
pub fn http_get(url: &str) -> Result<(u16, String)> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            // The lab speaks plain HTTP here, and loading the system's trust roots for every call is slow.
            let client = reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .timeout(Duration::from_secs(60))
                .build()?;
            let response = client.get(url).send().await?;
            Ok((response.status().as_u16(), response.text().await?))
        })
}
