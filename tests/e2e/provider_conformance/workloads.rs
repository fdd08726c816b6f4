//! Kubernetes' own controllers, with the lab's kubelet.

use super::*;

#[test]
fn a_deployment_whose_new_pod_never_starts_stays_available_with_every_count_in_order() {
    let subject = Subject::new("pc-deployment", workload("Deployment", "web", web("1")));
    wait_rolled_out(&subject.of);
    subject.apply(stuck_deployment("web"));
    let stuck = subject.until("its deadline", is_past_deadline);
    assert!(is(&stuck, "Available"));
    // function-auto-ready compares these two with `spec.replicas`. Only the total gives the old Pod away.
    let counts = ["updatedReplicas", "availableReplicas", "replicas"];
    assert_eq!(counts.map(|count| &stuck["status"][count]), [1, 1, 2]);
}

#[test]
fn a_stateful_set_or_daemon_set_that_is_stuck_has_no_condition_that_says_so() {
    for (kind, updated) in [
        ("StatefulSet", "updatedReplicas"),
        ("DaemonSet", "updatedNumberScheduled"),
    ] {
        let name = kind.to_lowercase();
        let subject = Subject::new("pc-sets", workload(kind, &name, web("1")));
        wait_rolled_out(&subject.of);
        let generation = subject.apply(workload(kind, &name, web(MISSING_TAG)));
        let stuck = subject.until("its new Pod", |now| {
            now["status"]["observedGeneration"] == generation && now["status"][updated] == 1
        });
        assert!(
            !is_rolled_out(&stuck) && stuck["status"]["conditions"].is_null(),
            "{stuck:#}"
        );
    }
}
