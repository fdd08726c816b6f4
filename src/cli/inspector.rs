//! The flags that say how claims are inspected, and the file of rules that one of them names.

use std::path::PathBuf;

use anyhow::bail;

use crate::{
    manifest::Manifest, planner::live_inspector::InspectorOptions, providers::knowledge::Knowledge,
};

#[derive(clap::Args, Clone, Debug)]
pub struct InspectorArgs {
    #[command(flatten)]
    pub options: InspectorOptions,
    /// A YAML file that says when further kinds are healthy, how providers behave, and what they cannot undo. Its
    /// entries come before the built-in ones
    #[arg(
        long,
        visible_alias = "knowledge",
        value_name = "FILE",
        env = "REVROLL_IRREVERSIBLE"
    )]
    irreversible: Option<PathBuf>,
}

impl InspectorArgs {
    /// The user's rules, then the built-in ones.
    pub fn knowledge(&self) -> anyhow::Result<Knowledge> {
        let own = match &self.irreversible {
            Some(path) => knowledge(&Manifest::read_settings(path)?)?,
            None => Knowledge::default(),
        };
        Ok(own.followed_by(Knowledge::shipped()?))
    }
}

fn knowledge(manifest: &Manifest) -> anyhow::Result<Knowledge> {
    // A file that was cut short would otherwise let through what it was written to stop.
    if manifest.documents.is_empty() {
        bail!(
            "{} is empty; it should hold `rules`, `holdsData`, `health` or `habits`. For none, write `rules: []`",
            manifest.file
        );
    }
    manifest
        .documents
        .iter()
        .try_fold(Knowledge::default(), |earlier, document| {
            let read =
                Knowledge::read(&document.object).map_err(|problem| document.invalid(&problem))?;
            Ok(earlier.followed_by(read))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::reference::Kind;

    const RULES: &str = "\
rules:
  - kinds: [Queue]
    fields: [fifo]
    effect: Refused
    because: it is fixed
";

    fn load(bytes: impl AsRef<[u8]>) -> Result<Knowledge, String> {
        let manifest = Manifest::parse_settings("rules.yaml", bytes.as_ref())
            .map_err(|error| error.to_string())?;
        knowledge(&manifest).map_err(|error| error.to_string())
    }

    #[test]
    fn rules_read_alike_however_they_were_saved() {
        let clean = format!("{RULES}holdsData: [Queue]\n");
        let json = json!({"holdsData": ["Queue"],
            "rules": [{"kinds": ["Queue"], "fields": ["fifo"], "effect": "Refused", "because": "it is fixed"}]});
        let exception = RULES.replace("Refused", "Reversible");
        for bytes in [
            clean.clone().into_bytes(),
            format!("\u{feff}{}", clean.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            json.to_string().into_bytes(),
            format!("---\n{RULES}---\nholdsData: [Queue]\n---\n{exception}---\n").into_bytes(),
        ] {
            let (read, queue) = (load(bytes).unwrap(), Kind::new("example.org/v1", "Queue"));
            let rule = read.rule(
                &queue,
                &"spec.forProvider.fifo".parse().unwrap(),
                None,
                &json!(true),
            );
            assert_eq!(rule.unwrap().because, "it is fixed");
            assert!(read.holds_data(&queue));
        }
    }

    #[test]
    fn a_mistake_in_the_rules_is_named_with_its_line() {
        for (from, to, expected) in [
            ("rules", "rule", "rules.yaml:1: rule: unknown field `rule`"),
            (
                "[Queue]",
                "[]",
                "rules.yaml:2: rules[0]: needs at least one of kinds and of fields",
            ),
            ("fifo", "a..b", "rules.yaml:3: rules[0].fields[0]: "),
            (
                "Refused",
                "refused",
                "rules.yaml:4: rules[0].effect: unknown variant `refused`",
            ),
            (
                "    effect",
                "\teffect",
                "rules.yaml:4: this is not valid YAML",
            ),
            (
                RULES,
                "- kinds: [Queue]",
                "rules.yaml:1: this must be a map of fields",
            ),
            (RULES, "# to do\n", "rules.yaml is empty"),
        ] {
            let error = load(RULES.replace(from, to)).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
        assert!(
            load(RULES.replace("fifo", "a..b"))
                .unwrap_err()
                .contains("not a field path")
        );
    }
}
