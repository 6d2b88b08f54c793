//! What a Claude was set up to ask on purpose, which no rule may answer. All of it errs towards finding a cause.

mod asks;
mod hooks;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;
use serde_json::Value;

use crate::Call;
use crate::project::main_checkout;

/// Folders in which an administrator keeps `managed-settings.json` and `managed-settings.d`.
const MANAGED: &[&str] = &["/etc/claude-code", "/Library/Application Support/ClaudeCode"];
/// Settings pushed to a Mac. They are not JSON, so if there are any they count as asking.
const MANAGED_PROFILE: &str = "/Library/Managed Preferences/com.anthropic.claudecode.plist";

/// The settings in force for one call of one Claude: managed, user, project, local and those of its command line.
pub struct ClaudeSetup<'a> {
    call: &'a Call<'a>,
    config_dir: &'a Path,
    argv: &'a [String],
    /// The folders whose `.claude` may count.
    folders: Vec<PathBuf>,
    sources: Vec<Source>,
}

struct Source {
    name: String,
    folder: Option<PathBuf>,
    settings: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    permissions: asks::Permissions,
    hooks: Value,
    enabled_plugins: BTreeMap<String, Value>,
}

impl<'a> ClaudeSetup<'a> {
    /// Reads them, or says which source could not be read.
    pub fn read(call: &'a Call, config_dir: &'a Path, argv: &'a [String]) -> Result<Self, String> {
        let checkout = call.project.and_then(main_checkout);
        let mut folders: Vec<_> =
            call.cwd.ancestors().chain(call.project).map(Path::to_owned).chain(checkout).collect();
        folders.sort();
        folders.dedup();

        let mut files = vec![
            config_dir.join("settings.json"),
            config_dir.join("remote-settings.json"),
            MANAGED_PROFILE.into(),
        ];
        for folder in MANAGED.iter().map(Path::new) {
            files.push(folder.join("managed-settings.json"));
            let drop_ins = fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
            files.extend(
                drop_ins
                    .map(|entry| entry.path())
                    .filter(|path| path.extension().is_some_and(|end| end == "json")),
            );
        }
        for folder in &folders {
            files.extend(
                ["settings.json", "settings.local.json"].map(|name| folder.join(".claude").join(name)),
            );
        }

        let mut sources = Vec::new();
        for value in values(argv, &["--settings", "--managed-settings"], false) {
            if value.trim_start().starts_with('{') {
                sources.push(Source::parse(value, "--settings".into(), None)?);
                continue;
            }
            // A relative name is from where Claude started, which is one of these.
            let found: Vec<PathBuf> =
                folders.iter().map(|folder| folder.join(value)).filter(|path| path.exists()).collect();
            if found.is_empty() {
                return Err(format!("{value}, given to --settings, cannot be found"));
            }
            files.extend(found);
        }
        files.sort();
        files.dedup();
        for file in files {
            match read_file(&file) {
                Ok(text) => sources.push(Source::parse(&text, file.display().to_string(), file.parent())?),
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
                Err(error) => return Err(format!("{} cannot be read: {error}", file.display())),
            }
        }
        Ok(Self { call, config_dir, argv, folders, sources })
    }
}

impl Source {
    fn parse(json: &str, name: String, folder: Option<&Path>) -> Result<Self, String> {
        let json =
            Some(json.trim_start_matches('\u{feff}').trim()).filter(|json| !json.is_empty()).unwrap_or("{}");
        let settings =
            serde_json::from_str(json).map_err(|error| format!("{name} cannot be parsed: {error}"))?;
        Ok(Self { name, folder: folder.map(Path::to_owned), settings })
    }
}

fn read_file(path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for ever.
    if fs::metadata(path)?.is_file() {
        fs::read_to_string(path)
    } else {
        Err(io::ErrorKind::InvalidInput.into())
    }
}

/// The values of a flag, as `--flag=value` or in the next word; with `many`, in every word up to the next flag.
fn values<'a>(argv: &'a [String], flags: &[&str], many: bool) -> Vec<&'a str> {
    let mut values = Vec::new();
    for (at, word) in argv.iter().enumerate() {
        match word.split_once('=') {
            Some((flag, value)) if flags.contains(&flag) => values.push(value),
            _ if flags.contains(&word.as_str()) => {
                let following = argv[at + 1..].iter().take_while(|word| !word.starts_with("--"));
                values.extend(following.take(if many { usize::MAX } else { 1 }).map(String::as_str));
            }
            _ => {}
        }
    }
    values
}
