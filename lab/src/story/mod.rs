//! The reference story: 34 PostgreSQL claims on revision 8, their applications, and the run that moves them.

mod demo;
mod pooler;
mod traffic;

use std::path::Path;

use serde_json::json;

pub use self::demo::demo;
use crate::{Change, Claim, Fleet, FleetOptions, Lab, Prometheus, Ref, lab::OrPanic};

/// Each team has a namespace, with a database for each of its applications.
const TEAMS: [(&str, &[&str]); 7] = [
    ("sandbox", &["playground"]),
    (
        "shop",
        &[
            "orders", "carts", "catalog", "reviews", "coupons", "wishlist",
        ],
    ),
    (
        "payments",
        &["ledger", "invoices", "refunds", "payouts", "disputes"],
    ),
    ("risk", &["scores", "rules", "cases", "watchlist", "audit"]),
    (
        "logistics",
        &[
            "shipments",
            "stock",
            "routes",
            "returns",
            "carriers",
            "depots",
        ],
    ),
    (
        "support",
        &["tickets", "chat", "articles", "surveys", "calls"],
    ),
    (
        "analytics",
        &[
            "events",
            "sessions",
            "reports",
            "forecasts",
            "exports",
            "funnels",
        ],
    ),
];

pub struct Story {
    pub fleet: Fleet,
    pub claims: Vec<Ref>,
    pub prometheus: Prometheus,
}

impl Story {
    /// Ends with every claim on revision 8, the newest, and its application at work.
    pub fn stage(lab: &Lab) -> Self {
        let options = FleetOptions {
            group: Some("platform.example.org".into()),
            ..FleetOptions::default()
        };
        let fleet = lab.fleet_with("postgres", options);
        for number in 2..=8 {
            fleet.publish_template(&format!(
                "{{# Revision {number}. #}}\n{}",
                Change::Cosmetic.template()
            ));
        }
        let claims = fleet.populate(claims());
        let applications = traffic::start(lab, &fleet, &claims).or_panic();
        let rules = lab.write("slo-rules.yaml", include_str!("rules.yaml"));
        let prometheus = lab.prometheus(&[Path::new(&rules)], &[("applications", &applications)]);
        Self {
            fleet,
            claims,
            prometheus,
        }
    }

    /// Writes the tutorial's two Compositions and the demo's run, and returns their folder.
    pub fn write_examples(&self, lab: &Lab) -> std::path::PathBuf {
        for (name, change) in [("good", Change::Good), ("bad", Change::BrokenNetwork)] {
            let composition = self.fleet.composition_for(&change.template());
            lab.write(
                &format!("examples/{name}-composition.yaml"),
                serde_saphyr::to_string(&composition).unwrap_or_default(),
            );
        }
        Path::new(&lab.write("examples/rollout.yaml", self.rollout(9))).with_file_name("")
    }

    /// The run `postgres-r<revision>`, as YAML.
    pub fn rollout(&self, revision: i64) -> String {
        include_str!("rollout.yaml")
            .replace("$REVISION", &revision.to_string())
            .replace("$PROMETHEUS", &self.prometheus.url)
    }
}

fn claims() -> Vec<Claim> {
    let team = |(team, applications): (&'static str, &'static [&'static str])| {
        applications
            .iter()
            .enumerate()
            .map(move |(index, application)| claim(team, application, index))
    };
    TEAMS.into_iter().flat_map(team).collect()
}

fn claim(team: &str, application: &str, index: usize) -> Claim {
    let (env, tolerance) = match index {
        _ if team == "sandbox" => ("sandbox", "high"),
        0..=2 => ("prod", "low"),
        3 => ("prod", "high"),
        _ => ("staging", "high"),
    };
    let claim =
        Claim::new(&format!("{application}-db")).with(json!({"metadata": {"namespace": team}}));
    let claim = claim.label("env", env).label("tolerance", tolerance);
    match application {
        "ledger" | "scores" => {
            claim.parameter("networkPolicy", json!({"cidrs": ["172.16.8.0/24"]}))
        }
        "shipments" => claim.annotation("revroll.dev/hold", "frozen for the peak season"),
        _ => claim,
    }
}
