//! What tokens cost, and how many fit in a context.

use std::collections::BTreeMap;

use maalem_transcript::Charge;
use serde::Deserialize;

/// When [`LIST`] was last checked.
pub const PRICES_DATED: &str = "2027-01-02";

/// Anthropic's API prices in dollars for a million tokens: input, output and cache reads. Cache writes cost a
/// fixed multiple of input.
const LIST: &[(&str, [f64; 3])] = &[
    ("claude-fable-5-1", [10.0, 50.0, 0.25]),
    ("claude-fable-5", [10.0, 50.0, 1.0]),
    ("claude-mythos-5", [10.0, 50.0, 1.0]),
    ("claude-opus-5-6", [4.0, 20.0, 0.2]),
    ("claude-opus-5-5", [4.0, 20.0, 0.2]),
    ("claude-opus-5", [5.0, 25.0, 0.5]),
    ("claude-opus-4-8", [5.0, 25.0, 0.5]),
    ("claude-opus-4-7", [5.0, 25.0, 0.5]),
    ("claude-opus-4-6", [5.0, 25.0, 0.5]),
    ("claude-opus-4-5", [5.0, 25.0, 0.5]),
    ("claude-opus-4-1", [15.0, 75.0, 1.5]),
    ("claude-opus-4", [15.0, 75.0, 1.5]),
    ("claude-sonnet-5-6", [2.0, 10.0, 0.1]),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1]),
    ("claude-sonnet-5", [2.0, 10.0, 0.2]),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3]),
    ("claude-sonnet-4-5", [3.0, 15.0, 0.3]),
    ("claude-sonnet-4", [3.0, 15.0, 0.3]),
    ("claude-3-7-sonnet", [3.0, 15.0, 0.3]),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01]),
    ("claude-haiku-5-5-long", [0.5, 2.5, 0.05]),
    ("claude-haiku-4-5", [1.0, 5.0, 0.1]),
    ("claude-3-5-haiku", [0.8, 4.0, 0.08]),
];
const CACHE_READ: f64 = 0.1;
const CACHE_WRITE: f64 = 1.25;
const CACHE_WRITE_1H: f64 = 2.0;

/// The models that charge more for a prompt of over so many tokens.
const LONG_PROMPTS: [(&str, u64); 1] = [("claude-haiku-5-5", 100_000)];
const LONG: &str = "-long";

/// The names of the models whose context is a million tokens start so.
const WIDE: [&str; 7] = [
    "claude-fable-",
    "claude-mythos-",
    "claude-opus-5",
    "claude-opus-4-7",
    "claude-opus-4-8",
    "claude-sonnet-5",
    "claude-haiku-5",
];

/// What is added to a model's name when a reply has prices of its own.
pub fn suffix(charge: &Charge) -> &'static str {
    let prompt = charge.usage.prompt_tokens();
    match LONG_PROMPTS.iter().any(|(model, most)| prompt > *most && charge.model.contains(model)) {
        _ if charge.fast => "-fast",
        true => LONG,
        false => "",
    }
}

/// The size of a model's context. One that already `holds` more than usual has been widened.
pub fn context_window(model: &str, holds: u64) -> u64 {
    const USUAL: u64 = 200_000;
    if holds > USUAL || WIDE.iter().any(|wide| model.contains(wide)) { 1_000_000 } else { USUAL }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Dollars(f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        let valid = amount.is_finite() && amount >= 0.0;
        valid.then_some(Self(amount)).ok_or("a price is dollars for a million tokens, 0 or more")
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: Dollars,
    output: Dollars,
    cache_read: Option<Dollars>,
    cache_write: Option<Dollars>,
    cache_write_1h: Option<Dollars>,
}

/// The config's `[price]` table, which goes before the list.
#[derive(Debug, Default, Deserialize)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// Dollars for a million tokens of each kind, in the order of [`crate::spending::Tokens`].
    pub(crate) fn rates(&self, model: &str) -> Option<[f64; 5]> {
        let name = plain_name(model);
        let names = [model, &name, model.trim_end_matches(LONG), name.trim_end_matches(LONG)];
        if let Some(price) = names.into_iter().find_map(|name| self.0.get(name)) {
            let rate = |given: Option<Dollars>, usual| given.map_or(price.input.0 * usual, |given| given.0);
            return Some([
                price.input.0,
                price.output.0,
                rate(price.cache_read, CACHE_READ),
                rate(price.cache_write, CACHE_WRITE),
                rate(price.cache_write_1h, CACHE_WRITE_1H),
            ]);
        }
        let (_, [input, output, read]) = *LIST.iter().find(|(listed, _)| *listed == name)?;
        Some([input, output, read, input * CACHE_WRITE, input * CACHE_WRITE_1H])
    }
}

/// A model's name without its date and what a cloud provider puts around it.
fn plain_name(model: &str) -> String {
    let name = &model[model.find("claude-").unwrap_or(0)..];
    let is_tag = |part: &str| {
        part.len() == 8 && part.bytes().all(|byte| byte.is_ascii_digit())
            || matches!(part, "v1" | "v1:0" | "v2:0" | "latest" | "1m]")
    };
    name.split(['-', '@', '[']).filter(|part| !is_tag(part)).collect::<Vec<_>>().join("-")
}
