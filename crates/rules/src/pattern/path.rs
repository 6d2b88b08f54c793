//! Patterns for files and folders, in gitignore's style with Claude Code's anchors.

use std::path::{Component, Path, PathBuf};

use crate::glob;
use crate::site;

/// A path cut into names, once for all the patterns that it is tried against.
#[derive(Clone, Debug)]
pub(crate) struct Names {
    exact: Vec<String>,
    folded: Vec<String>,
    /// The [`mark`] of every name.
    marks: u128,
}

/// One bit for a name, whatever its case. A pattern whose fixed names have a bit that a path lacks cannot match it.
fn mark(folded: &str) -> u128 {
    1 << (folded.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
        % u128::BITS)
}

impl Names {
    pub fn of(path: &Path) -> Self {
        let normal = path.components().filter(|part| matches!(part, Component::Normal(_)));
        let exact: Vec<String> = normal.map(|part| part.as_os_str().to_string_lossy().into_owned()).collect();
        let folded: Vec<String> = exact.iter().map(|name| name.to_lowercase()).collect();
        Self { marks: folded.iter().fold(0, |marks, name| marks | mark(name)), folded, exact }
    }

    fn get(&self, folded: bool) -> &[String] {
        if folded { &self.folded } else { &self.exact }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Segment {
    Name(String),
    Glob(String),
    /// `**`.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Anchor {
    Root,
    /// The project, or so many folders above it.
    Project(usize),
}

/// It covers what it matches and everything under that.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    readings: Vec<(Anchor, Vec<Segment>)>,
    /// A deny or ask pattern: it ignores case, and one for any depth also holds outside the project.
    wide: bool,
    /// The marks of the names that every reading needs.
    marks: u128,
}

impl PathPattern {
    /// Reads the inside of `Read(...)` or `Edit(...)`.
    pub fn new(text: &str, allows: bool, home: &Path) -> Result<Self, String> {
        if text.starts_with('!') {
            return Err("a pattern cannot be negated; use a deny or ask rule for the exception".into());
        }
        if text.starts_with("//") || text.starts_with('~') {
            return Self::folder(text, allows, home);
        }
        let mut pattern = Self { readings: Vec::new(), wide: !allows, marks: u128::MAX };
        let mut rest = text.trim_start_matches("./");
        let mut up = 0;
        while let Some(above) = rest.strip_prefix("../") {
            (rest, up) = (above, up + 1);
        }
        let mut segments = pattern.segments(rest)?;
        let names = rest.trim_end_matches('/');
        let any_depth = match allows {
            true => !text.trim_end_matches('/').contains('/') && names != ".",
            false => up == 0 && !names.trim_end_matches("/**").contains('/'),
        };
        if any_depth && segments.first().is_some_and(|first| *first != Segment::Any) {
            segments.insert(0, Segment::Any);
        }
        // One slash means the project, but is so often meant as the root that a deny rule takes both.
        if !allows && text.starts_with('/') {
            pattern = Self::folder(text, allows, home)?;
        }
        pattern.add(Anchor::Project(up), segments);
        Ok(pattern)
    }

    /// Reads an absolute pattern, or one from `~`.
    pub fn folder(text: &str, allows: bool, home: &Path) -> Result<Self, String> {
        let text = match text.strip_prefix('~') {
            Some(rest) if home.is_absolute() && (rest.is_empty() || rest.starts_with('/')) => {
                glob::escape(&home.to_string_lossy()) + rest
            }
            None if text.starts_with('/') => text.to_owned(),
            _ => return Err(format!("`{text}` must start with `/` or `~/`")),
        };
        let mut pattern = Self { readings: Vec::new(), wide: !allows, marks: u128::MAX };
        pattern.add(Anchor::Root, pattern.segments(&text)?);
        // Paths are compared by their real target, so the fixed start of the pattern needs resolving too.
        let parts: Vec<&str> = text.split('/').collect();
        let fixed = parts.iter().take_while(|part| glob::escape(&glob::unescape(part)) == **part).count();
        let start = PathBuf::from(glob::unescape(&parts[..fixed].join("/")));
        if let Some(real) = site::real(&start).filter(|real| *real != start) {
            let resolved = format!("{}/{}", glob::escape(&real.to_string_lossy()), parts[fixed..].join("/"));
            pattern.add(Anchor::Root, pattern.segments(&resolved)?);
        }
        Ok(pattern)
    }

