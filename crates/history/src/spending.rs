//! Tokens by model, and what they come to.

use maalem_transcript::Usage;
use serde::Serialize;

use crate::Prices;

/// Input, output, cache reads, and cache writes for five minutes and for an hour.
pub type Tokens = [u32; 5];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spending(Vec<(String, [u64; 5])>);

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Cost {
    #[serde(flatten)]
    pub usage: Usage,
    /// Of the models that have a price. `None` if only others were used.
    pub cost_usd: Option<f64>,
    pub unpriced_models: Vec<String>,
}

impl Spending {
    pub fn add(&mut self, model: &str, tokens: [impl Into<u64>; 5]) {
        // In order, so that the same replies always add up to the same cents.
        let at = self.0.binary_search_by(|(name, _)| (**name).cmp(model)).unwrap_or_else(|at| {
            self.0.insert(at, (model.into(), [0; 5]));
            at
        });
        self.0[at].1.iter_mut().zip(tokens).for_each(|(sum, count)| *sum += count.into());
    }

    pub fn by_model(&self) -> impl Iterator<Item = (&str, [u64; 5])> {
        self.0.iter().map(|(model, tokens)| (&**model, *tokens))
    }

    pub fn cost(&self, prices: &Prices) -> Cost {
        let mut cost = Cost { cost_usd: self.0.is_empty().then_some(0.0), ..Cost::default() };
        for (model, counts) in &self.0 {
            let [input_tokens, output_tokens, cache_read_tokens, short, long] = *counts;
            cost.usage = cost.usage
                + Usage {
                    input_tokens,
                    output_tokens,
                    cache_read_tokens,
                    cache_creation_tokens: short + long,
                };
            match prices.rates(model) {
                Some(rates) => {
                    let millionths: f64 =
                        counts.iter().zip(rates).map(|(count, rate)| *count as f64 * rate).sum();
                    *cost.cost_usd.get_or_insert(0.0) += millionths / 1e6;
                }
                None => cost.unpriced_models.push(model.clone()),
            }
        }
        cost
    }
}
