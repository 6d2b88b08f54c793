//! Claude's own ask and deny rules.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{ClaudeSetup, Source, values};
use crate::judge::examine;
use crate::{Call, Env, Policy, Verdict, glob};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Permissions {
    ask: Vec<String>,
    deny: Vec<String>,
}

impl ClaudeSetup<'_> {
    /// The ask or deny rule that could cover the call.
    pub fn ask_rule(&self) -> Option<String> {
        let call = self.call;
        let mut homes: Vec<PathBuf> = std::env::home_dir().into_iter().collect();
        homes.extend(
            self.config_dir
                .parent()
                .filter(|folder| !homes.iter().any(|home| home == folder))
                .map(Path::to_owned),
        );
        let rules = self.patterns();
        homes.into_iter().filter(|_| !rules.is_empty()).find_map(|home| {
            let mut policy = Policy::empty(&Env { home, protected: Vec::new() });
            for (text, source) in &rules {
                let label = format!("{text} in {source}");
                let tool = text.split('(').next().unwrap_or_default().trim();
                // A pattern that Claude may read and maalem cannot is taken to cover its whole tool.
                if policy.add(text, Verdict::Ask, label.clone()).is_err() {
                    _ = policy.add(tool, Verdict::Ask, label);
                }
            }
            // Claude anchors a relative pattern where it started or where it is now.
            let places = call
                .cwd
                .ancestors()
                .take_while(|folder| call.project.is_some_and(|project| folder.starts_with(project)));
            let mut places = places
                .chain(call.project.filter(|project| !call.cwd.starts_with(project)))
                .map(Some)
                .chain(call.project.is_none().then_some(None));
            places.find_map(|project| examine(&[&policy], &Call { project, ..*call }).1)
        })
    }

    /// Every ask and deny pattern with its source.
    fn patterns(&self) -> Vec<(String, &str)> {
        let mut rules = Vec::new();
        for value in values(self.argv, &["--disallowedTools", "--disallowed-tools"], true) {
            let mut open = 0;
            let between = |c| {
                open += i32::from(c == '(') - i32::from(c == ')');
                open == 0 && (c == ',' || c == ' ')
            };
            rules.extend(value.split(between).map(|text| (text.to_owned(), "--disallowedTools")));
        }
        for Source { name, folder, settings } in &self.sources {
            for text in settings.permissions.ask.iter().chain(&settings.permissions.deny) {
                // One slash anchors a path at the settings file's folder, or the one that holds its `.claude`.
                if let Some((tool, path)) =
                    text.split_once("(/").filter(|(tool, path)| *tool != "Bash" && !path.starts_with('/'))
                {
                    let above =
                        folder.as_deref().filter(|folder| folder.ends_with(".claude")).and_then(Path::parent);
                    rules.extend(folder.as_deref().into_iter().chain(above).map(|base| {
                        (format!("{tool}(/{}/{path}", glob::escape(&base.to_string_lossy())), &**name)
                    }));
                }
                rules.push((text.clone(), name));
            }
        }
        rules
    }
}
