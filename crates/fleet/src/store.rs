//! Whole objects by their keys, in a folder or a bucket. Each call waits for its answer.

use crate::error::{Error, Result};
use crate::s3;
use futures_util::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use recording::folder::Problem;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fmt, thread};
use tokio::runtime::{Builder, Runtime};

/// How many requests are made at once.
const WIDTH: usize = 4;

/// Where a fleet's store is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// In this folder.
    Folder(PathBuf),
    /// In this bucket, under this prefix.
    Bucket(String, String),
}

impl Location {
    /// Reads a folder's path or `file://` URL, or `s3://bucket/prefix`.
    pub fn parse(url: &str) -> Result<Self> {
        let refusal = |reason| Error::Url(url.into(), reason);
        let folder = |path: &str| {
            let path = path::absolute(path).map_err(|_| refusal("it names no folder"))?;
            Ok(Self::Folder(path.components().collect()))
        };
        match url.split_once("://") {
            None => folder(url),
            Some(("file", path)) => folder(path),
            Some(("s3", rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let is_name = |it: u8| it.is_ascii_alphanumeric() || b"-._".contains(&it);
                if bucket.is_empty() || !bucket.bytes().all(is_name) {
                    return Err(refusal("it names no bucket"));
                }
                let prefix = Key::parse(prefix).map_err(|_| refusal("its prefix is malformed"))?;
                Ok(Self::Bucket(bucket.into(), prefix.into()))
            }
            Some(_) => Err(refusal("only s3:// and folders are known")),
        }
    }

    /// Checks what can be checked with no request and no thread.
    pub fn check(&self) -> Result<()> {
        let Self::Bucket(bucket, _) = self else { return Ok(()) };
        s3::builder(bucket, &self.to_string()).map(drop)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Bucket(bucket, prefix) if prefix.is_empty() => write!(f, "s3://{bucket}"),
            Self::Bucket(bucket, prefix) => write!(f, "s3://{bucket}/{prefix}"),
        }
    }
}

/// An object in a listing.
#[derive(Clone, Debug)]
pub struct Listed {
    /// Its key, after the folder that was listed.
    pub name: String,
    /// When it was written, by the store's clock, in seconds.
    pub time: u64,
    pub length: u64,
}

#[derive(Debug)]
pub struct Store {
    pub location: Location,
    objects: Box<dyn ObjectStore>,
    /// A folder needs none, and so starts no threads.
    runtime: Option<Runtime>,
}

impl Store {
    /// Opens it, and makes it if it is a folder that doesn't exist.
    pub fn create(location: &Location) -> Result<Self> {
        if let Location::Folder(path) = location {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
            made.map_err(|error| Error::Store(format!("can't make {location}: {error}")))?;
        }
        Self::open(location)
    }

    pub fn open(location: &Location) -> Result<Self> {
        let failure = |error: &dyn std::error::Error| {
            Error::Store(format!("can't open {location}: {}", cause(error)))
        };
        let (objects, runtime): (Box<dyn ObjectStore>, _) = match location {
            Location::Folder(path) => {
                path.read_dir().map_err(|it| failure(&it))?;
                let folder = LocalFileSystem::new_with_prefix(path).map_err(|it| failure(&it))?;
                (Box::new(folder.with_fsync(true)), None)
            }
            Location::Bucket(bucket, prefix) => {
                let bucket = s3::builder(bucket, &location.to_string())?.build();
                let objects = PrefixStore::new(bucket.map_err(|it| failure(&it))?, prefix.as_str());
                // A thread that lingered could take a signal that its process waits for.
                let mut runtime = Builder::new_current_thread();
                let runtime = runtime.enable_all().thread_keep_alive(Duration::ZERO).build();
                (Box::new(objects), Some(runtime.map_err(|it| failure(&it))?))
            }
        };
        Ok(Self { location: location.clone(), objects, runtime })
    }

    /// What an error calls the object at `key`.
    pub fn path(&self, key: &str) -> PathBuf {
        Path::new(&self.location.to_string()).join(key)
    }

    /// `None` if there is no such object.
    fn run<T>(
        &self,
        (doing, key): (&str, &str),
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>> {
        let result = match &self.runtime {
            Some(runtime) => runtime.block_on(request),
            None => futures_executor::block_on(request),
        };
        match result {
            Err(object_store::Error::NotFound { .. }) if !matches!(doing, "write" | "list") => {
                Ok(None)
            }
            result => result.map(Some).map_err(|error| {
                Error::Store(format!(
                    "can't {doing} {}: {}",
                    self.path(key).display(),
                    cause(&error)
                ))
            }),
        }
    }

    /// The object at `key`, which may have up to `limit` bytes.
    pub fn get(&self, key: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let got = self.run(("read", key), async {
            let found = self.objects.get(&key.into()).await?;
            if found.meta.size > limit as u64 { Ok(None) } else { found.bytes().await.map(Some) }
        })?;
        let too_long = || Problem::Limit(format!("it has over {limit} bytes")).at(&self.path(key));
        Ok(got.map(|bytes| bytes.map(Vec::from).ok_or_else(too_long)).transpose()?)
    }

    pub fn head(&self, key: &str) -> Result<Option<Listed>> {
        let found = self.run(("read", key), self.objects.head(&key.into()))?;
        Ok(found.map(|it| listed(&it, "")))
    }

    pub fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        self.run(("write", key), self.objects.put(&key.into(), bytes.into())).map(drop)
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        self.run(("delete", key), self.objects.delete(&key.into())).map(drop)
    }

    /// All that is in `folder`, at any depth, in the order of the keys.
    pub fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let listing = async { self.objects.list(Some(&folder.into())).try_collect().await };
        let all: Vec<ObjectMeta> = self.run(("list", folder), listing)?.unwrap_or_default();
        let mut all: Vec<_> = all.iter().map(|it| listed(it, folder)).collect();
        all.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(all)
    }
}

fn listed(object: &ObjectMeta, folder: &str) -> Listed {
    let key = object.location.as_ref();
    let name = key.strip_prefix(folder).unwrap_or(key).trim_start_matches('/').into();
    let time = object.last_modified.timestamp().try_into().unwrap_or(0);
    Listed { name, time, length: object.size }
}

/// The innermost of a chain of errors, since each of the others repeats it. Of an answer in XML,
/// only the message is kept.
fn cause(error: &dyn std::error::Error) -> String {
    let innermost = std::iter::successors(Some(error), |it| it.source()).last();
    let words = innermost.unwrap_or(error).to_string();
    let message = words.split_once("<Message>").and_then(|it| it.1.split_once("</Message>"));
    message.map_or(words.trim(), |it| it.0).into()
}

/// Does `work` on each of `items`, several at once, until one fails. The results keep their order.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { return Ok(done) };
            done.push((index, work(item).inspect_err(|_| next.store(items.len(), Relaxed))?));
        }
    };
    let parts: Vec<Result<Vec<_>>> = thread::scope(|scope| {
        let others =
            (1..WIDTH.min(items.len())).map(|_| thread::Builder::new().spawn_scoped(scope, worker));
        let others: Vec<_> = others.flatten().collect();
        let own = worker();
        others
            .into_iter()
            .map(|it| it.join().expect("a panic ends the process"))
            .chain([own])
            .collect()
    });
    let mut all: Vec<_> =
        parts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    all.sort_by_key(|it| it.0);
    Ok(all.into_iter().map(|it| it.1).collect())
}
