//! Installs pinned programs from conda-forge into a cache, on first use.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::promtool;

/// With promtool, everything that the demo and the tests run.
const SETS: &[(&str, &[&str])] = &[
    (
        "kubernetes",
        &[
            "kubernetes-server=1.34.3",
            "kubernetes-client=1.34.3",
            "etcd=3.4.16",
        ],
    ),
    ("postgresql", &["postgresql=18.6"]),
    ("prometheus", &["prometheus=2.34.0"]),
    ("redis", &["redis-server=8.8.0"]),
    ("mysql", &["mysql-server=9.6.0", "mysql-client=9.6.0"]),
    ("helm", &["kubernetes-helm=4.2.0"]),
    ("minio", &["minio-server=2025.01.20.14.49.07"]),
    ("jq", &["jq=1.8.2"]),
    ("curl", &["curl=8.23.0"]),
    ("lua", &["lua=5.3.5"]),
    ("actionlint", &["actionlint=1.7.12"]),
    (
        "firefox",
        // The package declares none of the libraries and fonts that it needs, even when headless.
        &[
            "firefox=157.0",
            "gtk3=3.24.52",
            "alsa-lib=1.2.16.1",
            "dbus=1.16.2",
            "fonts-conda-forge=1",
        ],
    ),
];

const RATTLER: &str = "py-rattler==0.30.0";
const RATTLER_SCRIPT: &str = include_str!("rattler_install.py");

/// The names that [`install`] knows.
pub fn sets() -> Vec<&'static str> {
    SETS.iter()
        .map(|(name, _)| *name)
        .chain([promtool::NAME])
        .collect()
}

/// Installs a named set of programs, or one conda-forge package given as `name=version`. Returns the `bin` folder.
pub fn install(set: &str) -> Result<PathBuf> {
    let cache = cache()?;
    if set != promtool::NAME {
        return install_into(&cache, set);
    }
    match promtool::folder_on_path() {
        Some(folder) => Ok(folder),
        None => fill_once(&cache, set, set, promtool::unpack_from_apt),
    }
}

/// Like [`install`], in a place that other users can read: root runs PostgreSQL as `nobody`, who cannot enter `/root`.
pub(crate) fn install_for_everyone(set: &str) -> Result<PathBuf> {
    let cache = cache()?;
    let open = |dir: &Path| {
        dir.metadata()
            .is_ok_and(|meta| meta.permissions().mode() & 0o001 != 0)
    };
    let reachable = fs::canonicalize(&cache)?.ancestors().all(open);
    install_into(
        if reachable {
            &cache
        } else {
            Path::new("/var/cache/revroll-lab")
        },
        set,
    )
}

fn cache() -> Result<PathBuf> {
    let cache = path_from_env("REVROLL_LAB_CACHE")
        .or_else(|| Some(path_from_env("XDG_CACHE_HOME")?.join("revroll-lab")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/revroll-lab")))
        .context("no home folder to cache the lab's programs in; set REVROLL_LAB_CACHE")?;
    fs::create_dir_all(&cache)
        .with_context(|| format!("cannot create {}; set REVROLL_LAB_CACHE", cache.display()))?;
    Ok(cache)
}

/// The absolute path in an environment variable, if it is set and not empty.
pub(crate) fn path_from_env(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

fn packages(set: &str) -> Result<Vec<&str>> {
    match SETS.iter().find(|(name, _)| *name == set) {
        Some((_, packages)) => Ok(packages.to_vec()),
        None if set.contains('=') => Ok(vec![set]),
        None => bail!(
            "unknown tool set {set:?}; use one of {}, or a conda-forge package as name=version",
            sets().join(", ")
        ),
    }
}

fn install_into(cache: &Path, set: &str) -> Result<PathBuf> {
    let packages = packages(set)?;
    let name: String = set
        .chars()
        .take_while(|c| c.is_ascii_alphanumeric() || *c == '-')
        .collect();
    let folder = format!(
        "{name}-{:.8}",
        hex::encode(Sha256::digest(packages.join(" ")))
    );
    fill_once(cache, &folder, &packages.join(", "), |prefix| {
        run(installer(cache, prefix)?.args(&packages))
    })
}

/// Has `fill` install `what` into a folder of the cache, unless an earlier call has finished that. Returns its `bin`.
fn fill_once(
    cache: &Path,
    folder: &str,
    what: &str,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let prefix = cache.join(folder);
    let complete = prefix.join(".complete");
    if !complete.exists() {
        fs::create_dir_all(cache)?;
        let turn = File::create(cache.join("install.lock"))?;
        if turn.try_lock().is_err() {
            progress("Waiting for another lab to finish installing");
            turn.lock()?;
        }
        if !complete.exists() {
            progress(&format!("Installing {what} into {}", prefix.display()));
            if prefix.exists() {
                fs::remove_dir_all(&prefix).context("cannot remove an unfinished installation")?;
            }
            fill(&prefix)?;
            File::create(&complete)?;
        }
    }
    Ok(prefix.join("bin"))
}

/// A command that installs into `prefix` the packages appended to it.
fn installer(cache: &Path, prefix: &Path) -> Result<Command> {
    let present = |program: &&str| {
        Command::new(program)
            .arg("--version")
            .output()
            .is_ok_and(|o| o.status.success())
    };
    if let Some(program) = ["micromamba", "mamba", "conda"].into_iter().find(present) {
        let mut command = Command::new(program);
        command
            .args([
                "create",
                "--yes",
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(prefix);
        return Ok(command);
    }
    ensure!(
        present(&"python3"),
        "the lab needs micromamba, mamba, conda, or python3 with pip; none is on PATH"
    );
    let library = cache.join(RATTLER.replace("==", "-"));
    if !library.join("rattler").exists() {
        run(Command::new("python3")
            .args(["-m", "pip", "install", "--quiet", RATTLER, "--target"])
            .arg(&library))?;
    }
    let mut command = Command::new("python3");
    command
        .env("PYTHONPATH", library)
        .args(["-c", RATTLER_SCRIPT])
        .arg(prefix);
    Ok(command)
}

pub(super) fn run(command: &mut Command) -> Result<()> {
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status()?;
    ensure!(
        status.success(),
        "{} failed ({status}); its output is above",
        command.get_program().display()
    );
    Ok(())
}

/// Writes past the test harness's capture, so that a first test run does not look stuck.
fn progress(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_outside_the_sets_needs_a_version() {
        assert_eq!(packages("shellcheck=0.11").unwrap(), ["shellcheck=0.11"]);
        assert!(
            packages("shellcheck")
                .unwrap_err()
                .to_string()
                .contains("name=version")
        );
    }
}
