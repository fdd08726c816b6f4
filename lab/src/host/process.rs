//! Child processes that cannot outlive their lab.

use std::{
    fs::{self, DirBuilder, File},
    os::unix::{
        fs::DirBuilderExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use crate::sync::lock;

/// Waits for its standard input to close, which the kernel does however the owner ends. The interrupt lets
/// PostgreSQL release its shared memory.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
read -r _
kill -s INT -- "-$1"; sleep 0.3; kill -s KILL -- "-$1"
[ -n "$REVROLL_LAB_KEEP" ] || rm -rf "$2" || { sleep 2; rm -rf "$2"; }
"#;

/// Owns a lab's folder and the process group that all of its children join.
pub struct Supervisor {
    root: PathBuf,
    /// Keeps the group, and so its number, alive between children.
    anchor: Child,
    watchdog: Child,
    logs: Mutex<Vec<PathBuf>>,
}

impl Supervisor {
    pub fn start() -> Result<Self> {
        let root = scratch_space().join(format!("revroll-lab-{:08x}", rand::random::<u32>()));
        // Others may pass through to PostgreSQL's folder. Keys and tokens are in the private one.
        DirBuilder::new()
            .mode(0o711)
            .create(&root)
            .with_context(|| format!("cannot create {}", root.display()))?;
        DirBuilder::new().mode(0o700).create(root.join("private"))?;
        let shell = |script: &str| {
            let mut command = Command::new("sh");
            command.args(["-c", script, "revroll-lab"]).process_group(0);
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command
        };
        let anchor = shell("trap '' HUP INT; read -r _").spawn()?;
        let watchdog = shell(WATCHDOG)
            .arg(anchor.id().to_string())
            .arg(&root)
            .spawn()?;
        Ok(Self {
            root,
            anchor,
            watchdog,
            logs: Mutex::default(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path in the folder that only the lab's owner can enter.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join("private").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Makes the command's process end with the lab.
    pub fn adopt(&self, command: &mut Command) {
        command.process_group(self.anchor.id().cast_signed());
    }

    /// Creates a log of its own for each call, even under a name that was used before.
    pub fn new_log(&self, name: &str) -> Result<(PathBuf, File)> {
        let mut logs = lock(&self.logs);
        let path = self.write(&format!("logs/{:03}-{name}.log", logs.len()), "")?;
        logs.push(path.clone());
        let file = File::options().append(true).open(&path)?;
        Ok((path, file))
    }

    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let (log, file) = self.new_log(name)?;
        self.adopt(command);
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .spawn();
        let child =
            child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Process {
            child: Mutex::new(child),
            log,
        })
    }

    /// The last lines of the logs that were written most recently, leaving out the servers that chatter all the time.
    pub fn log_tails(&self) -> String {
        let mut logs = lock(&self.logs).clone();
        let chatters = |log: &Path| {
            ["-kube-", "-postgres."]
                .iter()
                .any(|name| log.to_string_lossy().contains(name))
        };
        logs.retain(|log| !chatters(log) && log.metadata().is_ok_and(|meta| meta.len() > 0));
        logs.sort_by_cached_key(|log| log.metadata().and_then(|meta| meta.modified()).ok());
        logs.iter()
            .rev()
            .take(4)
            .map(|log| format!("\n--- {}\n{}", log.display(), tail(log, 10)))
            .collect()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // `wait` closes standard input first, which is the watchdog's cue.
        let _ = self.watchdog.wait();
        let _ = self.anchor.wait();
    }
}

/// Memory where there is plenty of it, which spares etcd and PostgreSQL the disk.
fn scratch_space() -> PathBuf {
    let roomy = rustix::fs::statvfs("/dev/shm")
        .is_ok_and(|fs| fs.f_bavail.saturating_mul(fs.f_frsize) > 6 << 30);
    if roomy {
        "/dev/shm".into()
    } else {
        std::env::temp_dir()
    }
}

fn tail(log: &Path, count: usize) -> String {
    let text = read(log);
    let mut lines: Vec<_> = text
        .lines()
        .rev()
        .take(count)
        .map(|line| format!("{line:.400}\n"))
        .collect();
    lines.reverse();
    lines.concat()
}

fn read(log: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned()
}

/// A running program whose output goes to a log. Dropping it kills it.
pub struct Process {
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        lock(&self.child).id()
    }

    /// Sends SIGKILL and waits until the process is gone.
    pub fn kill(&self) {
        self.end(Signal::KILL);
    }

    /// Sends SIGTERM and returns at once; see [`Process::exit_code`].
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Freezes the process until [`Process::resume`].
    pub fn stop(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// `None` while it runs. A death by signal is 128 plus the signal, as in a shell.
    pub fn exit_code(&self) -> Option<i32> {
        let status = lock(&self.child).try_wait().ok()??;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    /// Everything that it has written to standard output and standard error.
    pub fn log(&self) -> String {
        read(&self.log)
    }

    pub(crate) fn log_tail(&self) -> String {
        tail(&self.log, 20)
    }

    pub(crate) fn set_paused(&self, paused: bool) {
        self.signal(if paused { Signal::STOP } else { Signal::CONT });
    }

    pub(crate) fn end(&self, signal: Signal) {
        self.signal(signal);
        let _ = lock(&self.child).wait();
    }

    fn signal(&self, signal: Signal) {
        let mut child = lock(&self.child);
        // Once a child is reaped, its id may belong to a stranger.
        if matches!(child.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