    fn add(&mut self, anchor: Anchor, segments: Vec<Segment>) {
        self.marks &= segments.iter().fold(0, |marks, segment| match segment {
            Segment::Name(name) => marks | mark(&name.to_lowercase()),
            _ => marks,
        });
        self.readings.push((anchor, segments));
    }

    fn segments(&self, text: &str) -> Result<Vec<Segment>, String> {
        let text = if self.wide { text.to_lowercase() } else { text.to_owned() };
        let segment = |part: &str| match part {
            ".." => Err("`..` may only start a relative pattern".to_owned()),
            "**" => Ok(Segment::Any),
            _ if glob::is_wild(part) => Ok(Segment::Glob(part.to_owned())),
            _ => Ok(Segment::Name(part.to_owned())),
        };
        text.split('/').filter(|part| !matches!(*part, "" | ".")).map(segment).collect()
    }

    /// For a deny or ask pattern: pieces of text, one of which a path that it covers must spell out, unless that
    /// path takes the name from one of the `given` folders.
    pub fn clues(&self, given: &[Names]) -> Vec<&str> {
        let is_given =
            |segment: &Segment| given.iter().flat_map(|names| &names.folded).any(|name| segment.fits(name));
        let clues = self.readings.iter().map(|(_, segments)| {
            let pieces = segments.iter().filter(|segment| !is_given(segment)).flat_map(Segment::literals);
            pieces.max_by_key(|piece| piece.len()).unwrap_or_default()
        });
        clues.collect()
    }

    pub fn covers(&self, path: &Names, project: Option<&Names>) -> bool {
        if self.marks & !path.marks != 0 {
            return false;
        }
        let path = path.get(self.wide);
        self.readings.iter().any(|(anchor, segments)| {
            let Anchor::Project(up) = anchor else { return starts(segments, path) };
            let base = project.map(|project| project.get(self.wide)).map(|base| &base[..base.len().saturating_sub(*up)]);
            match base.and_then(|base| path.strip_prefix(base)) {
                Some(inside) => starts(segments, inside),
                // Only a pattern for a name, or `Edit(src/**)` would cover every project under `~/src`.
                None => self.wide && matches!(&segments[..], [Segment::Any, last] if *last != Segment::Any && path.last().is_some_and(|name| last.fits(name))),
            }
        })
    }
}

impl Segment {
    /// Runs of ASCII that every name which fits it holds.
    fn literals(&self) -> impl Iterator<Item = &str> {
        let text = match self {
            Self::Name(own) => own,
            Self::Glob(own) => own.split('[').next().unwrap_or_default(),
            Self::Any => "",
        };
        text.split(|c: char| !c.is_ascii() || "*?\\".contains(c))
    }

    fn fits(&self, name: &str) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Glob(own) => glob::matches(own, name),
            Self::Any => true,
        }
    }
}

/// Whether the segments match the first names of the path.
fn starts(segments: &[Segment], mut names: &[String]) -> bool {
    for (at, run) in segments.split(|segment| *segment == Segment::Any).enumerate() {
        let fits = |from: &usize| {
            names.len() >= from + run.len()
                && run.iter().zip(&names[*from..]).all(|(segment, name)| segment.fits(name))
        };
        let Some(from) = (0..=if at == 0 { 0 } else { names.len() }).find(fits) else { return false };
        names = &names[from + run.len()..];
    }
    true
}
