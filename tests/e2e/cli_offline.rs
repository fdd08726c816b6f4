//! The command line without a cluster: exit statuses, streams and files.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use crate::support::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_revroll");
const RUN: &str = "apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata: {name: postgres-r9}
spec:
  composition: postgres
  target: {revision: 9}
  cohorts:
    - name: first
      when: claim.metadata.name != 'ledger'
";

/// With no kubeconfig to find, so that nothing can reach the cluster of whoever runs the tests.
fn offline(program: impl AsRef<Path>, args: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(args).env_clear().env("HOME", "/nonexistent");
    command
}

fn lint(text: &str) -> Output {
    Output::with_input(&mut offline(PROGRAM, &["lint", "-f", "-"]), text)
}

#[test]
fn lint_says_no_with_lines_for_mistakes_of_schema_and_of_meaning() {
    assert_eq!(lint(RUN).success().stdout, "");
    for (from, to, expected) in [
        (
            "when",
            "wen",
            "<stdin>:9: spec.cohorts[0].wen: unknown field; did you mean `when`?",
        ),
        ("claim.", "clam.", "<stdin>:9: spec.cohorts[0].when: "),
        (
            "{revision: 9}",
            "{revision: 9, name: x}",
            "<stdin>:6: spec.target: give exactly one",
        ),
        (
            "RevisionRollout",
            "RevisionRolout",
            "<stdin>:2: kind: unknown kind; did you mean `RevisionRollout`?",
        ),
    ] {
        let output = lint(&RUN.replace(from, to));
        assert!(
            output.code == 3 && output.stdout.starts_with(expected),
            "{}",
            output.stdout
        );
    }
    assert_eq!(lint("apiVersion: v1\nkind: ConfigMap\n").code, 3);
}

#[test]
fn errors_exit_with_one_and_bad_usage_with_two() {
    for (args, code, message) in [
        (
            &["lint", "-f", "missing.yaml"][..],
            1,
            "cannot read missing.yaml",
        ),
        (&["inventory"], 1, "set KUBECONFIG or --kubeconfig"),
        (
            &["inventory", "--kubeconfig", "missing"],
            1,
            "cannot read the kubeconfig missing",
        ),
        (&["inventory", "-o", "xml"], 2, "possible values"),
        (
            &["inventory", "-l", "env:prod"],
            2,
            "not a label requirement",
        ),
        (&["approve"], 2, "<RUN>"),
        (&["stauts"], 2, "status"),
    ] {
        let output = Output::of(&mut offline(PROGRAM, args));
        assert!(
            output.code == code && output.stdout.is_empty() && output.stderr.contains(message),
            "{}",
            output.stderr
        );
    }
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let mut child = offline(PROGRAM, &["crds"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn as_a_plugin_it_calls_itself_kubectl_revroll() {
    let dir = tempfile::tempdir().unwrap();
    let plugin = dir.path().join("kubectl-revroll");
    std::os::unix::fs::symlink(PROGRAM, &plugin).unwrap();
    let help = Output::of(&mut offline(plugin, &["status", "--help"])).success();
    assert!(
        help.stdout.contains("Usage: kubectl revroll status"),
        "{}",
        help.stdout
    );
}

#[test]
fn an_alias_bomb_is_refused_under_a_memory_cap() {
    let levels: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    let mut capped = offline(
        "/bin/sh",
        &["-c", "ulimit -d 524288 && exec \"$0\" lint -f -", PROGRAM],
    );
    let output = Output::with_input(&mut capped, format!("a0: &a0 x\n{levels}"));
    assert!(
        output.code == 3 && output.stdout.contains("limit"),
        "{}{}",
        output.stdout,
        output.stderr
    );
}
