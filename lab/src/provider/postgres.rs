//! The PostgreSQL server behind the provider.

use std::{
    fs::{self, DirBuilder, Permissions},
    os::unix::{
        fs::{DirBuilderExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tokio::runtime::Handle;
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};

use crate::{
    free_port,
    host::{
        pki::{Pki, random_token},
        process::{Process, Supervisor},
    },
    kubernetes::object::sha256,
    sync::lock,
    tools, wait,
};

const NOBODY: u32 = 65534;
const ADMIN_ACCESS: &str =
    "local all postgres trust\nhost all postgres 127.0.0.1/32 scram-sha-256\n";

/// Roles named so may log in without a NetworkRule, which other providers know nothing of.
const OPEN_ROLE_PREFIX: &str = "open-";

/// Nothing here needs to survive a crash.
const SETTINGS: &str = "
listen_addresses = '127.0.0.1'
max_connections = 200
shared_buffers = 32MB
dynamic_shared_memory_type = mmap
fsync = off
full_page_writes = off
synchronous_commit = off
wal_level = minimal
max_wal_senders = 0
max_wal_size = 128MB
autovacuum = off
log_checkpoints = off
ssl = on
";

/// Only for the roles that the provider creates: Go's lib/pq refuses so few iterations.
const CHEAP_LOGINS: &str = "set scram_iterations = 16";
/// Every new database has the application's schema, and no rows.
const SCHEMA: &str =
    "create table orders (id int primary key, created date not null default current_date);
    grant all on orders to public";

pub struct Postgres {
    pub port: u16,
    /// Of the superuser, `postgres`.
    pub password: String,
    bin: PathBuf,
    data: PathBuf,
    /// Absent while the server is stopped.
    running: Mutex<Option<(Process, Arc<Client>)>>,
    command: Mutex<Command>,
    host: Arc<Supervisor>,
}

impl Postgres {
    pub(crate) fn start(host: &Arc<Supervisor>, pki: &Pki, runtime: &Handle) -> Result<Self> {
        // PostgreSQL refuses to run as root.
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        let bin = if user.is_some() {
            tools::install_for_everyone("postgresql")
        } else {
            tools::install("postgresql")
        }?;
        let (data, port, password) = (host.root().join("postgres"), free_port(), random_token());
        DirBuilder::new().mode(0o700).create(&data)?;
        chown(&data, user, user)?;
        let command = |program: &str| {
            let mut command = Command::new(bin.join(program));
            command.env_clear().current_dir(&data).arg("-D").arg(&data);
            if let Some(user) = user {
                command.uid(user).gid(user);
            }
            command
        };
        let options = [
            "--username=postgres",
            "--auth=trust",
            "--no-sync",
            "--no-locale",
            "--encoding=UTF8",
        ];
        let initdb = host.spawn("initdb", command("initdb").args(options))?;
        let code = wait::retry("initdb", || initdb.exit_code().context("it still runs"))?;
        ensure!(code == 0, "initdb failed:\n{}", initdb.log_tail());

        let settings = format!(
            "{SETTINGS}port = {port}\nunix_socket_directories = '{}'\n",
            data.display()
        );
        for (file, content) in [
            ("postgresql.conf", settings.as_str()),
            ("pg_hba.conf", ADMIN_ACCESS),
            ("server.crt", &pki.server.certificate),
            ("server.key", &pki.server.key),
        ] {
            fs::write(data.join(file), content)?;
            fs::set_permissions(data.join(file), Permissions::from_mode(0o600))?;
            chown(data.join(file), user, user)?;
        }
        let command = Mutex::new(command("postgres"));
        let postgres = Self {
            port,
            password,
            bin,
            data,
            running: Mutex::default(),
            command,
            host: host.clone(),
        };
        postgres.start_again(runtime)?;
        runtime.block_on(async {
            postgres
                .local("template1")
                .await?
                .batch_execute(SCHEMA)
                .await?;
            postgres
                .execute(&format!(
                    "reset scram_iterations; alter role postgres password '{}'; {CHEAP_LOGINS}",
                    postgres.password
                ))
                .await?;
            postgres.admit(&[]).await
        })?;
        Ok(postgres)
    }

    /// Shuts the server down. Its data stays.
    pub(crate) fn stop(&self) {
        let running = lock(&self.running).take();
        running
            .iter()
            .for_each(|(server, _)| server.end(Signal::INT));
    }

    pub(crate) fn start_again(&self, runtime: &Handle) -> Result<()> {
        let server = self.host.spawn("postgres", &mut lock(&self.command))?;
        let admin = wait::started("PostgreSQL", &server, || {
            runtime.block_on(self.local("postgres"))
        })?;
        runtime.block_on(admin.batch_execute(CHEAP_LOGINS))?;
        *lock(&self.running) = Some((server, Arc::new(admin)));
        Ok(())
    }

    /// As the superuser, whom no network rule keeps out.
    async fn local(&self, database: &str) -> Result<Client> {
        connect(
            Config::new()
                .host_path(&self.data)
                .port(self.port)
                .user("postgres")
                .dbname(database),
        )
        .await
    }

    fn admin(&self) -> Result<Arc<Client>> {
        lock(&self.running)
            .as_ref()
            .map(|(_, admin)| admin.clone())
            .context("dial tcp: connection refused")
    }

    pub(crate) fn password_of(&self, role: &str) -> String {
        format!("{:.24}", sha256(&format!("{}{role}", self.password)))
    }

    /// Creates a database and its owner, both called `name`: new, or from a backup.
    pub(crate) async fn create(&self, name: &str, backup: Option<&Path>) -> Result<()> {
        self.remove(name).await?;
        self.execute(&format!(
            r#"create role "{name}" login password '{}'"#,
            self.password_of(name)
        ))
        .await?;
        let template = if backup.is_some() {
            "template0"
        } else {
            "template1"
        };
        self.execute(&format!(
            r#"create database "{name}" owner "{name}" template {template}"#
        ))
        .await?;
        let Some(backup) = backup else { return Ok(()) };
        let mut restore = self.client("pg_restore", name);
        restore
            .args(["--no-owner", "--no-acl", "--role", name])
            .arg(backup);
        run(restore).await
    }

    pub(crate) async fn remove(&self, name: &str) -> Result<()> {
        self.execute(&format!(r#"drop database if exists "{name}" with (force)"#))
            .await?;
        self.execute(&format!(r#"drop role if exists "{name}""#))
            .await
    }

    pub(crate) async fn back_up(&self, name: &str, with_rows: bool) -> Result<PathBuf> {
        let file = self
            .host
            .write(&format!("backups/{}", random_token()), "")?;
        let mut dump = self.client("pg_dump", name);
        dump.args(["--format=custom", "--file"])
            .arg(&file)
            .args((!with_rows).then_some("--schema-only"));
        run(dump).await.map(|()| file)
    }

    /// Lets each database's owner log in from the paired network, and from no other.
    pub(crate) async fn admit(&self, rules: &[(String, String)]) -> Result<()> {
        let mut access =
            format!("{ADMIN_ACCESS}host all \"/^{OPEN_ROLE_PREFIX}\" 127.0.0.1/32 scram-sha-256\n");
        access.extend(
            rules
                .iter()
                .map(|(name, cidr)| format!("host \"{name}\" \"{name}\" {cidr} scram-sha-256\n")),
        );
        // An earlier reload may still be reading the file, so it is replaced whole.
        let draft = self.data.join("pg_hba.draft");
        fs::write(&draft, access)?;
        fs::set_permissions(&draft, Permissions::from_mode(0o644))?;
        fs::rename(draft, self.data.join("pg_hba.conf"))?;
        self.execute("select pg_reload_conf()").await
    }

    pub(crate) async fn databases(&self) -> Result<Vec<String>> {
        Ok(rows(
            &*self.admin()?,
            "select datname from pg_database order by 1",
        )
        .await?
        .concat())
    }

    pub(crate) async fn orders_in(&self, database: &str) -> Result<String> {
        let client = self.local(database).await?;
        Ok(rows(&client, "select count(*) from orders")
            .await?
            .concat()
            .concat())
    }

    async fn execute(&self, statement: &str) -> Result<()> {
        Ok(self.admin()?.batch_execute(statement).await?)
    }

    fn client(&self, program: &str, database: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command
            .env_clear()
            .env("PGHOST", &self.data)
            .env("PGPORT", self.port.to_string());
        command.args(["--username", "postgres", "--dbname", database]);
        self.host.adopt(&mut command);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike SIGKILL, this ends its children too and frees its shared memory.
        lock(&self.running)
            .iter()
            .for_each(|(server, _)| server.end(Signal::QUIT));
    }
}

async fn run(command: Command) -> Result<()> {
    let output = tokio::process::Command::from(command).output().await?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

pub async fn connect(config: &Config) -> Result<Client> {
    let (client, connection) = config.connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The rows that the statements return, as text.
pub async fn rows(client: &Client, statements: &str) -> Result<Vec<Vec<String>>> {
    let messages = client.simple_query(statements).await?;
    let rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(
            (0..row.len())
                .map(|i| row.get(i).unwrap_or_default().into())
                .collect(),
        ),
        _ => None,
    });
    Ok(rows.collect())
}
