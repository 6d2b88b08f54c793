//! The plugin, hooks and layouts that the binary carries, and their place in the data folder.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::client::Client;
use crate::paths::Paths;
use crate::{Error, Result, files};

/// Empty in a debug build on a toolchain without the wasm target.
pub const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/maalem.wasm"));
const HOOKS: &str = include_str!("../../hooks/hooks/hooks.json");
const HOOKS_MANIFEST: &str = include_str!("../../hooks/.claude-plugin/plugin.json");

pub const LAYOUTS: [(&str, &str); 4] = [
    ("default", include_str!("../../layouts/default.kdl")),
    ("grid", include_str!("../../layouts/grid.kdl")),
    ("sidebar", include_str!("../../layouts/sidebar.kdl")),
    ("grant", include_str!("../../layouts/grant.kdl")),
];
/// How the layouts name the plugin, so that they work as they are when a user copies one.
const USUAL_PLUGIN_URL: &str = "\"file:~/.local/share/maalem/maalem.wasm\"";

pub const HEADLESS_HOOKS: &str = "hooks-headless";

impl Paths {
    /// Zellij keys its grant by this path, so it is the same in every version.
    pub fn plugin(&self) -> PathBuf {
        self.data.join("maalem.wasm")
    }

    pub fn plugin_url(&self) -> String {
        format!("file:{}", self.plugin().display())
    }

    /// The plugin and the hooks call the binary through this link, so they outlast a move or an upgrade.
    pub fn link(&self) -> PathBuf {
        self.data.join("maalem")
    }

    pub fn hooks(&self) -> PathBuf {
        self.data.join("hooks")
    }

    /// These also forward the reply as it streams, at the cost of a process for every line.
    pub fn headless_hooks(&self) -> PathBuf {
        self.data.join(HEADLESS_HOOKS)
    }

    pub fn layout(&self, name: &str) -> PathBuf {
        self.data.join(format!("layouts/{name}.kdl"))
    }
}

fn failed(paths: &Paths) -> impl Fn(io::Error) -> Error {
    |error| Error::new(format!("cannot write to {}: {error}", paths.data.display()))
}

pub fn link(path: &Path, target: &Path) -> io::Result<()> {
    if path.read_link().is_ok_and(|old| old == target) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), files::create_private_dir)?;
    let fresh = path.with_extension(std::process::id().to_string());
    std::os::unix::fs::symlink(target, &fresh)?;
    std::fs::rename(fresh, path)
}

pub fn install_hooks(Client { paths, binary }: &Client) -> Result<()> {
    let command = Value::from(paths.link().to_string_lossy()).to_string();
    let hooks = HOOKS.replace("\"maalem\"", &command);
    let mut headless: Value = serde_json::from_str(&hooks).map_err(Error::new)?;
    headless["hooks"]["MessageDisplay"] = json!(headless["hooks"]["Stop"]);
    link(&paths.link(), binary).map_err(failed(paths))?;
    for (dir, hooks) in [(paths.hooks(), hooks), (paths.headless_hooks(), headless.to_string())] {
        files::write(&dir.join(".claude-plugin/plugin.json"), HOOKS_MANIFEST).map_err(failed(paths))?;
        files::write(&dir.join("hooks/hooks.json"), hooks).map_err(failed(paths))?;
    }
    Ok(())
}

pub fn install(client: &Client) -> Result<()> {
    if PLUGIN.is_empty() {
        return Err(Error::new(
            "this build has no plugin: run `rustup target add wasm32-wasip1` and build again",
        ));
    }
    install_hooks(client)?;
    let paths = &client.paths;
    files::write(&paths.plugin(), PLUGIN).map_err(failed(paths))?;
    // A KDL string is written like a JSON one.
    let url = Value::from(paths.plugin_url()).to_string();
    LAYOUTS
        .iter()
        .try_for_each(|(name, text)| files::write(&paths.layout(name), text.replace(USUAL_PLUGIN_URL, &url)))
        .map_err(failed(paths))
}
