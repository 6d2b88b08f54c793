//! Other people's hooks. Any that runs before a tool call can make Claude ask, and most dialogs do not say so.

use std::path::{Path, PathBuf};

use super::{ClaudeSetup, MANAGED, read_file, values};

const EVENT: &str = "PreToolUse";
/// Folders of Markdown files whose front matter can hold hooks.
const DEFINITIONS: [&str; 3] = ["agents", "commands", "skills"];
/// How maalem's own plugin is named in the settings.
const OWN_PLUGIN: &str = "maalem@maalem";

impl ClaudeSetup<'_> {
    /// Where a hook that is not maalem's may have run before the call. `plugin_dirs` are those of Claude's
    /// environment, and plugins below `own_dir` are maalem's.
    pub fn other_hook(&self, plugin_dirs: &[PathBuf], own_dir: &Path) -> Option<String> {
        let in_settings = self.sources.iter().find(|source| {
            let mut groups = source.settings.hooks[EVENT].as_array().into_iter().flatten();
            groups.any(|group| may_match(group["matcher"].as_str().unwrap_or_default(), self.call.tool))
        });
        let inline = || values(self.argv, &["--agents"], false).iter().any(|agents| agents.contains(EVENT));
        (in_settings.map(|source| source.name.clone()))
            .or_else(|| self.other_plugin(plugin_dirs, own_dir).map(|plugin| format!("the plugin {plugin}")))
            .or_else(|| inline().then(|| "--agents".into()))
            .or_else(|| self.definition_with_hook().map(|file| file.display().to_string()))
    }

    /// A plugin can declare hooks in too many ways to rule them out, so each counts as having one.
    fn other_plugin(&self, plugin_dirs: &[PathBuf], own_dir: &Path) -> Option<String> {
        let enabled = self.sources.iter().flat_map(|source| &source.settings.enabled_plugins);
        let enabled =
            enabled.filter(|(name, on)| *name != OWN_PLUGIN && **on != false).map(|(name, _)| name.clone());
        let given = values(self.argv, &["--plugin-dir", "--plugin-url"], false).into_iter().map(Path::new);
        let folders =
            given.chain(plugin_dirs.iter().map(AsRef::as_ref)).filter(|dir| !dir.starts_with(own_dir));
        enabled.chain(folders.map(|dir| dir.display().to_string())).find(|name| !name.is_empty())
    }

    fn definition_with_hook(&self) -> Option<PathBuf> {
        let added = values(self.argv, &["--add-dir"], true);
        let added = added.iter().flat_map(|dir| self.folders.iter().map(move |folder| folder.join(dir)));
        // Claude also finds skills in the folders of the files that it works on.
        let file =
            ["file_path", "notebook_path", "path"].iter().find_map(|field| self.call.input[field].as_str());
        let file = self.call.cwd.join(file.unwrap_or_default());
        let folders = file.ancestors().chain(MANAGED.iter().map(Path::new)).map(Path::to_owned);
        let mut roots: Vec<_> = (folders.chain(added).chain(self.folders.iter().cloned()))
            .map(|folder| folder.join(".claude"))
            .chain([self.config_dir.to_owned()])
            .collect();
        roots.sort();
        roots.dedup();
        (roots.iter().flat_map(|root| DEFINITIONS.map(|name| root.join(name))))
            .flat_map(|folder| {
                ignore::WalkBuilder::new(folder).standard_filters(false).follow_links(true).build()
            })
            .filter_map(|entry| Some(entry.ok()?.into_path()))
            .filter(|file| file.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")))
            .find(|file| read_file(file).is_ok_and(|text| front_matter(&text).contains(EVENT)))
    }
}

/// A matcher is a list of tool names, or else a regular expression, which is taken to match.
fn may_match(matcher: &str, tool: &str) -> bool {
    let is_list = matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_|, ".contains(c));
    !is_list || matcher.trim().is_empty() || matcher.split(['|', ',']).any(|name| name.trim() == tool)
}

fn front_matter(markdown: &str) -> &str {
    let rest = markdown.trim_start_matches('\u{feff}').trim_start().strip_prefix("---").unwrap_or_default();
    rest.split("\n---").next().unwrap_or_default()
}
