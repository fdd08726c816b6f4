//! `cargo lab demo`, the README's first command.

use std::{path::Path, process::Command};

use crate::support::*;

#[test]
fn the_demo_tells_its_story_to_the_end() {
    let program = Path::new(env!("CARGO_BIN_EXE_revroll")).with_file_name("revroll-lab");
    assert!(
        program.is_file(),
        "{} is missing; run `cargo build` first, or `cargo test --workspace`",
        program.display()
    );
    let mut demo = Command::new(program);
    // Naming revroll keeps the demo from running cargo, which has just built it.
    demo.arg("demo")
        .env("REVROLL_LAB_REVROLL", revroll_binary());
    let told = Output::of(&mut demo).success().stdout;

    let mut rest = told.as_str();
    for part in [
        "$ revroll status postgres-r9 --watch",
        "$ revroll holdouts postgres-r9",
        "frozen for the peak season",
        "Checked without revroll: 3 on revision 8, 31 on revision 9.",
        "34 of 34 applications can log in",
        "$ revroll status postgres-r10 --watch",
        "Halted",
        "$ revroll status postgres-r11",
        "Checked without revroll: 3 on revision 8, 30 on revision 9, 1 on revision 10.",
        "33 of 34 applications can log in",
        "== Done in",
    ] {
        let found = rest.split_once(part);
        rest = found
            .unwrap_or_else(|| panic!("{part:?} is missing or out of order:\n{told}"))
            .1;
    }
}
