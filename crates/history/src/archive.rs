//! Copies of transcripts, each under its own full path, which outlast Claude's clean-up.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::db::private_file;

pub fn folder(store: &Path) -> PathBuf {
    store.join("archive")
}

pub fn copy_of(store: &Path, path: &Path) -> PathBuf {
    folder(store).join(path.strip_prefix("/").unwrap_or(path))
}

/// Brings the copy up to date. With `anew`, what it holds is void.
pub fn mirror(store: &Path, path: &Path, anew: bool) -> io::Result<()> {
    let (mut original, target) = (File::open(path)?, copy_of(store, path));
    let mut copy = private_file(&target)?;
    let mut length = copy.metadata()?.len();
    let end_of = |file: &File| {
        let mut end = vec![0; length.min(512) as usize];
        file.read_exact_at(&mut end, length - length.min(512)).ok().map(|()| end)
    };
    if anew || end_of(&original) != end_of(&File::open(&target)?) {
        copy.set_len(0)?;
        length = 0;
    }
    original.seek(SeekFrom::Start(length))?;
    io::copy(&mut original, &mut copy).map(drop)
}

/// Removes a copy, and the folders that this leaves empty, since their names tell of projects.
pub fn remove(store: &Path, path: &Path) -> io::Result<()> {
    let copy = copy_of(store, path);
    if copy.exists() {
        fs::remove_file(&copy)?;
        let _ = copy.ancestors().skip(1).take_while(|folder| *folder != store).try_for_each(fs::remove_dir);
    }
    Ok(())
}
