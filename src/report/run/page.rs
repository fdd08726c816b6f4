//! The report as one HTML file. Its script builds the page from embedded data, and writes that data only as text.

use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};

use super::RunReport;
use crate::report::terminal;

pub(crate) const BODY: &str = include_str!("page/body.html");
pub(crate) const STYLE: &str = include_str!("page/style.css");
/// Draws a report into `BODY` once something calls `render`.
pub(crate) const VIEWS: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/charts.js"),
    include_str!("page/report.js")
);
const START: &str = include_str!("page/start.js");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Loads nothing.
    File,
    /// Keeps asking its server for `report.json`.
    Live,
}

pub(in crate::report) fn escaped(text: &str) -> String {
    terminal::block(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
}

impl RunReport {
    pub fn page(&self, mode: Mode) -> serde_json::Result<String> {
        // With no `<`, nothing can end the script element or start a comment in it.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        let script = format!("{VIEWS}{START}");
        let hash = STANDARD.encode(Sha256::digest(&script));
        let (connect, live) = if mode == Mode::Live {
            ("'self'", " data-live")
        } else {
            ("'none'", "")
        };
        let (title, plain) = (
            escaped(&format!("{}: {}", self.name, self.phase)),
            escaped(&self.markdown()),
        );
        Ok(format!(
            r#"<!doctype html>
<html lang="en"{live}>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'; connect-src {connect}; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{STYLE}</style>
</head>
<body>
<noscript><pre>{plain}</pre></noscript>
{BODY}<script id="data" type="application/json">{data}</script>
<script>{script}</script>
</body>
</html>
"#
        ))
    }
}
