//! Files, whether Claude's own tools or a shell command touch them. Each is judged by its real target.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::{Finding, Hit, Judge, Ruling, clip};
use crate::call::Kind;
use crate::pattern::path::Names;
use crate::pattern::{Fit, Pattern};
use crate::programs::search::{Ripgrep, Tree};
use crate::programs::{Access, Preset};
use crate::shell::{Arg, GAP, Known, Touch};
use crate::site::{TooMany, tidy};
use crate::{Verdict, sensitive};

/// Devices that may always be written, and those that may always be read.
const SINKS: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr"];
const SOURCES: &[&str] = &["/dev/null", "/dev/stdin"];

/// A file that a part touches, looked up.
pub(super) struct File<'f> {
    pub access: &'f Access,
    cwd: Option<&'f Path>,
    /// Absolute, as named.
    pub path: Option<PathBuf>,
    pub real: Option<PathBuf>,
    /// The files under it that are touched too, with whether each is a link.
    below: OnceCell<Result<Vec<(PathBuf, bool)>, TooMany>>,
}

impl File<'_> {
    pub fn name(&self) -> String {
        clip(&self.access.target.shown())
    }
}

/// Whether it is a stream and no file.
pub(super) fn is_stream(Access { touch, target, .. }: &Access) -> bool {
    target.exact().is_some_and(|text| if *touch == Touch::Write { SINKS } else { SOURCES }.contains(&text))
}

impl<'a> Judge<'a> {
    pub(super) fn look_up<'f>(&self, access: &'f Access, cwd: Option<&'f Path>) -> File<'f> {
        let path = access.target.path(cwd);
        let real = path.as_deref().and_then(|path| self.site.real(path));
        File { access, cwd, path: path.as_deref().map(tidy), real, below: OnceCell::new() }
    }

