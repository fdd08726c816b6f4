//! The records of finished runs, in object storage.

mod record;

use std::{io::Read, sync::Arc, time::Duration};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, path::Path};
use url::Url;

pub use self::record::RunRecord;
use crate::api::text::{clip, error_chain};

const PATIENCE: Duration = Duration::from_secs(60);
/// Unpacked. A run of 10,000 claims takes about 30 MiB.
const MAX_RECORD_BYTES: u64 = 1 << 30;
const RECORD: &str = ".json.gz";

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error(
        "--archive must be an s3://, gs://, az:// or file:// URL with no password or query, such as s3://bucket/revroll"
    )]
    Url,
    #[error("the archive cannot be used: {0}")]
    Store(String),
    #[error("the archive's {0} is no record that this version of revroll can read")]
    Unreadable(String),
}

fn unusable(error: impl std::error::Error) -> ArchiveError {
    ArchiveError::Store(clip(&error_chain(&error), 500))
}

/// Makes the page that is kept beside a record, for readers who have no revroll.
pub type PageMaker = fn(&RunRecord) -> serde_json::Result<String>;

pub struct Archive {
    url: Url,
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    page: PageMaker,
}

impl Archive {
    /// Credentials come from the variables that each cloud's own tools read.
    pub fn open(text: &str, page: PageMaker) -> Result<Self, ArchiveError> {
        let is_plain = |url: &Url| {
            ["s3", "gs", "az", "file"].contains(&url.scheme())
                && url.password().is_none()
                && url.query().is_none()
        };
        let url = Url::parse(text)
            .ok()
            .filter(is_plain)
            .ok_or(ArchiveError::Url)?;
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let own = variables.filter(|(name, _)| {
            ["AWS_", "GOOGLE_", "AZURE_"]
                .iter()
                .any(|cloud| name.starts_with(cloud))
        });
        let (store, prefix) = object_store::parse_url_opts(&url, own).map_err(unusable)?;
        Ok(Self {
            url,
            store: store.into(),
            prefix,
            page,
        })
    }

    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    fn folder(&self, run: &str) -> Path {
        self.prefix.clone().join(run)
    }

    /// What is left of a run never replaces a record that holds more.
    pub async fn put(&self, record: RunRecord) -> Result<(), ArchiveError> {
        let (folder, uid) = (self.folder(record.run.name()), record.run.run_ref().uid);
        let [data, page] =
            [RECORD, ".html"].map(|ending| folder.clone().join(format!("{uid}{ending}")));
        if !record.is_whole() {
            match in_time(self.store.head(&data)).await? {
                Ok(_) => return Ok(()),
                Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(unusable(error)),
            }
        }
        let make_page = self.page;
        let encode = move || -> std::io::Result<(Vec<u8>, String)> {
            let mut packed =
                std::io::BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
            serde_json::to_writer(&mut packed, &record)?;
            Ok((packed.into_inner()?.finish()?, make_page(&record)?))
        };
        let (packed, html) = tokio::task::spawn_blocking(encode)
            .await
            .map_err(unusable)?
            .map_err(unusable)?;
        in_time(self.store.put(&page, html.into()))
            .await?
            .map_err(unusable)?;
        in_time(self.store.put(&data, packed.into()))
            .await?
            .map_err(unusable)
            .map(drop)
    }

    /// Without a UID, the last run of that name to be stored.
    pub async fn get(
        &self,
        name: &str,
        uid: Option<&str>,
    ) -> Result<Option<RunRecord>, ArchiveError> {
        let stored: Vec<ObjectMeta> =
            in_time(self.store.list(Some(&self.folder(name))).try_collect())
                .await?
                .map_err(unusable)?;
        let ending = format!("{}{RECORD}", uid.unwrap_or_default());
        let Some(found) = stored
            .into_iter()
            .filter(|one| one.location.as_ref().ends_with(&ending))
            .max_by_key(|one| one.last_modified)
        else {
            return Ok(None);
        };
        let unreadable = || ArchiveError::Unreadable(found.location.to_string());
        if found.size > MAX_RECORD_BYTES {
            return Err(unreadable());
        }
        let packed = in_time(async { self.store.get(&found.location).await?.bytes().await })
            .await?
            .map_err(unusable)?;
        let text = std::io::BufReader::new(GzDecoder::new(&packed[..]).take(MAX_RECORD_BYTES));
        serde_json::from_reader(text)
            .ok()
            .filter(RunRecord::is_of_known_format)
            .map(Some)
            .ok_or_else(unreadable)
    }

    /// The names of the runs that it holds.
    pub async fn runs(&self) -> Result<Vec<String>, ArchiveError> {
        let listed = in_time(self.store.list_with_delimiter(Some(&self.prefix)))
            .await?
            .map_err(unusable)?;
        Ok(listed
            .common_prefixes
            .iter()
            .filter_map(|folder| folder.filename().map(str::to_owned))
            .collect())
    }
}

async fn in_time<T>(work: impl Future<Output = T>) -> Result<T, ArchiveError> {
    tokio::time::timeout(PATIENCE, work)
        .await
        .map_err(|_| ArchiveError::Store(format!("no answer within {PATIENCE:?}")))
}
