//! Programs that list an archive or print a compressed file, and that in their other forms write.

use super::{Preset, Understood, Usage, certain, flags};
use crate::glob::listed;
use crate::shell::{Arg, Command, Touch};

const TAR: &str = "-t -v -z -j -J -f=< --list --verbose --gzip --file=<";
const ZGREP: &str = "STOP -c -E -F -h -H -i -l -n -o -v -w";
const WRITES: &str = "only its forms that list or print are known to be safe";

pub(super) fn tar(args: &[Arg]) -> Understood {
    let mut args = args.to_vec();
    // The first word is a run of flags even without its dash.
    if let Some(first) = args.first_mut().filter(|first| !first.text.starts_with('-')) {
        first.text.insert(0, '-');
        if first.text.trim_end_matches('f').contains('f') || first.text.ends_with("ff") {
            return Err(flags::unknown_flag(&first.text));
        }
    }
    let parsed = flags::parse(&[TAR], &args)?;
    if !parsed.has("-t --list") || !parsed.has("-f --file") || !parsed.operands.is_empty() {
        return Err(WRITES.into());
    }
    if parsed.values("-f --file").any(|file| file.text.contains(':')) {
        return Err("an archive with a colon in its name is fetched from another machine".into());
    }
    Ok(Usage::of(Preset::ReadOnly, &parsed))
}

pub(super) fn unzip(command: &Command) -> Understood {
    match &command.args[1..] {
        [flag, file] if flag.is("-l") && !file.text.contains(['*', '?', '[']) => reads(&[file], command),
        _ => Err(WRITES.into()),
    }
}

pub(super) fn unpacked(name: &str, command: &Command) -> Understood {
    let parsed = flags::parse(&[if name == "zgrep" { ZGREP } else { "STOP -c -d" }], &command.args[1..])?;
    match parsed.operands.as_slice() {
        [pattern, files @ ..] if name == "zgrep" => certain(pattern).and_then(|_| reads(files, command)),
        _ if listed("gzip gunzip", name) && !parsed.has("-c") => Err(WRITES.into()),
        files => reads(files, command),
    }
}

/// Each file must exist, since these programs otherwise try its name with other endings.
fn reads(files: &[&Arg], command: &Command) -> Understood {
    let mut usage = Usage::new(Preset::ReadOnly);
    for file in files {
        // `zgrep` is a script that puts the name into a `sed` command.
        let plain = !file.text.starts_with('-') && !file.text.contains('\n');
        if !(plain && file.path(command.cwd.as_deref()).is_some_and(|path| path.is_file())) {
            return Err(format!("which file `{}` stands for cannot be told", file.shown()));
        }
        usage.add(Touch::Read, file);
    }
    Ok(usage)
}
