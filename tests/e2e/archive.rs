//! Records that outlast a run's history, in a real S3-compatible server.

use serde_json::{Value, json};

use crate::{pair::assert_says, support::*};

#[test]
fn history_is_pruned_only_once_it_is_stored_and_a_pruned_report_tallies_nothing() {
    let lab = Lab::start(Options::default());
    let (port, data) = (
        free_port(),
        std::path::PathBuf::from(lab.write("minio/keep", "")).with_file_name("data"),
    );
    let mut minio = lab.command(revroll_lab::tools::install("minio").unwrap().join("minio"));
    minio
        .arg("server")
        .arg(&data)
        .arg("--certs-dir")
        .arg(data.with_file_name("certs"))
        .args([
            "--address",
            &format!("127.0.0.1:{port}"),
            "--console-address",
            &format!("127.0.0.1:{}", free_port()),
        ]);
    minio.envs([
        ("MINIO_ROOT_USER", "revroll"),
        ("MINIO_ROOT_PASSWORD", "planted-key"),
        ("MINIO_BROWSER", "off"),
        ("MINIO_UPDATE", "off"),
        ("MINIO_CI_CD", "1"),
    ]);
    let _server = lab.spawn("minio", &mut minio);
    let endpoint = format!("http://127.0.0.1:{port}");
    lab.wait_until("MinIO", || {
        http_get(&format!("{endpoint}/minio/health/cluster")).is_ok_and(|(status, _)| status == 200)
    });
    let access = [
        ("AWS_ENDPOINT", endpoint.as_str()),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "revroll"),
        ("AWS_SECRET_ACCESS_KEY", "planted-key"),
    ];
    let archive = ["--archive", "s3://records/eu-1"];

    // The bucket does not exist yet.
    let controller = lab.start_controller(&archive, &access);
    let fleet = lab.fleet("kept");
    fleet.populate(Claim::sample(2));
    for number in 2..=6 {
        let (name, target) = (
            format!("kept-r{number}"),
            fleet.publish_template(
                &Change::Good
                    .template()
                    .replace("Days: 14", &format!("Days: {}", 12 + number)),
            ),
        );
        let cohorts = json!([{"name": "all", "maxInFlight": 2, "approval": if number == 2 { "Required" } else { "None" }}]);
        let spec =
            json!({"composition": "kept", "target": {"name": target.name}, "cohorts": cohorts});
        lab.create(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": name}, "spec": spec}));
        if number == 2 {
            crate::install::await_approval(&lab, &name);
            lab.revroll(&["approve", &name]).success();
        }
        lab.wait_for_phase(&name, "Completed");
    }
    lab.delete(&Ref::revroll("RevisionRollout", "kept-r3"));
    let failures = || controller.log().matches("cannot archive a run").count();
    let so_far = failures();
    lab.wait_until("another attempt to fail", || failures() > so_far);
    assert_eq!(
        [
            lab.promotions("kept-r2").len(),
            lab.promotions("kept-r3").len()
        ],
        [2, 2]
    );
    let report = |run: &str, more: &[&str]| {
        Output::of(
            lab.revroll_command()
                .args(["report", run, "-o", "json"])
                .args(more)
                .envs(access),
        )
    };
    let timeless = |output: Output| {
        crate::manifests::merged(output.success().json(), json!({"generatedAt": null}))
    };
    let whole = timeless(report("kept-r2", &[]));
    assert!(
        whole["cohorts"][0]["approvedBy"].is_string() && whole["rollback"]["safe"] == 2,
        "{whole:#}"
    );

    let mut curl = lab.command(revroll_lab::tools::install("curl").unwrap().join("curl"));
    Output::of(curl.args([
        "-fsS",
        "-X",
        "PUT",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "--user",
        "revroll:planted-key",
        &format!("{endpoint}/records"),
    ]))
    .success();
    lab.wait_until("the old runs to be pruned", || {
        lab.promotions("kept-r2").is_empty() && lab.promotions("kept-r3").is_empty()
    });
    let pruned = report("kept-r2", &[]).success().json();
    assert_eq!(
        json!([
            pruned["missing"],
            pruned["gates"],
            pruned["rollback"],
            pruned["counts"]["verified"]
        ]),
        json!([2, [], Value::Null, 2])
    );
    assert_says(&pruned["summary"], "Give --archive s3://records/eu-1");
    assert_eq!(timeless(report("kept-r2", &archive)), whole);
    lab.delete(&Ref::revroll("RevisionRollout", "kept-r2"));
    assert_eq!(timeless(report("kept-r2", &archive)), whole);
    assert_eq!(
        report("kept-r3", &archive).success().json()["claims"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        [
            report("kept-r9", &archive).code,
            report("kept-r2", &["--archive", "https://example.org"]).code
        ],
        [1, 2]
    );
    assert!(!controller.log().contains("planted"));

    let broken = lab.write("broken-archive/kept-r2/1.json.gz", "not a record");
    let folder = format!("file://{}", broken.trim_end_matches("/kept-r2/1.json.gz"));
    assert_says(
        report("kept-r2", &["--archive", &folder]).stderr,
        "no record that this version",
    );
}
