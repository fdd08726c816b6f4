//! The console's one page. It draws runs with the report's own views.

use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};

use crate::report::run::page::{BODY, STYLE, VIEWS};

const OWN_BODY: &str = include_str!("page/body.html");
const OWN_STYLE: &str = include_str!("page/console.css");
const OWN_SCRIPT: &str = concat!(
    include_str!("page/api.js"),
    include_str!("page/platform.js"),
    include_str!("page/actions.js"),
    include_str!("page/console.js")
);

/// The page, and the policy that allows its one script and one style sheet and nothing else.
pub fn with_policy() -> (String, String) {
    let (style, script) = (
        format!("{STYLE}{OWN_STYLE}"),
        format!("{VIEWS}{OWN_SCRIPT}"),
    );
    let [style_hash, script_hash] =
        [&style, &script].map(|text| STANDARD.encode(Sha256::digest(text)));
    let page = format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>revroll</title>
<style>{style}</style>
</head>
<body>
<noscript>The console needs JavaScript. `revroll status` and `revroll report` show the same.</noscript>
{OWN_BODY}{BODY}<script>{script}</script>
</body>
</html>
"#
    );
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    (page, policy)
}
