//! The names of files that hold secrets, and of those that decide what runs later. Case is ignored, as macOS does.

use std::path::Path;

/// Folders whose whole content is secret.
const SECRET_FOLDERS: &[&str] =
    &[".ssh", ".aws", ".gnupg", ".kube", ".azure", ".gcloud", ".secrets", ".password-store"];
/// Folders that hold secrets, unless the file is source code or prose.
const SECRET_DATA_FOLDERS: &[&str] = &["secrets", "secret", "credentials"];
#[rustfmt::skip]
const SECRET_NAMES: &[&str] = &[
    ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".dockercfg",
    ".dev.vars", ".vault-token", ".vault_pass", ".my.cnf", ".s3cfg", ".boto", ".token", ".claude.json", ".flaskenv",
    "kubeconfig", "auth.json", "token.json", "token.txt", "local.settings.json", "wp-config.php",
];
/// Beginnings of secret names, unless the file is source code or prose.
#[rustfmt::skip]
const SECRET_STEMS: &[&str] = &[
    "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "secret", ".secret", "credentials", ".credentials", "client_secret",
    "service-account", "service_account", "serviceaccount", "private_key", "private-key", "api_key", "api-key",
    "apikey", "passwords",
];
#[rustfmt::skip]
const SECRET_EXTENSIONS: &[&str] = &[
    "env", "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "keytab", "kdbx", "gpg", "ovpn", "tfvars",
    "tfstate", "secret", "secrets", "token",
];
/// What a packed copy or a backup adds to a name, outermost first.
const COPY_ENDINGS: &[&str] = &[".gz", ".bz2", ".xz", ".zst", ".bak", ".backup", ".old", ".orig"];
/// Endings that mark a blank to be filled in, or the public half of a key.
const PUBLIC_EXTENSIONS: &[&str] = &["example", "sample", "template", "dist", "pub"];
#[rustfmt::skip]
const CODE_EXTENSIONS: &[&str] = &[
    "rs", "py", "pyc", "pyi", "js", "mjs", "cjs", "jsx", "ts", "tsx", "map", "go", "java", "kt", "rb", "php", "c", "h",
    "cc", "cpp", "cs", "swift", "ex", "vue", "md", "rst", "html", "css", "tf",
];

/// Folders that Claude Code protects, and `.githooks`, which git is often pointed at.
#[rustfmt::skip]
const PROTECTED_FOLDERS: &[&str] = &[
    ".git", ".claude", ".vscode", ".idea", ".husky", ".githooks", ".cargo", ".devcontainer", ".yarn", ".mvn", ".ssh",
];
/// The same, under `.config`.
const PROTECTED_CONFIGS: &[&str] = &["git", "maalem", "fish", "zellij"];
/// Files that Claude Code protects, and maalem's own.
#[rustfmt::skip]
const PROTECTED_NAMES: &[&str] = &[
    ".maalem.toml", ".mcp.json", ".claude.json", "managed-settings.json", ".gitconfig", ".gitmodules", ".bashrc",
    ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile", ".zshrc", ".zshenv", ".zprofile",
    ".zlogin", ".zlogout", ".envrc", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnp.cjs", ".pnp.loader.mjs",
    ".pnpmfile.cjs", "bunfig.toml", ".bunfig.toml", ".bazelrc", ".bazelversion", ".bazeliskrc",
    ".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml",
    "gradle-wrapper.properties", "maven-wrapper.properties", ".devcontainer.json", ".ripgreprc", "pyrightconfig.json",
];
/// Claude's managed settings, and the start-up files of every user's shell.
#[rustfmt::skip]
const PROTECTED_SYSTEM: &[&str] = &[
    "/etc/claude-code", "/library/application support/claudecode", "/etc/profile", "/etc/bash.bashrc", "/etc/bashrc",
    "/etc/zsh", "/etc/gitconfig",
];

/// Protected files in the home folder, and in a project, that are often links to a file with another name.
pub(crate) const OFTEN_LINKED: &[&str] =
    &[".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile", ".gitconfig"];
pub(crate) const LINKED_IN_PROJECTS: &[&str] =
    &[".git/hooks", ".git/hooks/pre-commit", ".claude", ".claude/settings.json", ".mcp.json", ".maalem.toml"];

/// Whether the path names a file that may hold a secret.
pub(crate) fn is_secret(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let name = name.trim_end_matches(['~', '*']);
    let name = COPY_ENDINGS.iter().fold(name, |name, end| name.strip_suffix(end).unwrap_or(name));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if path.split('/').any(|part| SECRET_FOLDERS.contains(&part)) || path.ends_with(".docker/config.json") {
        return true;
    }
    if PUBLIC_EXTENSIONS.contains(&extension) {
        return false;
    }
    let data = !CODE_EXTENSIONS.contains(&extension);
    SECRET_NAMES.contains(&name)
        || SECRET_EXTENSIONS.contains(&extension)
        || name.strip_prefix(".env").is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
        || data && SECRET_STEMS.iter().any(|stem| name.starts_with(stem))
        || data && folders.split('/').any(|part| SECRET_DATA_FOLDERS.contains(&part))
}

/// Whether the path's names mark it as settings or hooks.
pub(crate) fn is_protected(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut parts = path.split('/').filter(|part| !part.is_empty()).peekable();
    while let Some(part) = parts.next() {
        let next = parts.peek().copied();
        let protected = match part {
            // Claude keeps whole checkouts here.
            ".claude" if next == Some("worktrees") => false,
            ".config" => next.is_some_and(|next| PROTECTED_CONFIGS.contains(&next)),
            _ => {
                part.starts_with('.') && PROTECTED_FOLDERS.contains(&part)
                    || next.is_none() && PROTECTED_NAMES.contains(&part)
            }
        };
        if protected {
            return true;
        }
    }
    PROTECTED_SYSTEM.iter().any(|system| path.trim_start_matches("/private").starts_with(system))
}
