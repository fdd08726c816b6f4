//! The report of several clusters: an overview, and each cluster's own report.

use jiff::Timestamp;
use serde::Serialize;

use super::{ClusterRow, HEADERS};
use crate::{
    api::{fleet::FleetRollout, fleet_status::FleetStatus, text::counted},
    decide::fleet::summary::progress,
    report::{
        markdown,
        run::{
            RunReport,
            page::{Mode, escaped},
        },
        table::Table,
    },
};

/// A cluster's report shows when its name is followed, which a reload keeps.
const STYLE: &str = "\
:root{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif}body{max-width:76rem;margin:2rem auto;padding:0 1rem}\
table{border-collapse:collapse;width:100%}th,td{padding:.3rem .6rem;text-align:left;border-bottom:1px solid #8884}\
th{font-size:.75rem;opacity:.7}section:not(:target){display:none}iframe{width:100%;height:90vh;border:1px solid #8884}\
.Completed td:nth-child(3){color:#2a9d55}.Failed td:nth-child(3),.Halted td:nth-child(3){color:#e0483e}\
.Unreachable td:nth-child(3),.Unknown td:nth-child(3){color:#c98a00}";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetReport {
    name: String,
    summary: String,
    generated_at: Timestamp,
    /// False if some cluster could not be read.
    pub complete: bool,
    /// `None` for a report over contexts.
    status: Option<FleetStatus>,
    clusters: Vec<ClusterPart>,
}

#[derive(Debug, Serialize)]
struct ClusterPart {
    #[serde(flatten)]
    row: ClusterRow,
    report: Option<RunReport>,
}

impl FleetReport {
    pub fn new(
        fleet: Option<&FleetRollout>,
        run: &str,
        clusters: Vec<(ClusterRow, Option<RunReport>)>,
        now: Timestamp,
    ) -> Self {
        let status = fleet.and_then(|fleet| fleet.status.clone());
        let mut summary = match &status {
            Some(status) => format!("{}: {}.", status.phase, progress(status)),
            None => format!("The run in {}.", counted(clusters.len(), "cluster")),
        };
        for wave in status.iter().flat_map(|status| &status.waves) {
            summary.extend(
                wave.approved_by
                    .iter()
                    .map(|who| format!(" {who} approved the wave {}.", wave.name)),
            );
        }
        if let Some(halt) = status.as_ref().and_then(|status| status.halt.as_ref()) {
            let place = if halt.cluster.is_empty() {
                &halt.wave
            } else {
                &halt.cluster
            };
            summary += &format!(" Halted by {place} ({}): {}.", halt.reason, halt.message);
        }
        let unread = clusters
            .iter()
            .filter(|(row, _)| row.error.is_some())
            .count();
        if unread > 0 {
            summary += &format!(
                " This report is incomplete: {} could not be read.",
                counted(unread, "cluster")
            );
        }
        Self {
            name: fleet.map_or(run, FleetRollout::name).to_owned(),
            summary,
            generated_at: now,
            complete: unread == 0,
            status,
            clusters: clusters
                .into_iter()
                .map(|(row, report)| ClusterPart { row, report })
                .collect(),
        }
    }

    fn reports(&self) -> impl Iterator<Item = (&str, &RunReport)> {
        self.clusters
            .iter()
            .filter_map(|part| Some((part.row.cluster.as_str(), part.report.as_ref()?)))
    }

    pub fn csv(&self) -> String {
        Table::stack(
            "CLUSTER",
            self.reports()
                .map(|(cluster, report)| (cluster, report.table())),
        )
        .csv()
    }

    pub fn markdown(&self) -> String {
        let overview = markdown::table(HEADERS, self.clusters.iter().map(|part| part.row.cells()));
        let mut text = format!(
            "# {}\n\n{}\n\n{overview}",
            markdown::text(&self.name),
            markdown::text(&self.summary)
        );
        for (cluster, report) in self.reports() {
            text += &format!("\n## {}\n\n", markdown::text(cluster));
            let own = report.markdown();
            text.extend(
                own.lines().map(|line| {
                    format!("{}{line}\n", if line.starts_with('#') { "##" } else { "" })
                }),
            );
        }
        text
    }

    pub fn page(&self, mode: Mode) -> serde_json::Result<String> {
        let (mut rows, mut sections) = (String::new(), String::new());
        for (index, ClusterPart { row, report }) in self.clusters.iter().enumerate() {
            let [mut name, rest @ ..] = row.cells().map(|cell| escaped(&cell));
            if let Some(report) = report {
                let own = report
                    .page(Mode::File)?
                    .replace('&', "&amp;")
                    .replace('"', "&quot;");
                let frame = format!(
                    r#"<iframe title="Run report" sandbox="allow-scripts allow-forms" srcdoc="{own}"></iframe>"#
                );
                sections += &format!("<section id=\"c{index}\"><h2>{name}</h2>{frame}</section>\n");
                name = format!("<a href=\"#c{index}\">{name}</a>");
            }
            rows += &format!(
                "<tr class=\"{}\"><td>{name}<td>{}\n",
                row.phase,
                rest.join("<td>")
            );
        }
        let refresh = if mode == Mode::Live {
            r#"<meta http-equiv="refresh" content="30">"#
        } else {
            ""
        };
        let (name, summary, headers) = (
            escaped(&self.name),
            escaped(&self.summary),
            HEADERS.join("<th>"),
        );
        Ok(format!(
            r#"<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">{refresh}
<link rel="icon" href="data:,"><title>{name}</title><style>{STYLE}</style></head>
<body><h1>{name}</h1><p>{summary}</p>
<table><tr><th>{headers}
{rows}</table>
<p>As of {:.0}. Follow a cluster's name for its claims and their evidence.</p>
{sections}</body>
</html>
"#,
            self.generated_at
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_members_words_stay_text_and_an_unread_cluster_is_admitted() {
        let row = ClusterRow {
            cluster: "<script>".into(),
            error: Some("<img src=x>|".into()),
            ..ClusterRow::default()
        };
        let report = FleetReport::new(None, "pg", vec![(row, None)], Timestamp::UNIX_EPOCH);
        for text in [report.page(Mode::File).unwrap(), report.markdown()] {
            assert!(
                !text.contains("<script")
                    && !text.contains("<img")
                    && text.contains("is incomplete"),
                "{text}"
            );
        }
    }
}
