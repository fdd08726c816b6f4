//! What a tenant can write on a claim.

use super::*;

#[test]
fn a_claim_with_the_scratch_label_is_an_ordinary_one_even_with_a_real_promotions_uid() {
    let pair = Pair::new("c-label", files(1));
    let run = pair.start(&pair.publish(files(2)), together(json!({})));
    run.wait("Completed");
    let promotion = &pair.lab.promotions(&run.name)[0]["metadata"];
    let owner = json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "ClaimPromotion", "name": promotion["name"], "uid": promotion["uid"]});
    pair.lab.patch(
        &pair.claims[0],
        json!({"metadata": {"labels": {"revroll.dev/scratch": "true"}}}),
    );
    pair.lab.patch(&pair.claims[1], json!({"metadata": {"labels": {"revroll.dev/scratch": promotion["uid"]}, "ownerReferences": [owner]}}));

    let listed = pair
        .lab
        .revroll(&["inventory", &pair.fleet.composition, "-o", "csv"])
        .success()
        .stdout;
    assert!(
        listed.contains("db-0") && listed.contains("db-1"),
        "{listed}"
    );
    let next = pair.start(&pair.publish(files(3)), together(json!({})));
    assert_eq!(next.wait("Completed")["counts"]["verified"], 2);
}