    fn below<'f>(&self, file: &'f File) -> Result<&'f [(PathBuf, bool)], TooMany> {
        let files = file.below.get_or_init(|| {
            match (&file.access.tree, &file.real, file.access.target.path(file.cwd)) {
                (Some(tree), Some(real), Some(root)) if file.access.touch != Touch::List && real.is_dir() => {
                    // Under the name that the program uses, since its globs are matched against that.
                    let files = tree.files(&root, file.cwd.unwrap_or(&root), &self.site)?;
                    Ok(files
                        .into_iter()
                        .map(|(path, link)| (real.join(path.strip_prefix(&root).unwrap_or(&path)), link))
                        .collect())
                }
                _ => Ok(Vec::new()),
            }
        });
        files.as_deref().map_err(|error| *error)
    }

    pub(super) fn restricts_paths(&self) -> bool {
        self.policies.iter().any(|policy| !policy.restrictions.paths.is_empty())
    }

    pub(super) fn path_restriction(&self, touch: Touch, path: &Path) -> Option<Ruling<'a>> {
        self.path_restriction_if(Fit::Yes, touch, path)
    }

    /// For a file whose folder is only known once the command runs: the rest of its name, in the likeliest folders.
    fn guessed_restriction(&self, Access { touch, target, .. }: &Access) -> Option<Ruling<'a>> {
        let rest = target.text.rsplit(GAP).next()?.trim_start_matches('/');
        let folders = [self.call.cwd, self.site.home].into_iter().filter(|_| !rest.is_empty());
        let each =
            folders.map(|folder| self.path_restriction_if(Fit::Maybe, *touch, &tidy(&folder.join(rest))));
        each.fold(None, Ruling::stricter)
    }

    /// `fit` is how surely `path` is touched. A `Read` rule also covers writing, which would be blind otherwise.
    fn path_restriction_if(&self, fit: Fit, touch: Touch, path: &Path) -> Option<Ruling<'a>> {
        let names = Names::of(path);
        let covers = |pattern: &Pattern| {
            matches!(pattern, Pattern::Path { kind, path, .. }
                if (*kind == Kind::Read || touch == Touch::Write) && path.covers(&names, self.anchor()))
        };
        self.restricted(|patterns| &patterns.paths, |pattern| if covers(pattern) { fit } else { Fit::No })
    }

    /// The strictest deny or ask rule that covers the file, by either name, or any file touched under it.
    pub(super) fn file_restriction(&self, file: &File) -> Option<Ruling<'a>> {
        if !self.restricts_paths() {
            return None;
        }
        if file.path.is_none() {
            return self.guessed_restriction(file.access);
        }
        let touch = file.access.touch;
        let named =
            [file.path.as_ref().filter(|_| file.path != file.real), file.real.as_ref()].into_iter().flatten();
        let direct = named.map(|path| self.path_restriction(touch, path)).fold(None, Ruling::stricter);
        if direct.as_ref().is_some_and(|ruling| ruling.verdict == Verdict::Deny) {
            return direct;
        }
        let Ok(below) = self.below(file) else {
            let why = format!("`{}` holds too many files to check against the rules", file.name());
            return direct.or(Some(Ruling::ask(why)));
        };
        let each = below.iter().map(|(path, link)| {
            let real = link.then(|| self.site.real(path)).flatten();
            let names = [Some(path), real.as_ref()].into_iter().flatten();
            let ruling = names.map(|path| self.path_restriction(touch, path)).fold(None, Ruling::stricter)?;
            Some(Ruling {
                reason: format!("it reaches {}, which is {}", self.shown(path), ruling.reason),
                ..ruling
            })
        });
        each.fold(direct, Ruling::stricter)
    }

    fn shown(&self, path: &Path) -> String {
        format!("`{}`", clip(&self.inside(path).to_string_lossy()))
    }

    /// A path from the project, so that the names of the folders above it play no part.
    fn inside<'p>(&self, path: &'p Path) -> &'p Path {
        self.site.project.as_ref().and_then(|project| path.strip_prefix(project).ok()).unwrap_or(path)
    }

    /// The user's own `Read(...)` or `Edit(...)` rule for a real path; `tool` is `None` for the shell.
    fn path_allowed(&self, touch: Touch, real: &Path, tool: Option<&str>) -> Option<Hit<'a>> {
        if self.policies.iter().all(|policy| policy.allows.paths.is_empty()) {
            return None;
        }
        let (names, inside) = (Names::of(real), self.site.holds(real));
        let covers = |pattern: &Pattern| {
            matches!(pattern, Pattern::Path { kind, tool: only, path }
                if (*kind == Kind::Edit) == (touch == Touch::Write)
                    && (only.is_none() || only.as_deref() == tool)
                    && path.covers(&names, self.project()))
        };
        self.allowed(
            |policy| if inside || policy.confined.is_none() { &policy.allows.paths[..] } else { &[] },
            covers,
        )
        .next()
    }

    /// Why a preset may not touch this real path, if it may not.
    fn off_limits(&self, touch: Touch, real: &Path) -> Option<&'static str> {
        if !self.site.holds(real) {
            Some(if self.site.project.is_some() { "is outside the project" } else { "is in no project" })
        } else if touch != Touch::List && sensitive::is_secret(self.inside(real)) {
            Some("may hold a secret")
        } else if touch == Touch::Write && real.ends_with("HEAD") {
            Some("could make git take its folder for a repository")
        } else {
            None
        }
    }

    /// The rule that lets a file be touched. `preset` is one that may touch the project's ordinary files this way.
    pub(super) fn file_allowed(
        &self,
        file: &File,
        preset: Option<Hit<'a>>,
        tool: Option<&str>,
    ) -> Result<Hit<'a>, String> {
        let (Some(path), Some(real)) = (&file.path, &file.real) else {
            return Err(format!("where `{}` leads is only known once it runs", file.name()));
        };
        let touch = file.access.touch;
        let secret_name = touch != Touch::List && path != real && sensitive::is_secret(self.inside(path));
        let fault = self.off_limits(touch, real).or(secret_name.then_some("may hold a secret"));
        let own = || self.path_allowed(touch, real, tool);
        let hit = preset.filter(|_| fault.is_none()).or_else(own).ok_or_else(|| {
            match (fault.filter(|_| preset.is_some()), touch) {
                (Some(fault), _) => format!("`{}` {fault}", file.name()),
                (None, Touch::Write) => format!("no rule allows writing `{}`", file.name()),
                (None, _) => format!("no rule allows reading `{}`", file.name()),
            }
        })?;
        let carried = matches!(file.access.tree, Some(Tree::Carried));
        for (path, link) in
            self.below(file).map_err(|_| format!("`{}` holds too many files to check", file.name()))?
        {
            let real = if *link { self.site.real(path).unwrap_or_default() } else { path.clone() };
            let fault = match carried {
                true if *link || self.is_protected(path) => Some("is a link or is protected"),
                true => self.off_limits(Touch::Write, &real),
                false => self.off_limits(touch, &real),
            };
            if let Some(fault) = fault.filter(|_| carried || self.path_allowed(touch, &real, tool).is_none())
            {
                return Err(format!("it reaches {}, which {fault}", self.shown(path)));
            }
        }
        Ok(hit)
    }

    /// Whether git may print this file, which can be long gone from the disk.
    pub(super) fn printed_allowed(&self, path: &Path) -> Result<(), String> {
        let fault = self
            .off_limits(Touch::Read, path)
            .filter(|_| self.path_allowed(Touch::Read, path, None).is_none());
        fault.map_or(Ok(()), |fault| Err(format!("it shows {}, which {fault}", self.shown(path))))
    }

    /// The preset that covers this way of touching the project's files, if it is on.
    pub(super) fn preset_for(&self, touch: Touch) -> Option<Hit<'a>> {
        self.preset(if touch == Touch::Write { Preset::EditProject } else { Preset::ReadOnly })
    }

    /// A call of Read, Grep, Glob, Edit, Write or their like.
    pub(super) fn file_tool(&self, kind: Kind, field: &str) -> Finding<'a> {
        let Some(access) = self.tool_access(kind, field) else {
            return Ruling::ask(format!("its `{field}` is missing or is not text")).about(self.call.tool);
        };
        let mut file = self.look_up(&access, Some(self.call.cwd));
        // Claude drops `link/..` by its text, and the system does not.
        if file.path.as_deref().and_then(|path| self.site.real(path)) != file.real {
            file.real = None;
        }
        let inside = file.real.as_deref().is_some_and(|real| self.site.holds(real));
        let ruling = self
            .file_restriction(&file)
            .or_else(|| self.forbidden_write(&file).map(Ruling::ask))
            .unwrap_or_else(|| {
                let by_file =
                    || self.file_allowed(&file, self.preset_for(access.touch), Some(self.call.tool));
                self.tool_allowed(inside).map_or_else(by_file, Ok).map_or_else(Ruling::ask, Ruling::by)
            });
        ruling.about(&access.target.shown())
    }

    fn tool_access(&self, kind: Kind, field: &str) -> Option<Access> {
        let input = self.call.input;
        let given =
            if field == "path" && input[field].is_null() { "." } else { input[field].as_str()?.trim() };
        let from_home = |text: &str| self.site.expand(Path::new(""), text).display().to_string();
        let mut target = Arg::new(from_home(given));
        let (touch, tree) = match (kind, self.call.tool) {
            (Kind::Edit, _) => (Touch::Write, None),
            (_, "Grep") => {
                let globs = input["glob"].as_str().unwrap_or_default().split_whitespace();
                let globs = globs
                    .flat_map(|glob| if glob.contains('{') { vec![glob] } else { glob.split(',').collect() });
                let globs =
                    globs.filter(|glob| !glob.is_empty()).chain(["!.git"]).map(str::to_owned).collect();
                let types = input["type"].as_str().map(str::to_owned).into_iter().collect();
                (Touch::Read, Some(Tree::Ripgrep(Ripgrep { hidden: true, ignored: false, globs, types })))
            }
            (_, "Glob") => {
                let pattern = from_home(input["pattern"].as_str().unwrap_or_default());
                let (fixed, wild) =
                    pattern.split_at(pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len()));
                let folder = fixed.rfind('/').map_or("", |slash| &fixed[..=slash]);
                target.text = Path::new(&target.text).join(folder).to_string_lossy().into_owned();
                if ["..", "{/", ",/"].iter().any(|escape| wild.contains(escape)) || fixed.ends_with("..") {
                    target.known = Known::Word;
                }
                (Touch::List, None)
            }
            (_, "LS") => (Touch::List, None),
            _ => (Touch::Read, None),
        };
        (!target.text.contains('\0') && (!given.is_empty() || field == "path")).then_some(Access {
            touch,
            target,
            tree,
        })
    }
}
