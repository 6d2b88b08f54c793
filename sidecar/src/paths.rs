//! Where maalem keeps things. Folders follow XDG on every platform.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Result, claude, files};

/// A socket's path holds about 100 bytes, and we add some 20 to the folder that it lies in.
const MAX_RUNTIME_BASE: usize = 80;

/// This process's environment, with changes.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    pub cleared: bool,
    pub set: Vec<(OsString, OsString)>,
}

impl Environment {
    pub fn get(&self, wanted: &str) -> Option<OsString> {
        let set = self.set.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.clone());
        set.or_else(|| env::var_os(wanted).filter(|_| !self.cleared))
    }

    /// Gives it to a command, less the variables of the session that we run in.
    pub fn apply(&self, command: &mut Command) {
        if self.cleared {
            command.env_clear();
        }
        claude::leave_session(command);
        command.envs(self.set.iter().cloned());
    }
}

#[derive(Debug, Clone)]
pub struct Paths {
    pub home: PathBuf,
    pub config: PathBuf,
    /// The plugin, hooks and layouts, and the link to the binary that they call.
    pub data: PathBuf,
    /// What lasts: the audit, the log, accepted rules files.
    pub state: PathBuf,
    /// The socket and locks.
    pub runtime: PathBuf,
    /// Claude Code's own folder.
    pub claude: PathBuf,
    /// What these were worked out from. A sidecar or holder that is started in it finds the same.
    pub environment: Environment,
}

impl Paths {
    pub fn within(environment: Environment) -> Result<Self> {
        let folder = |name| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = folder("HOME")
            .or_else(env::home_dir)
            .ok_or_else(|| Error::new("cannot find the home folder: set HOME"))?;
        let ours = |name, usual| folder(name).unwrap_or_else(|| home.join(usual)).join("maalem");
        let state = ours("XDG_STATE_HOME", ".local/state");
        let usable =
            |name| folder(name).filter(|dir| dir.as_os_str().len() <= MAX_RUNTIME_BASE && dir.is_dir());
        let runtime = usable("XDG_RUNTIME_DIR").map(|dir| dir.join("maalem")).unwrap_or_else(|| {
            // Not TMPDIR, which differs between the shells of one user. The hash keeps two homes apart.
            format!(
                "/tmp/maalem-{}-{}",
                rustix::process::getuid().as_raw(),
                files::short_id(state.as_os_str().as_bytes())
            )
            .into()
        });
        Ok(Self {
            config: ours("XDG_CONFIG_HOME", ".config"),
            data: ours("XDG_DATA_HOME", ".local/share"),
            claude: folder("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            home,
            state,
            runtime,
            environment,
        })
    }

    /// The runtime folder, made if need be. In a shared `/tmp` someone else could have made it first.
    pub fn private_runtime(&self) -> Result<&Path> {
        let dir = &self.runtime;
        let found = dir
            .symlink_metadata()
            .or_else(|_| files::create_private_dir(dir).and_then(|()| dir.symlink_metadata()));
        let found = found.map_err(|error| Error::new(format!("cannot create {}: {error}", dir.display())))?;
        if !found.is_dir() || found.uid() != rustix::process::getuid().as_raw() || found.mode() & 0o077 != 0 {
            return Err(Error::new(format!(
                "{} is not a folder that only you can open: remove it",
                dir.display()
            )));
        }
        Ok(dir)
    }

    /// A path for people, with `~` for the home folder.
    pub fn tilde(&self, path: &Path) -> String {
        path.strip_prefix(&self.home)
            .map_or_else(|_| path.into(), |rest| Path::new("~").join(rest))
            .display()
            .to_string()
    }

    pub fn socket(&self) -> PathBuf {
        self.runtime.join("sidecar.sock")
    }

    /// Locked for the life of the sidecar, and holds its pid.
    pub fn lock(&self) -> PathBuf {
        self.runtime.join("sidecar.lock")
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("sidecar.log")
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }
}
