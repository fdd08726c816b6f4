//! However a lab's owner ends, nothing of the lab is left.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::SignalKind;

/// Returns `up` with the lab's folder, once it is ready.
fn up() -> (Child, PathBuf) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_revroll-lab"));
    let mut lab = command
        .args(["up", "--empty"])
        .env_remove("REVROLL_LAB_KEEP")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(lab.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let kubeconfig = lines
        .find_map(|line| Some(line.strip_prefix("export KUBECONFIG=")?.replace('"', "")))
        .unwrap();
    (
        lab,
        Path::new(&kubeconfig).ancestors().nth(2).unwrap().into(),
    )
}

/// Every server of a lab has its folder among its arguments.
fn processes(folder: &Path) -> Vec<String> {
    std::fs::read_dir("/proc")
        .unwrap()
        // Not every entry is a process, and a process may end while this looks.
        .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok())
        .map(|arguments| String::from_utf8_lossy(&arguments).replace('\0', " "))
        .filter(|line| line.contains(folder.to_str().unwrap()))
        .collect()
}

#[tokio::test]
async fn labs_run_side_by_side_and_vanish_on_interrupt_or_kill() {
    // A shell's background job ignores SIGINT, and so would the labs. A handler here gives them the default again.
    let _handler = tokio::signal::unix::signal(SignalKind::interrupt()).unwrap();
    let labs = [Signal::INT, Signal::KILL].map(|signal| (up(), signal));
    for ((mut lab, folder), signal) in labs {
        let running = processes(&folder).join("\n");
        assert!(
            ["etcd", "kube-apiserver", "postgres"]
                .iter()
                .all(|name| running.contains(name)),
            "{running}"
        );
        kill_process(Pid::from_child(&lab), signal).unwrap();
        let deadline = Instant::now() + Duration::from_secs(60);
        while lab.try_wait().unwrap().is_none() || folder.exists() || !processes(&folder).is_empty()
        {
            assert!(
                Instant::now() < deadline,
                "left after {signal:?}: {:?}",
                processes(&folder)
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
