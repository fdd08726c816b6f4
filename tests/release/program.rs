//! Runs the binary with no cluster in reach.

use std::process::Command;

use revroll_lab::Output;

pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_revroll"));
    command.args(args).env_clear();
    command
        .env("HOME", "/nonexistent")
        .env("KUBECONFIG", "/nonexistent/config");
    command
}

pub fn revroll(args: &[&str]) -> Output {
    Output::of(&mut command(args))
}
