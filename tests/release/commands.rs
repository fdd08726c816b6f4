//! Commands, flags, exit statuses, and the output of the commands that need no cluster.

use std::net::TcpListener;

use regex::Regex;
use revroll_lab::Output;
use serde_json::json;

use crate::{
    facts::{self, Facts, keys},
    program::{command, revroll},
    values::unversioned,
};

const POLICY: &str = "{apiVersion: revroll.dev/v1alpha1, kind: RolloutPolicy, metadata: {name: a}, spec: {pin: true}}";

fn captures(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

/// What the help of a command and of those below it says. The parser itself is private.
fn describe(words: &[&str], facts: &mut Facts) {
    let name = [&["revroll"], words].concat().join(" ");
    let help = revroll(&[words, &["-h"]].concat()).success().stdout;
    let help = unversioned(help);
    facts.insert(name.clone());

    let usage = &captures(r"(?m)^Usage: (.*)", &help)[0];
    let required = captures(r" (--[\w-]+)", usage);
    facts.extend(
        required
            .iter()
            .map(|flag| format!("{name} requires {flag}")),
    );

    // An entry may go on in more deeply indented lines.
    let help = Regex::new(r"\n {8,}").unwrap().replace_all(&help, "  ");
    let section = |title: &str| captures(&format!(r"(?m)^{title}:\n((?:  .*\n)+)"), &help).concat();
    for (index, entry) in section("Arguments").lines().enumerate() {
        let argument = format!("argument {}", index + 1);
        if entry.starts_with("  <") {
            facts.insert(format!("{name} requires {argument}"));
        }
        describe_entry(&format!("{name} {argument}"), entry, facts);
    }
    for entry in captures(r"(?m)^(  (?:-\w, |    )--.*)", &help) {
        let flag = format!("{name} {}", captures(r"(--[\w-]+)", &entry)[0]);
        let takes = captures(r"^  ....--[\w-]+ ([<\[])", &entry);
        let takes = match takes.first().map(String::as_str) {
            None => "no value",
            Some("<") => "a value",
            Some(_) => "a value or none",
        };
        facts.insert(format!("{flag} takes {takes}"));
        facts.extend(
            captures(r"^  (-\w),", &entry)
                .iter()
                .map(|short| format!("{flag} is {short}")),
        );
        describe_entry(&flag, &entry, facts);
    }
    for below in captures(r"(?m)^  ([\w-]+)", &section("Commands")) {
        if below != "help" {
            describe(&[words, &[&below]].concat(), facts);
        }
    }
}

fn describe_entry(subject: &str, entry: &str, facts: &mut Facts) {
    if subject.contains(" argument ") {
        facts.insert(subject.to_owned());
    }
    if entry.trim().split("  ").next().unwrap().ends_with("...") {
        facts.insert(format!("{subject} takes several"));
    }
    for (fact, pattern) in [
        ("reads", r"\[env: (\w+)"),
        ("defaults to", r"\[default: ([^\] ]*)\]"),
        ("accepts", r"\[possible values: ([^\]]*)\]"),
        ("is", r"\[alias(?:es)?: ([^\]]*)\]"),
    ] {
        for values in captures(pattern, entry) {
            facts.extend(
                values
                    .split(", ")
                    .map(|value| format!("{subject} {fact} `{value}`")),
            );
        }
    }
}

#[test]
fn every_command_and_flag_is_kept_and_none_is_newly_required() {
    let mut today = Facts::new();
    describe(&[], &mut today);
    let released = facts::released("commands");

    let mut losses = facts::missing(&released, &today);
    losses.retain(|fact| !fact.contains(" requires "));
    let is_new_demand = |fact: &&String| {
        fact.split_once(" requires ")
            .is_some_and(|(command, _)| released.contains(command))
    };
    losses.extend(today.difference(&released).filter(is_new_demand).cloned());
    facts::settle("commands", &losses, &today);
}

fn lint(format: &str, text: &str) -> Output {
    Output::with_input(&mut command(&["lint", "-f", "-", "-o", format]), text)
}

fn probe(port: Option<u16>) -> Output {
    let mut probe = command(&["probe"]);
    probe.env(
        "REVROLL_PROBE",
        json!({"action": "tcp", "timeout": "60s"}).to_string(),
    );
    probe.env("REVROLL_PROBE_HOST", "127.0.0.1");
    probe.envs(port.map(|port| ("REVROLL_PROBE_PORT", port.to_string())));
    Output::of(&mut probe)
}

#[test]
fn exit_statuses_keep_their_meaning() {
    for (code, output) in [
        (0, lint("table", POLICY)),
        (0, revroll(&["crds"])),
        (0, revroll(&["guards"])),
        (0, revroll(&["completions", "bash"])),
        (1, revroll(&["lint", "-f", "missing.yaml"])),
        (1, revroll(&["inventory"])),
        // The help does not show this spelling. Only the missing cluster is wrong here.
        (1, revroll(&["report", "run", "-o", "md"])),
        (2, revroll(&["approve"])),
        (2, revroll(&["probe", "--request", "{}"])),
        (3, lint("table", &POLICY.replace("pin", "pni"))),
        (3, probe(None)),
    ] {
        assert_eq!(output.code, code, "{output:#?}");
    }
}

#[test]
fn lint_and_probe_keep_their_keys() {
    let wrong = POLICY.replace("pin", "pni");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connected = probe(Some(server.local_addr().unwrap().port())).success();

    let mut today = Facts::from_iter(keys("lint ", &lint("json", &wrong).json()));
    today.extend(keys("probe ", &connected.json()));
    today.extend(keys("probe ", &probe(None).json()));
    today.extend(facts::columns("lint", &lint("csv", &wrong).stdout));
    facts::assert_kept("offline-output", &today);
}
