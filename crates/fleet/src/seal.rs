//! The form of every object: a Zstandard frame with a checksum, perhaps inside an age file.

use crate::error::{Error, Result};
use crate::store::Store;
use pack::{Identities, Recipients};
use recording::folder::{Error as FileError, Problem};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::path::Path;
use zstd::zstd_safe::CParameter;

const VERSION: u32 = 1;
const LEVEL: i32 = 1;
const AGE: &[u8] = b"age-encryption.org/";
/// What compression and encryption may add to an object, beside a hundredth of it.
const OVERHEAD: usize = 1 << 20;

/// A kind of object that is JSON.
pub trait Document: Serialize + DeserializeOwned {
    /// The most bytes that it may have.
    const LIMIT: usize = 16 << 20;
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    body: T,
}

pub fn seal(bytes: &[u8], to: Option<&Recipients>, path: &Path) -> Result<Vec<u8>> {
    let seal = || {
        let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        let packed = compressor.compress(bytes)?;
        match to.filter(|it| !it.is_empty()) {
            Some(recipients) => recipients.encrypt_bytes(&packed),
            None => Ok(packed),
        }
    };
    Ok(seal().map_err(FileError::writing(path))?)
}

impl Store {
    /// What the object at `key` holds, which may be up to `limit` bytes.
    pub fn unseal(&self, key: &str, limit: usize, keys: &Identities) -> Result<Option<Vec<u8>>> {
        let path = self.path(key);
        let Some(mut packed) = self.get(key, limit + limit / 100 + OVERHEAD)? else {
            return Ok(None);
        };
        if packed.starts_with(AGE) {
            packed = keys.decrypt_bytes(&packed, &path).map_err(Error::Key)?;
        }
        let mut bytes = Vec::new();
        let read = zstd::Decoder::with_buffer(&packed[..])
            .and_then(|decoder| decoder.take(limit as u64 + 1).read_to_end(&mut bytes));
        match read {
            Ok(length) if length <= limit => Ok(Some(bytes)),
            Ok(_) => Err(Problem::Limit(format!("it holds over {limit} bytes")).at(&path).into()),
            Err(_) => Err(Problem::Damaged("it can't be decompressed".into()).at(&path).into()),
        }
    }

    pub fn write<T: Document>(&self, key: &str, body: &T, to: Option<&Recipients>) -> Result<()> {
        let path = self.path(key);
        let json = serde_json::to_vec(&Versioned { version: VERSION, body });
        let json = json.map_err(|error| FileError::writing(&path)(error.into()))?;
        if json.len() > T::LIMIT {
            return Err(Problem::Limit(format!("it would hold over {} bytes", T::LIMIT))
                .at(&path)
                .into());
        }
        self.put(key, seal(&json, to, &path)?)
    }

    /// One that is never encrypted.
    pub fn read<T: Document>(&self, key: &str) -> Result<Option<T>> {
        self.read_with(key, &Identities::default())
    }

    pub fn read_with<T: Document>(&self, key: &str, keys: &Identities) -> Result<Option<T>> {
        let Some(json) = self.unseal(key, T::LIMIT, keys)? else { return Ok(None) };
        let damage = |error: serde_json::Error| Problem::Damaged(error.to_string());
        let parse = || {
            let head = serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&json);
            match head.map_err(damage)?.version {
                ..=VERSION => {
                    Ok(serde_json::from_slice::<Versioned<T>>(&json).map_err(damage)?.body)
                }
                later => Err(Problem::Newer(later)),
            }
        };
        parse().map(Some).map_err(|problem| problem.at(&self.path(key)).into())
    }
}

/// One bad object among many must not hide the others, but a store that fails does.
pub fn unless_damaged<T>(read: Result<Option<T>>) -> Result<Option<T>> {
    if matches!(read, Err(Error::Recording(_))) { Ok(None) } else { read }
}
