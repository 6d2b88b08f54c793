//! The `edit-project` preset's programs. It removes files one by one, never a tree or a glob, and makes no links.

use super::search::Tree;
use super::{Preset, Understood, Usage, certain, flags};
use crate::glob::listed;
use crate::shell::{Command, Touch};
use crate::site::base_name;

const FLAGS: &[(&str, &str)] = &[
    ("mkdir", "-p -v --parents --verbose"),
    ("rmdir", "-v"),
    ("touch", "-a -c -m"),
    ("tee", "-a --append"),
    ("cp", "-a -f -i -n -p -r -R -u -v --recursive"),
    ("mv", "-f -i -n -v"),
    ("rm", "-f -v"),
    ("chmod", "-v"),
];
const MODES: &str = "+x u+x a+x 644 755 0644 0755";

pub(super) fn usage(name: &str, command: &Command) -> Understood {
    let table = FLAGS.iter().find(|(program, _)| *program == name).map_or("", |(_, table)| table);
    let parsed = flags::parse(&[table], &command.args[1..])?;
    // Writing to /dev/null is harmless, but not replacing it.
    if listed("rm rmdir mv chmod", name) && parsed.operands.iter().any(|file| file.text.starts_with("/dev/"))
    {
        return Err("it changes a device".into());
    }
    let mut usage = Usage::new(Preset::EditProject);
    match (name, parsed.operands.as_slice()) {
        ("cp" | "mv", [sources @ .., destination]) => {
            let destination = certain(destination)?;
            usage.add(Touch::Write, &destination);
            for source in sources {
                let link = source
                    .path(command.cwd.as_deref())
                    .is_some_and(|path| path.components().as_path().is_symlink());
                if link || listed(". ..", base_name(&source.text)) {
                    return Err(format!("`{}` is a link or has no name of its own", source.shown()));
                }
                usage.add_tree(Touch::Read, source, Some(Tree::Carried));
                if name == "mv" {
                    usage.add_tree(Touch::Write, source, Some(Tree::Carried));
                }
                // The destination may be a folder by the time it runs; what lies there already may be a link.
                let inside = source.part(&format!("{}/{}", destination.text, base_name(&source.text)));
                let folder = source.path(command.cwd.as_deref()).is_none_or(|path| !path.is_file());
                if folder
                    && (destination.text.contains(".config") || base_name(&source.text).starts_with('.'))
                {
                    return Err("a folder of that name could hold settings".into());
                }
                // BSD's cp copies what is in `folder/`, and GNU's the folder itself.
                let exists = destination.path(command.cwd.as_deref()).is_none_or(|path| path.exists());
                if name == "cp" && source.text.ends_with('/') && exists {
                    return Err(format!("where the files of `{}` go depends on the system", source.shown()));
                }
                usage.add_tree(Touch::Write, &inside, Some(Tree::Carried));
            }
        }
        ("chmod", [mode, files @ ..]) if mode.exact().is_some_and(|mode| listed(MODES, mode)) => {
            files.iter().for_each(|file| usage.add(Touch::Write, file));
        }
        ("chmod" | "cp" | "mv", _) => return Err("its mode or its files are not known to be safe".into()),
        ("rm", files) => {
            for file in files {
                usage
                    .add(Touch::Write, &certain(file).map_err(|_| "it removes files that it does not name")?);
            }
        }
        (_, files) => files.iter().for_each(|file| usage.add(Touch::Write, file)),
    }
    // With no file, `tee` only copies its input.
    if name == "tee" && parsed.operands.iter().all(|file| file.is("/dev/null") || file.is("/dev/stderr")) {
        usage.preset = Preset::ReadOnly;
    }
    Ok(usage)
}
