//! Private files and folders, and the hashes that name things.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use sha2::{Digest, Sha256};

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a private file for appending, making it and its folder if need be.
pub fn append(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Replaces a file in one step, unless it already has this content. A new file is private.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    // Writing through a link keeps it a link.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    if fs::read(&path).is_ok_and(|old| old == content.as_ref()) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_private_dir)?;
    let mut file = AtomicWriteFile::options().mode(0o600).open(&path)?;
    file.write_all(content.as_ref())?;
    file.commit()
}

/// Takes a lock that lasts as long as the returned file, or returns `None` if another process has it.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = append(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

/// Changes whenever a file does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self { inode: file.ino(), size: file.size(), modified: (file.mtime(), file.mtime_nsec()) })
    }

    /// Whether the file changed within this many milliseconds. One that seems far in the future did not: the clock has
    /// been set back.
    pub fn is_newer_than(&self, age: i64) -> bool {
        (crate::clock::wall() - self.modified()).abs() < age
    }

    /// In milliseconds since the epoch.
    pub fn modified(&self) -> i64 {
        self.modified.0 * 1000 + self.modified.1 / 1_000_000
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// An id that is short enough to type, and the same for the same `seed`.
pub fn short_id(seed: impl AsRef<[u8]>) -> String {
    // No vowels, so no words, and nothing that looks like something else.
    const LETTERS: &[u8] = b"23456789bcdfghjkmnpqrstvwxz";
    Sha256::digest(seed)[..7].iter().map(|byte| LETTERS[*byte as usize % LETTERS.len()] as char).collect()
}
