//! What is shipped beside the binary: chart values, the kustomize base, the release, and the crate.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use crate::{
    install::{HOME, helm_binary, project},
    support::*,
};

const GENERATED: &str =
    "# Generated from deploy/chart by `UPDATE_DEPLOY=1 cargo test --test e2e kustomize`.\n";

pub fn render(chart: &Path, settings: &[&str]) -> Output {
    let mut helm = Command::new(helm_binary());
    helm.args(["template", "revroll", "--namespace", HOME])
        .arg(chart);
    Output::of(helm.args(settings.iter().flat_map(|setting| ["--set", setting])))
}

pub fn of_kind(rendered: &str, kind: &str) -> Vec<Value> {
    parse_yaml(rendered)
        .unwrap()
        .into_iter()
        .filter(|object| object["kind"] == kind)
        .collect()
}

fn container(rendered: &str) -> Value {
    of_kind(rendered, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0].clone()
}

fn setting(container: &Value, name: &str) -> Value {
    container["env"]
        .as_array()
        .unwrap()
        .iter()
        .find(|one| one["name"] == name)
        .unwrap()["value"]
        .clone()
}

#[test]
fn a_wrong_value_is_refused_by_name() {
    for (settings, named) in [
        (&["replica=3"][..], "replica"),
        (&["probes.cidrs={10.0.0.0}"], "cidrs"),
        (&["rbac.dryRunGroups={*}"], "dryRunGroups"),
        (
            &[
                "rbac.composedResources[0].apiGroups[0]=,rbac.composedResources[0].resources={services,secrets}",
            ],
            "composedResources",
        ),
        (
            &["rbac.composedResources[0].apiGroups[0]=,rbac.composedResources[0].resources={*}"],
            "composedResources",
        ),
        (
            &[
                "rbac.composedResources[0].apiGroups[0]=,rbac.composedResources[0].resources={pods/exec}",
            ],
            "composedResources",
        ),
        (
            &[
                "rbac.composedResources[0].apiGroups={*},rbac.composedResources[0].resources={secrets}",
            ],
            "composedResources",
        ),
        (
            &["monitoring.rules.objectives.claimAvailability=100"],
            "claimAvailability",
        ),
        (
            &[
                "rbac.dryRunGroups={db.example.org}",
                "admission.limitController=false",
            ],
            "limitController",
        ),
    ] {
        let output = render(&project("deploy/chart"), settings);
        assert!(
            output.code != 0 && output.stderr.contains(named),
            "{settings:?}: {}",
            output.stderr
        );
    }
}

#[test]
fn every_setting_reaches_a_flag_of_the_controller_and_the_api_server_takes_the_result() {
    let settings = [
        "clusterName=eu-1",
        "playbooksUrl=https://wiki.example.org",
        "notifications.secretName=hooks",
        "tracing.endpoint=http://collector:4318",
        "tracing.secretName=otlp",
        "probes.cidrs={10.0.0.0/8}",
        "nodeSelector.pool=system",
        "monitoring.dashboards.enabled=true",
        "rbac.fleetNamespaces={default}",
        "fleet.allowExec={aws,gke-gcloud-auth-plugin}",
    ];
    let (lab, rendered) = (
        Lab::shared(),
        render(&project("deploy/chart"), &settings).success().stdout,
    );
    let (help, container) = (
        lab.revroll(&["controller", "--help"]).success().stdout,
        container(&rendered),
    );
    for name in container["env"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["name"].as_str().unwrap())
    {
        assert!(
            help.contains(&format!("[env: {name}=")) || help.contains(&format!("[env: {name}]")),
            "{name}"
        );
    }
    assert_eq!(
        of_kind(&rendered, "ConfigMap").len(),
        fs::read_dir(project("grafana/dashboards")).unwrap().count()
    );
    lab.install_crds();
    let apply = [
        "apply",
        "--server-side",
        "--force-conflicts",
        "--dry-run=server",
        "-f",
        "-",
    ];
    Output::with_input(lab.kubectl_command().args(apply), rendered).success();
}

