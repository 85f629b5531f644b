//! Opens repositories, but only in the directories and on the S3 endpoint that the node's own
//! configuration allows.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{Certificate, ClientOptions, ObjectStore, RetryConfig};
use parking_lot::Mutex;
use sakuin_cluster::backup::{RepositoryKind, RepositorySettings};

use crate::check::has_parent_component;
use crate::{Error, Repository, Result};

const MAX_OPEN: usize = 32;
/// Enough for one part over a slow link.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const RETRIES: usize = 5;

/// The directories and S3 credentials that this node may use, and its open repositories.
pub struct RepositoryAccess {
    paths: Vec<PathBuf>,
    s3: AmazonS3Builder,
    ambient_credentials: bool,
    open: Mutex<HashMap<RepositorySettings, Arc<Repository>>>,
}

/// Written by hand, because the builder's `Debug` would print the keys.
impl fmt::Debug for RepositoryAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RepositoryAccess").field("paths", &self.paths).finish_non_exhaustive()
    }
}

impl RepositoryAccess {
    /// Directories under `paths`, and the S3 service that the `AWS_` variables describe.
    pub fn from_environment(paths: Vec<PathBuf>, ambient_credentials: bool) -> Self {
        Self::new(paths, AmazonS3Builder::from_env(), ambient_credentials)
    }

    pub(crate) fn new(paths: Vec<PathBuf>, s3: AmazonS3Builder, ambient_credentials: bool) -> Self {
        Self { paths, s3, ambient_credentials, open: Mutex::default() }
    }

    /// Makes no request of the storage, but creates a directory that is to be written.
    pub async fn open(self: &Arc<Self>, settings: &RepositorySettings) -> Result<Arc<Repository>> {
        if let Some(known) = self.open.lock().get(settings) {
            return Ok(known.clone());
        }
        let (access, wanted) = (self.clone(), settings.clone());
        let opened = tokio::task::spawn_blocking(move || access.connect(&wanted)).await??;
        let mut open = self.open.lock();
        if open.len() >= MAX_OPEN {
            open.retain(|_, repository| Arc::strong_count(repository) > 1);
        }
        Ok(open.entry(settings.clone()).or_insert(Arc::new(opened)).clone())
    }

    fn connect(&self, settings: &RepositorySettings) -> Result<Repository> {
        let RepositorySettings { kind, location, bucket, base_path, read_only, .. } = settings;
        match (kind, location, bucket, base_path) {
            (RepositoryKind::Fs, Some(location), None, None) => {
                let directory = self.directory(location, *read_only)?;
                let store = LocalFileSystem::new_with_prefix(&directory)?;
                let store = store.with_fsync(true).with_automatic_cleanup(true);
                Repository::new(Arc::new(store), Some(directory), settings)
            }
            (RepositoryKind::S3, None, Some(bucket), base_path) => {
                let store = self.bucket(bucket, base_path.as_deref().unwrap_or_default())?;
                Repository::new(store, None, settings)
            }
            (RepositoryKind::Fs, ..) => Err(invalid_settings(
                "type [fs] needs a [location], and takes no bucket or base path",
            )),
            (RepositoryKind::S3, ..) => {
                Err(invalid_settings("type [s3] needs a [bucket], and takes no location"))
            }
        }
    }

    fn directory(&self, location: &str, read_only: bool) -> Result<PathBuf> {
        let forbidden = || {
            invalid_settings(format!(
                "location [{location}] doesn't match any of the paths that the cluster allows; \
                 see spec.backups.claimName, or --repository-path"
            ))
        };
        let failed = |error| invalid_settings(format!("cannot use location [{location}]: {error}"));
        let first = self.paths.first().ok_or_else(forbidden)?;
        // An allowed path is never created: it may be a volume that is not mounted.
        let roots: Vec<_> = self.paths.iter().filter_map(|it| it.canonicalize().ok()).collect();
        let wanted = std::path::absolute(first.join(location)).map_err(failed)?;
        let existing = wanted.ancestors().find(|it| it.symlink_metadata().is_ok());
        let real = existing.and_then(|existing| existing.canonicalize().ok());
        if has_parent_component(location)
            || !real.is_some_and(|real| roots.iter().any(|root| real.starts_with(root)))
        {
            return Err(forbidden());
        }
        if !read_only {
            fs::create_dir_all(&wanted).map_err(failed)?;
            let made = wanted.ancestors().take_while(|it| Some(*it) != existing);
            for parent in made.filter_map(Path::parent) {
                fs::File::open(parent).and_then(|it| it.sync_all()).map_err(failed)?;
            }
        }
        wanted.canonicalize().map_err(failed)
    }

    fn bucket(&self, bucket: &str, base_path: &str) -> Result<Arc<dyn ObjectStore>> {
        check_bucket(bucket)?;
        let prefix = self::base_path(base_path)?;
        let value = |key| self.s3.get_config_value(&key).filter(|value| !value.is_empty());
        // Without keys, object_store would turn to the machine's metadata service.
        if value(Key::AccessKeyId).and(value(Key::SecretAccessKey)).is_none()
            && !self.ambient_credentials
        {
            return Err(invalid_settings(
                "the cluster has no S3 credentials; see spec.backups.s3, or set \
                 AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            ));
        }
        // They go into a header, and one that cannot be built is a panic.
        let in_headers = [Key::AccessKeyId, Key::Token, Key::Region].into_iter().filter_map(value);
        if in_headers.collect::<String>().chars().any(|c| !c.is_ascii_graphic()) {
            return Err(invalid_settings(
                "the cluster's S3 key, token or region has a space or line break in it",
            ));
        }
        let endpoint = value(Key::S3Endpoint).or(value(Key::Endpoint));
        endpoint.as_deref().map_or(Ok(()), check_endpoint)?;
        // reqwest panics without a default provider. This keeps one that the program has installed.
        #[expect(deprecated, reason = "ring is the one provider that is built in")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut options = ClientOptions::new()
            .with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://")))
            .with_timeout(REQUEST_TIMEOUT);
        // The container image has no root certificates. `SSL_CERT_FILE` adds to these.
        for root in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
            options = options.with_root_certificate(Certificate::from_der(root)?);
        }
        let retry = RetryConfig { max_retries: RETRIES, ..RetryConfig::default() };
        let s3 =
            self.s3.clone().with_bucket_name(bucket).with_client_options(options).with_retry(retry);
        Ok(Arc::new(PrefixStore::new(s3.build()?, prefix)))
    }
}

/// The name becomes part of a URL, so it must not be able to change the host or the path.
pub(crate) fn check_bucket(bucket: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    if !(3..=255).contains(&bucket.len())
        || !bucket.starts_with(is_plain)
        || !bucket.chars().all(|c| is_plain(c) || "-._".contains(c))
    {
        return Err(invalid_settings(format!("[{bucket}] is not the name of a bucket")));
    }
    Ok(())
}

pub(crate) fn base_path(text: &str) -> Result<object_store::path::Path> {
    object_store::path::Path::parse(text)
        .map_err(|error| invalid_settings(format!("invalid base path: {error}")))
}

pub fn check_endpoint(url: &str) -> Result<()> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:/[]".contains(c);
    if rest.is_some_and(|rest| !rest.is_empty() && rest.chars().all(is_plain)) {
        return Ok(());
    }
    Err(invalid_settings("the cluster's S3 endpoint must be an http or https URL without a user"))
}

fn invalid_settings(reason: impl Into<String>) -> Error {
    Error::Settings(reason.into())
}
