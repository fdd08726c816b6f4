//! `revroll plan` for a folder of manifests, and the CI jobs that comment with it.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use axum::{
    Json,
    http::{Method, Uri},
};

use crate::{install::project, manifests::merged, pair::*, runs::*, support::*};

/// A bucket whose tier comes from the EnvironmentConfig `name`, and whose size from the claim.
pub fn reading(name: &str) -> String {
    format!(
        "require: {{env: {{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, name: {name}}} }}
resources:
  files: {{apiVersion: {{{{ provider }}}}, kind: Bucket, spec: {{forProvider: {{tier: '{{{{ required.env[0].data.tier }}}}', size: {{{{ params.size or 1 }}}} }} }} }}
"
    )
}

fn folder(objects: &[Value]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (index, object) in objects.iter().enumerate() {
        fs::write(
            folder.path().join(format!("{index}.yaml")),
            object.to_string(),
        )
        .unwrap();
    }
    folder
}

fn plan(objects: &[Value], more: &[&str]) -> Output {
    let folder = folder(objects);
    Lab::shared().revroll(&[&["plan", "-f", folder.path().to_str().unwrap()], more].concat())
}

/// `composition claim: resource path to` for each planned change, after a `!` if it happens with no run.
fn changes(objects: &[Value], more: &[&str]) -> Vec<String> {
    let review = plan(objects, &[&["-o", "json"], more].concat())
        .success()
        .json();
    let mut lines = Vec::new();
    for plan in review["plans"].as_array().unwrap() {
        let when = if plan["atOnce"] == true { "!" } else { "" };
        for claim in plan["claims"].as_array().unwrap() {
            lines.extend(claim["changes"].as_array().unwrap().iter().map(|change| {
                let what = match change["path"]
                    .as_str()
                    .and_then(|path| path.rsplit('.').next())
                {
                    Some(field) => format!("{field}={}", change["to"]),
                    None => text(&change["action"]).to_owned(),
                };
                format!(
                    "{when}{}: {} {what}",
                    text(&claim["name"]),
                    text(&change["resource"])
                )
            }));
        }
    }
    lines.sort();
    lines
}

fn manifest_of(stored: &Value) -> Value {
    let mut manifest = Ref::of(stored).stub();
    manifest["spec"] = stored["spec"].clone();
    manifest
}

