//! Running revroll, kubectl and other programs against the lab.

use std::{
    ffi::{OsStr, OsString},
    io::Write,
    ops::Deref,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Lab, OrPanic, start::establish};
use crate::{
    Process, free_port,
    host::tools::{self, path_from_env},
    parse_yaml, wait,
};

pub(crate) const CONTROLLER_NAMESPACE: &str = "revroll-system";

/// `REVROLL_LAB_REVROLL`, or the binary that cargo built beside the running program or test.
pub fn revroll_binary() -> PathBuf {
    path_from_env("REVROLL_LAB_REVROLL").unwrap_or_else(|| {
        let mut path = std::env::current_exe().unwrap_or_default();
        path.pop();
        if path.ends_with("deps") || path.ends_with("examples") {
            path.pop();
        }
        path.join("revroll")
    })
}

/// What a finished command left.
#[derive(Clone, Debug)]
pub struct Output {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Self::with_input(command, "")
    }

    #[track_caller]
    pub fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        Self::run(command, input.as_ref())
            .with_context(|| format!("cannot run {}", command.get_program().display()))
            .or_panic()
    }

    fn run(command: &mut Command, input: &[u8]) -> Result<Self> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut stdin = child.stdin.take().context("no standard input")?;
        let output = std::thread::scope(|scope| {
            // A program may rightly exit without reading its input.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output()
        })?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }

    /// Requires exit code 0.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(
            self.code == 0,
            "exit code {}\n{}{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .with_context(|| format!("not JSON: {self:#?}"))
            .or_panic()
    }
}

/// A running `revroll controller`.
pub struct Controller {
    /// Where it serves health and metrics, as `127.0.0.1:port`.
    pub address: String,
    process: Process,
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Lab {
    /// A command that talks to this lab, finds its kubectl and revroll first on `PATH`, and ends with it.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.0.host.path("kubectl"))
            .env("PATH", self.search_path(None));
        // Neither a surrounding cluster nor a proxy may catch what is meant for the lab.
        command.env_remove("KUBERNETES_SERVICE_HOST");
        for proxy in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
            command.env_remove(proxy).env_remove(proxy.to_lowercase());
        }
        self.0.host.adopt(&mut command);
        command
    }

    /// Runs a script in bash for at most five minutes. It finds the lab's jq as well.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Command {
        let jq = tools::install("jq").or_panic();
        let mut command = self.command("timeout");
        command
            .args(["300", "bash", "-c", script])
            .env("PATH", self.search_path(Some(jq)));
        command
    }

    fn search_path(&self, also: Option<PathBuf>) -> OsString {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let own = [
            revroll_binary().with_file_name(""),
            self.0.cluster.bin.clone(),
        ];
        let folders = own
            .into_iter()
            .chain(also)
            .chain(std::env::split_paths(&inherited));
        std::env::join_paths(folders).unwrap_or(inherited.clone())
    }

    pub fn revroll_command(&self) -> Command {
        self.command(revroll_binary())
    }

    pub fn kubectl_command(&self) -> Command {
        self.command(self.0.cluster.bin.join("kubectl"))
    }

    #[track_caller]
    pub fn revroll(&self, args: &[&str]) -> Output {
        Output::of(self.revroll_command().args(args))
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> Output {
        Output::of(self.kubectl_command().args(args))
    }

    /// Starts a program in the background, with a log called `name`.
    #[track_caller]
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        self.0.host.spawn(name, command).or_panic()
    }

    /// Writes a file that goes away with the lab, and returns its path.
    #[track_caller]
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        self.0
            .host
            .write(&format!("files/{name}"), content)
            .or_panic()
            .display()
            .to_string()
    }

    /// Applies the output of `revroll crds`, once.
    pub fn install_crds(&self) {
        self.0.crds_installed.get_or_init(|| {
            let crds = parse_yaml(&self.revroll(&["crds"]).success().stdout).or_panic();
            establish(&self.0.runtime, &self.0.api, &crds).or_panic();
            self.eventually("revroll's kinds to be listed", || {
                self.try_list("revroll.dev/v1alpha1", "RevisionRollout", "")
            });
            self.namespace(CONTROLLER_NAMESPACE);
        });
    }

    /// The lab's shared controller, started on first use. A cluster has one leader, so tests that kill theirs need their own lab.
    pub fn controller(&self) -> &Controller {
        self.0
            .shared_controller
            .get_or_init(|| self.start_controller(&[], &[]))
    }

    /// Adds `--namespace`, `--listen` and `--probe-cidr` unless `args` has them.
    #[track_caller]
    pub fn start_controller(&self, args: &[&str], env: &[(&str, &str)]) -> Controller {
        self.try_start_controller(args, env).or_panic()
    }

    pub fn try_start_controller(&self, args: &[&str], env: &[(&str, &str)]) -> Result<Controller> {
        self.install_crds();
        let given = |flag: &str| {
            let at = args
                .iter()
                .position(|arg| arg.split('=').next() == Some(flag))?;
            args.get(at)?
                .split_once('=')
                .map(|(_, value)| value)
                .or(args.get(at + 1).copied())
        };
        let address =
            given("--listen").map_or_else(|| format!("127.0.0.1:{}", free_port()), String::from);
        let mut command = self.revroll_command();
        command
            .arg("controller")
            .args(args)
            .envs(env.iter().copied());
        for (flag, value) in [
            ("--namespace", CONTROLLER_NAMESPACE),
            ("--listen", &address),
            ("--probe-cidr", "127.0.0.0/8"),
        ] {
            if given(flag).is_none() {
                command.args([flag, value]);
            }
        }
        let process = self.spawn("revroll", &mut command);
        wait::started("revroll controller", &process, || {
            Ok(std::net::TcpStream::connect(&address)?)
        })?;
        Ok(Controller { address, process })
    }
}
