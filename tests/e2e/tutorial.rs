//! The tutorial's commands, in its order, on the lab that it starts.

use revroll_lab::story::Story;

use crate::support::*;

#[test]
fn the_tutorial_works_as_written() {
    let lab = Lab::start(Options::default());
    let story = Story::stage(&lab);
    let folder = story.write_examples(&lab);
    lab.controller();
    let blocks = include_str!("../../docs/tutorial.md")
        .split("```sh\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    let expected = [
        "34 on 8",
        "condition met",
        "34 claims",
        "Needs a person",
        "OwnerHold",
        "LoginRefused",
        "33 on 9",
    ];
    let blocks = Vec::from_iter(blocks);
    assert_eq!(blocks.len(), expected.len());
    for (block, words) in blocks.into_iter().zip(expected) {
        // Exit status 3 is revroll's "no", which a halt calls for.
        let script = format!(
            "set -uo pipefail; trap 'status=$?; [ $status = 3 ] || exit $status' ERR\n{block}true"
        );
        let output = Output::of(lab.shell(&script).current_dir(&folder));
        println!("{block}\n{}{}", output.stdout, output.stderr);
        assert!(
            output.code == 0 && output.stdout.contains(words),
            "no {words:?} from\n{block}\n{output:#?}"
        );
    }
}
