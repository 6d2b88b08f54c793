//! Badges in the names of panes and tabs. Zellij has nowhere else to put one, and saves names with the session, so
//! a badged name says by its own form what to put back: no memory is needed to clear a stale one.

use std::collections::BTreeMap;

use maalem_protocol::{BADGES, Badge, PaneId};

use crate::watcher::Ms;

/// A rename makes Zellij broadcast its whole state, so it waits for the bar to be drawn, and for a badge to last.
const DELAY: Ms = 250;
const SPACING: Ms = 100;
/// Zellij renames at each key, so a name that the user has touched is left alone for this long.
const TYPING: Ms = 1500;
/// What Claude puts before the title that it sets.
const CLAUDES_TITLE: &str = "✳ ";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Named {
    Pane(PaneId),
    Tab(usize),
}

pub trait Namer {
    fn name(&mut self, named: Named) -> Option<String>;
    fn rename(&mut self, named: Named, name: &str);
}

#[derive(Debug, PartialEq)]
struct Badged<'a> {
    badge: Badge,
    ascii: bool,
    /// The pane has no name, and `text` is the title that its program had set.
    titled: bool,
    text: &'a str,
}

/// The Unicode forms have a space that nobody types, so that a user's own "✓ done" is not taken for ours.
fn prefix(badge: Badge, ascii: bool, titled: bool) -> String {
    match (ascii, titled) {
        (false, false) => format!("{}\u{a0}", badge.glyph()),
        (false, true) => format!("{} \u{a0}", badge.glyph()),
        (true, false) => format!("<{}> ", badge.ascii()),
        (true, true) => format!("<{}>: ", badge.ascii()),
    }
}

fn split(name: &str) -> Option<Badged<'_>> {
    let ascii = name.starts_with('<');
    let sign = name.chars().nth(ascii.into()).filter(|sign| ascii || !sign.is_ascii())?;
    let (badge, ..) =
        *BADGES.iter().find(|(_, glyph, plain, _)| sign == if ascii { *plain } else { *glyph })?;
    [false, true].into_iter().find_map(|titled| {
        Some(Badged { badge, ascii, titled, text: name.strip_prefix(&prefix(badge, ascii, titled))? })
    })
}

/// A name without its badge.
pub fn bare(name: &str) -> &str {
    split(name).map_or(name, |badged| badged.text)
}

#[derive(Default)]
pub struct Names {
    known: BTreeMap<Named, String>,
    wanted: BTreeMap<Named, Badge>,
    ascii: bool,
    touched: BTreeMap<Named, Ms>,
    due: Option<Ms>,
}

impl Names {
    pub fn see(&mut self, names: BTreeMap<Named, String>, now: Ms) {
        self.touched.retain(|_, at| now < *at + TYPING);
        for (named, name) in &names {
            if self.is_users_change(*named, name) {
                self.touched.insert(*named, now);
            }
        }
        self.known = names;
        self.due.get_or_insert(now + DELAY);
    }

    /// A tab may not be known until it is given a name. A pane with none changes with its program's title.
    fn is_users_change(&self, named: Named, name: &str) -> bool {
        match (named, self.known.get(&named)) {
            (_, Some(old)) if old == name => false,
            (Named::Tab(_), _) => true,
            (_, old) => old.is_some_and(|old| split(old).is_some() || self.touched.contains_key(&named)),
        }
    }

    pub fn want(&mut self, wanted: BTreeMap<Named, Badge>, ascii: bool, now: Ms) {
        if (&wanted, ascii) != (&self.wanted, self.ascii) {
            (self.wanted, self.ascii) = (wanted, ascii);
            self.due.get_or_insert(now + DELAY);
        }
    }

    fn is_right(&self, named: Named, name: &str) -> bool {
        split(name).map(|badged| (badged.badge, badged.ascii))
            == self.wanted.get(&named).map(|badge| (*badge, self.ascii))
    }

    /// Puts one name right if that is due, and returns when to be called next.
    pub fn tick(&mut self, zellij: &mut impl Namer, now: Ms) -> Option<Ms> {
        if self.due.take_if(|due| *due <= now).is_some() {
            let wrong = self.known.iter().filter(|(named, name)| !self.is_right(**named, name));
            let free_at = |named| self.touched.get(named).map_or(0, |at| at + TYPING);
            let (at, named) = wrong.map(|(named, _)| (free_at(named), *named)).min()?;
            if at <= now && self.correct(zellij, named).is_none() {
                // Zellij was too busy to answer, or the user is renaming it.
                self.touched.insert(named, now);
            }
            self.due = Some(now + SPACING);
        }
        self.due
    }

    fn correct(&mut self, zellij: &mut impl Namer, named: Named) -> Option<()> {
        let mut name = zellij.name(named)?;
        if self.is_users_change(named, &name) {
            self.known.insert(named, name);
            return None;
        } else if !self.is_right(named, &name) {
            let (text, titled) = match split(&name) {
                Some(badged) => (badged.text, badged.titled),
                None => (&*name, matches!(named, Named::Pane(_)) && is_title(zellij, named, &name)),
            };
            let new = match self.wanted.get(&named) {
                Some(badge) => prefix(*badge, self.ascii, titled) + text,
                None if titled => String::new(),
                None => text.into(),
            };
            zellij.rename(named, &new);
            name = new;
        }
        self.known.insert(named, name);
        Some(())
    }
}

/// Zellij shows a name and a title alike. Only a title stays when the name is taken away.
fn is_title(zellij: &mut impl Namer, pane: Named, shown: &str) -> bool {
    shown.starts_with(CLAUDES_TITLE) || {
        zellij.rename(pane, "");
        zellij.name(pane).is_some_and(|title| title == shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Namer for String {
        fn name(&mut self, _: Named) -> Option<String> {
            Some(self.clone())
        }

        fn rename(&mut self, _: Named, name: &str) {
            *self = name.into();
        }
    }

    /// Zellij empties a tab's name, and then appends the new one.
    #[test]
    fn a_tab_gets_no_badge_in_the_middle_of_being_renamed() {
        for (old, is_told) in [(Some("old"), false), (Some("old"), true), (None, true)] {
            let (mut names, tab, mut name) = (Names::default(), Named::Tab(0), String::new());
            names.see(old.map(|old| (tab, old.into())).into_iter().collect(), 0);
            names.want([(tab, Badge::Waiting)].into(), true, 0);
            if is_told {
                names.see([(tab, name.clone())].into(), TYPING);
            }
            names.tick(&mut name, TYPING);
            assert_eq!(name, "");
            name.push_str("ours");
            names.see([(tab, name.clone())].into(), TYPING);
            names.tick(&mut name, 2 * TYPING);
            assert_eq!(name, "<!> ours");
        }
    }

    #[test]
    fn every_badged_name_reads_back_and_a_users_own_is_left() {
        for (ascii, titled) in [(false, false), (false, true), (true, false), (true, true)] {
            let badged = Badged { badge: Badge::Done, ascii, titled, text: "my name" };
            assert_eq!(split(&(prefix(Badge::Done, ascii, titled) + "my name")), Some(badged));
        }
        assert!(["✓ done", "⚠", "<x>", "", "[!] x"].into_iter().all(|name| bare(name) == name));
    }
}
