//! `revroll docs`: the pages that messages point to, for someone who has only the binary.

use super::{Answer, Usage, output};

macro_rules! pages {
    ($($folder:literal: [$($name:literal),*]),*) => {
        &[$($(($name, include_str!(concat!("../../", $folder, "/", $name, ".md")))),*),*]
    };
}

const PAGES: &[(&str, &str)] = pages!(
    "docs": ["tutorial", "glossary", "reasons", "concepts", "owners", "gates", "functions", "refactoring", "replacements", "evidence", "fleet", "rollback", "api", "cli", "console", "policy", "plan", "install"],
    "playbooks": [
        "adopting-a-fleet", "claim-availability", "claims-escaped", "claims-unpinned", "clearing-holdouts", "composite-left-paused",
        "controller-down", "deliveries-failing", "fleet-halted", "game-day", "pinned-claims-changed", "promotion-failures",
        "reconcile-errors", "releasing-a-revision", "roll-back-or-fix-forward", "rollout-halted", "rollout-waiting",
        "scratch-leftovers", "unsupported-revisions"
    ]
);

/// Print a page of the manual or a playbook, or list them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  revroll docs\n  revroll docs reasons\n  revroll docs playbooks/rollout-halted.md"
)]
pub struct DocsArgs {
    /// Its name, or its path as a message gives it
    page: Option<String>,
}

pub fn run(args: &DocsArgs) -> anyhow::Result<Answer> {
    let Some(given) = &args.page else {
        let row = |(name, text): &(&str, &str)| {
            format!(
                "{name:26}{}\n",
                text.lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("# ")
            )
        };
        return output::out(PAGES.iter().map(row).collect::<String>()).map(|()| Answer::Yes);
    };
    let name = given
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .split(['.', '#'])
        .next()
        .unwrap_or_default();
    let (_, text) = PAGES
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| {
            Usage(format!(
                "there is no page {given:?}; `{} docs` lists them",
                super::program()
            ))
        })?;
    output::out(text).map(|()| Answer::Yes)
}

#[cfg(test)]
mod tests {
    use super::PAGES;

    #[test]
    fn every_playbook_and_every_reason_is_in_the_binary() {
        let page = |name: &str| {
            PAGES
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, text)| *text)
        };
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/playbooks")).unwrap() {
            let name = entry
                .unwrap()
                .path()
                .file_stem()
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned();
            assert!(name == "README" || page(&name).is_some(), "{name}");
        }
        let variant = regex::Regex::new(r"(?m)^    (\w+),$").unwrap();
        for (source, name) in [
            (include_str!("../model/reason.rs"), "Reason"),
            (include_str!("../api/promotion.rs"), "HoldReason"),
            (include_str!("../api/rollout_status.rs"), "WaitReason"),
        ] {
            let body = source
                .split_once(&format!("enum {name} {{"))
                .unwrap()
                .1
                .split_once("\n}")
                .unwrap()
                .0;
            let missing = Vec::from_iter(
                variant
                    .captures_iter(body)
                    .map(|found| format!("`{}`", &found[1]))
                    .filter(|reason| !page("reasons").unwrap().contains(reason)),
            );
            assert!(
                variant.is_match(body) && missing.is_empty(),
                "docs/reasons.md lacks {missing:?}"
            );
        }
    }
}