#[test]
fn a_folder_is_planned_whole_with_what_changes_before_any_run() {
    let (lab, name) = (Lab::shared(), "pr-whole");
    let environment = |tier: &str| json!({"apiVersion": "apiextensions.crossplane.io/v1beta1", "kind": "EnvironmentConfig", "metadata": {"name": name}, "data": {"tier": tier}});
    lab.apply_object(&environment("a"));
    let pair = Pair::templated(
        Layout::Namespaced,
        name,
        Behaviour::default(),
        reading(name),
    );
    let (fleet, xrd) = (&pair.fleet, manifest_of(&lab.get(&pair.fleet.xrd())));
    let claim = |name: &str, size: u32| fleet.object_for(Claim::new(name).parameter("size", size));
    let finished = merged(
        Run::object(fleet, "old", json!({"revision": 1}), json!({})),
        json!({"status": {"phase": "Completed"}}),
    );
    let unrelated = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}});

    let as_it_is = plan(
        &[
            xrd.clone(),
            fleet.composition_for(&reading(name)),
            environment("a"),
            finished,
            unrelated,
        ],
        &[],
    )
    .success()
    .stdout;
    for words in [
        "change no claim",
        "ignored the run pr-whole-old, which is Completed",
        "ignored 1 unrelated manifest: Service web",
    ] {
        assert_says(&as_it_is, words);
    }

    let mut with_default = xrd.clone();
    with_default["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
        ["zone"] = json!({"type": "string", "default": "north"});
    let zoned =
        fleet.composition_for(&reading(name).replace("size:", "zone: '{{ xr.spec.zone }}', size:"));
    assert_eq!(
        changes(&[with_default, zoned], &[]),
        [r#"db-0: files zone="north""#, r#"db-1: files zone="north""#]
    );

    // Other tests' claims may read any EnvironmentConfig too.
    assert_eq!(
        changes(&[environment("b")], &["--composition", name])
            .iter()
            .filter(|line| line.starts_with('!'))
            .count(),
        2
    );
    assert_eq!(
        changes(&[claim("db-1", 5), claim("new", 2)], &[]),
        ["!db-1: files size=5", "!new: files Create"]
    );

    let typo = plan(
        &[merged(claim("db-1", 1), json!({"spec": {"paramters": {}}}))],
        &["-o", "markdown"],
    );
    assert_eq!(typo.code, 3, "{}", typo.stdout);
    assert_says(typo.stdout, "paramters");
    let denying = json!({"rules": [{"name": "small", "when": "change.path.endsWith('size')", "effect": "Deny"}]});
    let policy = json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": name}, "spec": {"template": denying}});
    assert_says(
        plan(&[policy, claim("db-1", 5)], &[]).stdout,
        "the rule small denies it",
    );
    assert_says(
        plan(
            &[merged(
                claim("db-1", 5),
                json!({"metadata": {"namespace": null}}),
            )],
            &[],
        )
        .stderr,
        "0.yaml:1: metadata.namespace",
    );
}

#[test]
fn a_parent_is_planned_with_the_child_that_comes_in_the_same_folder() {
    let pair = Pair::new("pr-parent", json!({}));
    let group = "pr-child.example.org";
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer", "default": 7}}});
    let version = json!({"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}});
    let xrd = json!({
        "apiVersion": "apiextensions.crossplane.io/v2", "kind": "CompositeResourceDefinition", "metadata": {"name": format!("stores.{group}")},
        "spec": {"group": group, "names": {"kind": "Store", "plural": "stores"}, "versions": [version]},
    });
    let kind = json!({"apiVersion": format!("{group}/v1"), "kind": "Store"});
    let bucket = "resources:\n  files: {apiVersion: {{ provider }}, kind: Bucket, spec: {forProvider: {size: {{ xr.spec.size }} } } }";
    let child = merged(
        pair.fleet.composition_for(bucket),
        json!({"metadata": {"name": "pr-child"}, "spec": {"compositeTypeRef": kind}}),
    );
    let parent = pair.fleet.composition_for(&template(
        json!({"store": merged(kind, json!({"spec": {}}))}),
    ));
    let run = Run::object(&pair.fleet, "next", json!({"revision": 2}), json!({}));

    let review = plan(&[xrd, child, parent, run], &["-o", "json"])
        .success()
        .json();
    let [plan] = review["plans"].as_array().unwrap().as_slice() else {
        panic!("{review:#}")
    };
    assert_eq!(plan["cohorts"][0]["name"], "canary");
    let created = plan["claims"][0]["changes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|change| change["resource"] == "store/files");
    assert_eq!(
        created.map(|change| &change["to"]["spec"]["forProvider"]["size"]),
        Some(&json!(7)),
        "{review:#}"
    );
}

/// Keeps one pull request's comments as GitHub or GitLab would. It starts with a full page of a stranger's.
fn forge(runtime: &tokio::runtime::Runtime, marker: &str) -> (String, Arc<Mutex<Vec<Value>>>) {
    let strangers = (0..100).map(
        |id| json!({"id": id, "body": marker, "user": {"login": "stranger"}, "author": {"id": 2}}),
    );
    let comments = Arc::new(Mutex::new(strangers.collect::<Vec<Value>>()));
    let stored = comments.clone();
    let answer = move |method: Method, uri: Uri, body: String| {
        let mut all = stored.lock().unwrap();
        let sent = || serde_json::from_str::<Value>(&body).unwrap()["body"].take();
        let last = |text: &str| {
            text.rsplit(['/', '='])
                .next()
                .unwrap()
                .parse::<usize>()
                .unwrap()
        };
        let answer = match method.as_str() {
            "GET" if uri.path() == "/user" => json!({"id": 1}),
            "GET" => json!(
                all.chunks(100)
                    .nth(last(uri.query().unwrap()) - 1)
                    .unwrap_or_default()
            ),
            "POST" => {
                let id = all.len();
                all.push(json!({"id": id, "body": sent(), "user": {"login": "bot"}, "author": {"id": 1}}));
                json!({})
            }
            _ => std::mem::replace(&mut all[last(uri.path())]["body"], sent()),
        };
        async { Json(answer) }
    };
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    (url, comments)
}

#[test]
fn the_ci_jobs_keep_one_comment_up_to_date_and_plan_no_fork() {
    let bucket =
        json!({"apiVersion": "{{ provider }}", "kind": "Bucket", "spec": {"forProvider": {}}});
    let pair = Pair::new("pr-ci", json!({"files": bucket}));
    let manifests = |resources: Value| folder(&[pair.fleet.composition_for(&template(resources))]);
    let (renamed, grown) = (
        manifests(json!({"store": bucket})),
        manifests(json!({"files": bucket, "more": bucket})),
    );
    let gitlab = parse_yaml(&fs::read_to_string(project("deploy/ci/gitlab.yml")).unwrap()).unwrap();
    let github = project("deploy/ci/github/plan.sh").display().to_string();
    let (runtime, curl) = (
        tokio::runtime::Runtime::new().unwrap(),
        tools::install("curl").unwrap(),
    );

    for script in [&github, text(&gitlab[0][".revroll-plan"]["script"][0])] {
        let (url, comments) = forge(&runtime, "<!-- revroll plan -->");
        let job = |paths: &Path, source: &str| {
            let event = json!({"pull_request": {"number": 5, "head": {"sha": "abc", "repo": {"full_name": source}}}});
            let (event, paths) = (
                pair.lab.write("pr-ci-event.json", event.to_string()),
                paths.to_str().unwrap(),
            );
            let variables = [
                ("GITHUB_EVENT_PATH", event.as_str()),
                ("GITHUB_REPOSITORY", "own"),
                ("GITHUB_API_URL", &url),
                ("PLAN_PATHS", paths),
                ("PLAN_ARGUMENTS", ""),
                ("PLAN_NAME", "plan"),
                ("PLAN_TOKEN", "t"),
                ("PLAN_AUTHOR", "bot"),
                ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", source),
                ("CI_MERGE_REQUEST_PROJECT_ID", "own"),
                ("CI_MERGE_REQUEST_IID", "5"),
                ("CI_API_V4_URL", &url),
                ("CI_JOB_NAME_SLUG", "plan"),
                ("CI_COMMIT_SHA", "abc"),
                ("REVROLL_PATHS", paths),
                ("REVROLL_ARGUMENTS", ""),
                ("REVROLL_GITLAB_TOKEN", "t"),
                ("NO_PROXY", "127.0.0.1"),
            ];
            let script = format!("PATH={}:$PATH\n{script}", curl.display());
            let code = Output::of(pair.lab.shell(&script).envs(variables)).code;
            let own: Vec<Value> = comments
                .lock()
                .unwrap()
                .iter()
                .skip(100)
                .map(|comment| comment["body"].clone())
                .collect();
            (
                code,
                own.iter()
                    .map(|body| {
                        text(body)
                            .lines()
                            .nth(1)
                            .unwrap()
                            .split(':')
                            .next()
                            .unwrap()
                            .to_owned()
                    })
                    .collect::<Vec<String>>()
                    .join(" "),
            )
        };
        assert_eq!(job(renamed.path(), "fork"), (1, String::new()));
        assert_eq!(job(renamed.path(), "own"), (3, "# Blocked".to_owned()));
        assert_eq!(job(grown.path(), "own"), (0, "# Pass".to_owned()));
        assert_eq!(
            job(Path::new("/no/such/folder"), "own"),
            (1, "# Error".to_owned())
        );
    }
}

/// In a lab with the chart, whose planner is the user `planner`.
pub fn a_planner_reads_no_connection_secret(lab: &Lab, fleet: &Fleet, claim: &Ref) {
    let password = &lab.secret(
        &claim.namespace,
        text(&lab.get(claim)["spec"]["writeConnectionSecretToRef"]["name"]),
    )["password"];
    let printing = Change::Good.template() + "\nwarning: '{{ connection | tojson | reverse }}'";
    let folder = folder(&[fleet.composition_for(&printing)]);
    let plan = lab
        .revroll(&[
            "--as",
            "planner",
            "plan",
            "-f",
            folder.path().to_str().unwrap(),
            "-o",
            "wide",
        ])
        .success()
        .stdout;
    assert_says(&plan, "rendered without connection details");
    assert!(
        !plan.contains(&password.chars().rev().collect::<String>()),
        "{plan}"
    );
}
