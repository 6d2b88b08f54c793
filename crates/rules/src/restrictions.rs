//! The deny and ask rules of a config, in a form that is far quicker to read back than TOML.

use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::RuleSpec;
use crate::config::Strings;

/// What [`crate::Policy::restricting`] compiles. It holds offsets into the file that it was taken from.
#[derive(Default, Serialize, Deserialize)]
pub struct Restrictions(Vec<Restriction>);

/// `deny`, `ask`, `in` and `agent`, and the message.
#[derive(Serialize, Deserialize)]
struct Restriction([Vec<(usize, String)>; 4], Option<String>);

impl Restrictions {
    /// Takes them from a file's rules.
    pub fn of(rules: Vec<RuleSpec>) -> Self {
        let restricting =
            rules.into_iter().filter(|rule| !(rule.deny.items.is_empty() && rule.ask.items.is_empty()));
        let kept = restricting.map(|RuleSpec { deny, ask, within, agent, message, .. }| {
            Restriction([deny, ask, within, agent].map(|list| list.items), message.map(Spanned::into_inner))
        });
        Self(kept.collect())
    }

    pub(crate) fn into_specs(self) -> impl Iterator<Item = RuleSpec> {
        self.0.into_iter().map(|Restriction(lists, message)| {
            let [deny, ask, within, agent] =
                lists.map(|items| Strings { at: items.first().map(|item| item.0), items });
            let message = message.map(|text| Spanned::new(0..0, text));
            RuleSpec { deny, ask, within, agent, message, ..RuleSpec::default() }
        })
    }
}
