//! promtool, which conda-forge's Prometheus leaves out.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::tools::run;

pub(super) const NAME: &str = "promtool";

pub(super) fn folder_on_path() -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).find(|folder| folder.join(NAME).is_file())
}

/// Puts the promtool of this machine's Debian or Ubuntu into `prefix/bin`, which takes no root.
pub(super) fn unpack_from_apt(prefix: &Path) -> Result<()> {
    unpack(prefix).context(
        "cannot get promtool with apt-get; put it on PATH (it comes with every release of Prometheus)",
    )
}

fn unpack(prefix: &Path) -> Result<()> {
    let work = prefix.join("apt");
    fs::create_dir_all(work.join("lists/partial"))?;
    // With package lists of its own: the machine's may be stale or absent, and only root can update them.
    let apt = |program: &str| {
        let mut command = Command::new(program);
        command
            .current_dir(&work)
            .arg(format!("-oDir::State::Lists={}/lists", work.display()))
            .arg(format!("-oDir::Cache={}", work.display()));
        command
    };
    run(apt("apt-get").args(["-qq", "update"]))?;
    // Newer distributions have split it from the server.
    let split = !apt("apt-cache")
        .args(["show", NAME])
        .output()?
        .stdout
        .is_empty();
    run(apt("apt-get").args(["-qq", "download", if split { NAME } else { "prometheus" }]))?;

    let archive = fs::read_dir(&work)?
        .filter_map(|entry| Some(entry.ok()?.path()))
        .find(|path| path.extension().is_some_and(|ending| ending == "deb"))
        .context("apt-get downloaded no package")?;
    run(Command::new("dpkg-deb")
        .arg("--extract")
        .arg(archive)
        .arg(&work))?;
    fs::create_dir(prefix.join("bin"))?;
    fs::rename(
        work.join("usr/bin").join(NAME),
        prefix.join("bin").join(NAME),
    )?;
    Ok(fs::remove_dir_all(work)?)
}
