//! A resource in the lab's AWS, and how Terraform's provider reads it. It holds settings, and runs no database.

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{schema::Kind, terraform::version};
use crate::kubernetes::object::{entries, items, text};

const POSTGRES_LOGS: [&str; 3] = ["postgresql", "upgrade", "iam-db-auth-error"];

#[derive(Clone)]
pub struct Resource {
    kind: &'static Kind,
    id: String,
    /// The settings in force.
    pub actual: Value,
    /// Those that wait for the maintenance window. No provider reports them.
    pub pending: Value,
    /// The engine version that was last asked for.
    requested: Value,
}

impl Resource {
    pub fn create(kind: &'static Kind, id: &str, mut settings: Value) -> Result<Self> {
        check(&settings)?;
        if settings["maintenanceWindow"] == "" {
            settings["maintenanceWindow"] = json!(distant_window());
        }
        let mut resource = Self {
            kind,
            id: id.into(),
            actual: json!({}),
            pending: json!({}),
            requested: settings["engineVersion"].clone(),
        };
        resource.put_in_force(&settings);
        Ok(resource)
    }

    // hashicorp/terraform-provider-aws, internal/service/rds/instance.go, `resourceInstanceUpdate`, sends only what
    // differs from the state. So asking for the value in force again does not cancel a pending one.
    pub fn modify(&mut self, change: &Value) -> Result<()> {
        check(change)?;
        let setting = |name: &str| change.get(name).unwrap_or(&self.actual[name]).clone();
        let at_once = setting("applyImmediately") == true;
        if let Some(size) = change["allocatedStorage"].as_f64() {
            ensure!(
                Some(size) >= self.actual["allocatedStorage"].as_f64(),
                "api error InvalidParameterCombination: Invalid storage size: it cannot be reduced"
            );
        }
        if let Some(wanted) = change.get("engineVersion") {
            let is_minor =
                version(wanted).first() == version(&self.actual["engineVersion"]).first();
            ensure!(
                is_minor || setting("allowMajorVersionUpgrade") == true,
                "api error InvalidParameterCombination: a major upgrade needs AllowMajorVersionUpgrade"
            );
            self.requested = wanted.clone();
        }
        let mut immediate = json!({});
        for (name, value) in entries(change).filter(|(name, value)| self.actual[name] != **value) {
            let waits = self.kind.arguments[name].deferred;
            let settings = if waits {
                &mut self.pending
            } else {
                &mut immediate
            };
            settings[name] = value.clone();
        }
        self.put_in_force(&immediate);
        if at_once {
            self.maintain();
        }
        Ok(())
    }

    pub fn maintain(&mut self) {
        let pending = std::mem::replace(&mut self.pending, json!({}));
        self.put_in_force(&pending);
    }

    /// Replaces these settings, and those that RDS moves along with them.
    pub fn put_in_force(&mut self, settings: &Value) {
        for (name, value) in entries(settings) {
            self.actual[name] = value.clone();
        }
        let actual = &mut self.actual;
        if let [major] = version(&actual["engineVersion"])[..] {
            actual["engineVersion"] = json!(format!("{major}.4"));
        }
        if settings["storageType"] == "gp3" && actual["iops"] == 0 {
            actual["iops"] = json!(3000);
            actual["storageThroughput"] = json!(125);
        }
        if settings["storageType"] == "gp2" {
            actual["iops"] = json!(0);
            actual["storageThroughput"] = json!(0);
        }
        if settings["performanceInsightsEnabled"] == true
            && actual["performanceInsightsKmsKeyId"] == ""
        {
            actual["performanceInsightsKmsKeyId"] =
                json!("arn:aws:kms:eu-west-1:000000000000:key/rds");
            actual["performanceInsightsRetentionPeriod"] = json!(7);
        }
    }

    /// Terraform's state after a refresh.
    pub fn read(&self) -> Value {
        let (mut state, Kind { service, kind, .. }) = (self.actual.clone(), self.kind);
        let region = text(&self.actual["region"]);
        state["id"] = json!(self.id);
        state["arn"] = json!(format!(
            "arn:aws:{service}:{region}:000000000000:{}",
            self.id
        ));
        state["tagsAll"] = state["tags"].clone();
        match kind.as_str() {
            "Instance" => self.read_instance(&mut state),
            "NodeGroup" => state["status"] = json!("ACTIVE"),
            _ => {}
        }
        state
    }

    fn read_instance(&self, state: &mut Value) {
        let address = format!("{}.rds.invalid", self.id);
        state["endpoint"] = json!(format!("{address}:{}", state["port"]));
        state["address"] = json!(address);
        state["resourceId"] = json!(self.id);
        state["status"] = json!("available");
        state["latestRestorableTime"] =
            json!(Timestamp::now().strftime("%FT%H:%M:00Z").to_string());

        // hashicorp/terraform-provider-aws, internal/service/rds/verify.go, `compareActualEngineVersion`: the
        // requested version is reported while it is pending, and where it is a prefix of the one that runs.
        let running = &self.actual["engineVersion"];
        state["engineVersionActual"] = running.clone();
        if self.pending["engineVersion"] == self.requested
            || version(running).starts_with(&version(&self.requested))
        {
            state["engineVersion"] = self.requested.clone();
        }
    }
}

/// Days away, so that no test's timeout happens to cover it.
fn distant_window() -> String {
    let day = Timestamp::now() + SignedDuration::from_hours(72);
    day.strftime("%a:05:00-%a:05:30").to_string().to_lowercase()
}

/// What only the cloud refuses: each of these fits the CRD.
fn check(settings: &Value) -> Result<()> {
    for log in items(&settings["enabledCloudwatchLogsExports"]) {
        ensure!(
            POSTGRES_LOGS.contains(&text(log)),
            "api error InvalidParameterCombination: You cannot use the log types '{}' with engine postgres",
            text(log)
        );
    }
    ensure!(
        settings["backupRetentionPeriod"].as_f64() <= Some(35.0),
        "api error InvalidParameterValue: the backup retention period must be between 0 and 35"
    );
    ensure!(
        !(1..8).contains(&text(&settings["password"]).len()),
        "api error InvalidParameterValue: MasterUserPassword is shorter than 8 characters"
    );
    Ok(())
}
