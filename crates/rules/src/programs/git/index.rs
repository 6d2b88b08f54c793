//! The names in git's index, which are read in a fraction of the time that git takes to start.
//! See gitformat-index(5). Only the usual form is read: version 2 or 3, with SHA-1, in one file.

use std::ffi::CStr;
use std::fs;
use std::path::Path;

use crate::project::git_folder;

const HASH: usize = 20;
/// An entry's times, sizes and hash, which its flags follow.
const STAT: usize = 40 + HASH;
const EXTENDED: u16 = 0x4000;
const NAME_LENGTH: u16 = 0x0fff;

/// Whether the repository at `root` tracks a file that `matters`; `None` if only git can tell.
pub(super) fn tracks(root: &Path, matters: impl Fn(&Path) -> bool) -> Option<bool> {
    let index = fs::read(Some(git_folder(root)?.join("index")).filter(|file| file.is_file())?).ok()?;
    let [b'D', b'I', b'R', b'C', 0, 0, 0, 2 | 3, rest @ ..] = index.as_slice() else { return None };
    let (count, mut rest) = rest.split_first_chunk()?;
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT..)?.first_chunk()?);
        let start = STAT + if flags & EXTENDED == 0 { 2 } else { 4 };
        let name = CStr::from_bytes_until_nul(rest.get(start..)?).ok()?.to_str().ok()?;
        if name.is_empty() || name.len() != usize::from(flags & NAME_LENGTH) {
            return None;
        }
        if matters(&root.join(name)) {
            return Some(true);
        }
        rest = rest.get((start + name.len() + 1).next_multiple_of(8)..)?;
    }
    // An extension whose name starts in lower case changes what the entries mean.
    while rest.len() != HASH {
        let [b'A'..=b'Z', _, _, _, after @ ..] = rest else { return None };
        let (size, after) = after.split_first_chunk()?;
        rest = after.get(u32::from_be_bytes(*size) as usize..)?;
    }
    Some(false)
}