/// Flux leaves links out of what it takes from Git, so the chart holds copies.
fn the_charts_files_are_copies() {
    for (copy, original) in [
        ("crds", "crds"),
        ("dashboards", "grafana/dashboards"),
        ("rules", "grafana/rules"),
        ("guards.yaml", "src/cli/guards.yaml"),
    ] {
        let (copy, original) = (project("deploy/chart/files").join(copy), project(original));
        if std::env::var_os("UPDATE_DEPLOY").is_some() {
            Output::of(Command::new("rm").arg("-rf").arg(&copy)).success();
            Output::of(Command::new("cp").arg("-R").args([&original, &copy])).success();
        }
        let difference = Output::of(Command::new("diff").arg("-rq").args([&original, &copy]));
        assert!(
            difference.code == 0 && !copy.is_symlink(),
            "{}\n{GENERATED}",
            difference.stdout
        );
    }
}

#[test]
fn the_kustomize_base_is_the_chart_and_an_overlays_image_reaches_the_probes() {
    the_charts_files_are_copies();
    let rendered = render(&project("deploy/chart"), &["crds.install=false"])
        .success()
        .stdout;
    let lines = rendered
        .lines()
        .filter(|line| !line.starts_with("# Source:") && !line.is_empty());
    let current: String = std::iter::once(GENERATED.to_owned())
        .chain(lines.map(|line| format!("{line}\n")))
        .collect();
    let stored = project("deploy/kustomize/revroll.yaml");
    if std::env::var_os("UPDATE_DEPLOY").is_some() {
        fs::write(&stored, &current).unwrap();
    }
    assert!(
        fs::read_to_string(stored).unwrap() == current,
        "deploy/kustomize/revroll.yaml is stale.\n{GENERATED}"
    );

    let overlay = tempfile::tempdir().unwrap();
    symlink(project(""), overlay.path().join("revroll")).unwrap();
    let image = json!({"name": "revroll", "newName": "example.org/revroll", "newTag": "mine"});
    let kustomization = json!({"resources": ["revroll/deploy/kustomize"], "images": [image]});
    fs::write(
        overlay.path().join("kustomization.yaml"),
        kustomization.to_string(),
    )
    .unwrap();
    let kubectl = tools::install("kubernetes").unwrap().join("kubectl");
    let built = Output::of(Command::new(kubectl).arg("kustomize").arg(overlay.path()))
        .success()
        .stdout;
    let container = container(&built);
    assert_eq!(
        [
            container["image"].clone(),
            setting(&container, "REVROLL_PROBE_IMAGE")
        ],
        ["example.org/revroll:mine"; 2]
    );
    assert_eq!(
        of_kind(&built, "CustomResourceDefinition").len(),
        revroll::api::crds().len()
    );
}

#[test]
fn the_workflows_lint_and_a_release_gets_a_chart_and_a_krew_manifest() {
    let actionlint = tools::install("actionlint").unwrap().join("actionlint");
    let workflows = fs::read_dir(project(".github/workflows"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    Output::of(
        Command::new(actionlint)
            .current_dir(project(""))
            .args(workflows),
    )
    .success();

    let dist = tempfile::tempdir().unwrap();
    fs::write(dist.path().join("revroll-linux-arm64.tar.gz"), "archive").unwrap();
    let path = format!(
        "{}:{}",
        tools::install("helm").unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut package = Command::new(project("deploy/release/package.sh"));
    package.env("PATH", path).arg(dist.path()).args([
        "1.2.3",
        "example.org/revroll",
        "https://example.org/revroll",
    ]);
    Output::of(&mut package).success();

    let krew = parse_yaml(&fs::read_to_string(dist.path().join("revroll.yaml")).unwrap())
        .unwrap()
        .remove(0);
    let platform = &krew["spec"]["platforms"][0];
    assert_eq!(
        platform["selector"]["matchLabels"],
        json!({"os": "linux", "arch": "arm64"})
    );
    assert_eq!(
        platform["sha256"],
        revroll::api::text::sha256_hex("archive")
    );
    let rendered = render(&dist.path().join("revroll-1.2.3.tgz"), &[])
        .success()
        .stdout;
    assert_eq!(container(&rendered)["image"], "example.org/revroll:1.2.3");
    assert_eq!(
        of_kind(&rendered, "CustomResourceDefinition").len(),
        revroll::api::crds().len()
    );
    let chart = parse_yaml(&fs::read_to_string(project("deploy/chart/Chart.yaml")).unwrap())
        .unwrap()
        .remove(0);
    assert_eq!(
        [&chart["version"], &chart["appVersion"]],
        [env!("CARGO_PKG_VERSION"); 2]
    );
}

/// As a kubectl plugin, from a folder that holds nothing else: a run, its status and its report.
fn does_the_main_job(binary: &Path, name: &str) {
    let (lab, folder) = (Lab::start(Options::default()), tempfile::tempdir().unwrap());
    symlink(binary, folder.path().join("kubectl-revroll")).unwrap();
    let plugin = |args: &[&str]| {
        let mut kubectl = lab.kubectl_command();
        kubectl
            .current_dir(folder.path())
            .env("PATH", folder.path())
            .arg("revroll")
            .args(args);
        kubectl
    };
    lab.apply(&Output::of(&mut plugin(&["crds"])).success().stdout);
    lab.namespace(HOME);
    let _controller = lab.spawn(
        "installed",
        &mut plugin(&["controller", "--namespace", HOME, "--listen", "127.0.0.1:0"]),
    );
    let fleet = lab.fleet(name);
    let claims = fleet.populate(Claim::sample(1));
    let spec = json!({"composition": name, "target": {"name": fleet.publish(Change::Good).name}});
    lab.create(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": name}, "spec": spec}));
    lab.wait_for_phase(name, "Completed");
    assert_eq!(fleet.observed(&claims[0]), Some(2));
    assert!(
        Output::of(&mut plugin(&["report", name]))
            .success()
            .stdout
            .starts_with("<!doctype html>")
    );
}

#[test]
fn the_binary_does_the_main_job_as_a_kubectl_plugin() {
    does_the_main_job(Path::new(env!("CARGO_BIN_EXE_revroll")), "plugin");
}

#[test]
#[ignore = "builds the binary three more times"]
fn cargo_installs_it_from_a_path_a_git_url_and_the_packaged_crate() {
    let root = tempfile::tempdir().unwrap();
    let cargo = |args: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        Output::of(cargo.current_dir(project("")).args(args).args([
            "--locked",
            "--target-dir",
            "target",
        ]))
        .success()
    };
    cargo(&[
        "package",
        "--package",
        "revroll",
        "--no-verify",
        "--allow-dirty",
    ]);
    let packaged = concat!("revroll-", env!("CARGO_PKG_VERSION"));
    let archive = project(&format!("target/package/{packaged}.crate"));
    Output::of(
        Command::new("tar")
            .arg("-xzf")
            .arg(archive)
            .arg("-C")
            .arg(root.path()),
    )
    .success();
    let (url, unpacked) = (
        format!("file://{}", project("").display()),
        root.path().join(packaged),
    );
    for source in [
        &["--git", &url, "revroll"][..],
        &["--path", unpacked.to_str().unwrap()],
        &["--path", "."],
    ] {
        cargo(
            &[
                &[
                    "install",
                    "--debug",
                    "--force",
                    "--root",
                    root.path().to_str().unwrap(),
                ],
                source,
            ]
            .concat(),
        );
        does_the_main_job(&root.path().join("bin/revroll"), "installed");
    }
}
