//! `usage`.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maalem_history::{Cost, PRICES_DATED, Prices, Spending};
use serde::Serialize;

use super::store::{Need, Scope, Store, session_called};
use super::{dollars, folder, moment, short};
use crate::cli::output::{Output, table, warn};
use crate::client::Client;
use crate::policy::Rulebook;
use crate::wire::name_of;

const BAR_CELLS: f64 = 16.0;

#[derive(clap::Args)]
pub struct Report {
    /// What each row stands for
    #[arg(long, value_enum, default_value_t = By::Day)]
    by: By,
    #[command(flatten)]
    scope: Scope,
    /// Only this session or agent
    #[arg(long)]
    session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
enum By {
    Day,
    Project,
    Session,
    Model,
}

#[derive(Serialize)]
struct Usage {
    by: By,
    rows: Vec<Row>,
    totals: Cost,
    prices_dated: &'static str,
}

#[derive(Serialize)]
struct Row {
    /// The day, the project's folder, the session's id or the model.
    key: String,
    #[serde(flatten)]
    cost: Cost,
}

impl Report {
    fn add_up(&self, store: &Store, only: Option<&str>, prices: &Prices) -> Result<Usage> {
        let only = only.map(|id| store.find(id)).transpose()?;
        let wanted: Vec<_> = (store.sessions.iter().enumerate())
            .map(|(index, session)| only.is_none_or(|only| only == index) && self.scope.holds(session))
            .collect();
        let (zone, during) = (TimeZone::system(), self.scope.during());
        // Replies come in runs of one session and one quarter of an hour, within which no zone changes its day.
        let mut run = None;
        let (mut days, mut day) = (BTreeMap::<(Date, usize), Spending>::new(), Date::default());
        store.each_reply(|session, at, model, tokens| {
            if wanted[session] && during.contains(&at) {
                let quarter = Some(at.div_euclid(900_000));
                if std::mem::replace(&mut run, quarter) != quarter {
                    day = moment(Some(at)).unwrap_or_default().to_zoned_datetime(zone.clone()).date();
                }
                days.entry((day, session)).or_default().add(model, tokens);
            }
        })?;
        let (mut groups, mut totals) = (BTreeMap::<String, Spending>::new(), Spending::default());
        for ((day, session), spent) in &days {
            let session = &store.sessions[*session];
            for (model, tokens) in spent.by_model() {
                let key = match self.by {
                    By::Day => day.to_string(),
                    By::Project => {
                        session.project().map_or("unknown".into(), |path| path.display().to_string())
                    }
                    By::Session => session.id().into(),
                    By::Model => model.into(),
                };
                groups.entry(key).or_default().add(model, tokens);
                totals.add(model, tokens);
            }
        }
        let mut rows: Vec<_> =
            groups.into_iter().map(|(key, spent)| Row { key, cost: spent.cost(prices) }).collect();
        if self.by != By::Day {
            rows.sort_by(|a, b| b.cost.cost_usd.unwrap_or(0.0).total_cmp(&a.cost.cost_usd.unwrap_or(0.0)));
        }
        Ok(Usage { by: self.by, rows, totals: totals.cost(prices), prices_dated: PRICES_DATED })
    }

    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let rules = Rulebook::load(&client.paths);
        rules.error.inspect(|error| warn(format!("the config's latest prices are not in force: {error}")));
        let only = match &self.session {
            Some(name) => Some(session_called(client, name).await),
            None => None,
        };
        let prices = &rules.config.price;
        let usage =
            Store::ask(client, Need::Totals, |store| self.add_up(store, only.as_deref(), prices)).await?;
        for model in &usage.totals.unpriced_models {
            warn(format!(
                "{model} is unpriced, so its cost is left out: add [price.\"{model}\"] to the config"
            ));
        }
        out.print(&usage, |usage| chart(usage, client))
    }
}

fn chart(usage: &Usage, client: &Client) -> String {
    if usage.rows.is_empty() {
        return "No usage.".into();
    }
    let counts = |cost: &Cost| {
        let usage = cost.usage;
        [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_creation_tokens]
    };
    // Bars show cost, or tokens where cost would leave something out.
    let size = |cost: &Cost| match cost.cost_usd.filter(|_| usage.totals.unpriced_models.is_empty()) {
        Some(usd) => usd,
        None => counts(cost).iter().sum::<u64>() as f64,
    };
    let largest = usage.rows.iter().map(|row| size(&row.cost)).fold(f64::MIN_POSITIVE, f64::max);
    let cells = |name: String, cost: &Cost, bar: String| {
        let [input, output, read, written] = counts(cost).map(grouped);
        [name, input, output, read, written, dollars(cost), bar]
    };
    let rows = usage.rows.iter().map(|row| {
        let name = match usage.by {
            By::Project => folder(Some(row.key.as_ref()), client),
            By::Session => short(&row.key).into(),
            By::Day | By::Model => row.key.clone(),
        };
        cells(name, &row.cost, bar(size(&row.cost) / largest))
    });
    let mut rows: Vec<_> = rows.chain([cells("Total".into(), &usage.totals, String::new())]).collect();
    // The table would trim a space, so numbers are pushed right with a stand-in for one.
    const PAD: &str = "\u{2800}";
    let heading = name_of(usage.by).to_uppercase();
    let headings = [&*heading, "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST", ""];
    for column in 1..6 {
        let width = rows.iter().map(|row| row[column].len()).fold(headings[column].len(), usize::max);
        rows.iter_mut().for_each(|row| row[column] = PAD.repeat(width - row[column].len()) + &row[column]);
    }
    format!("{}\n\nEstimated at API prices of {PRICES_DATED}.", table(headings, rows).replace(PAD, " "))
}

fn bar(share: f64) -> String {
    let eighths = (share * BAR_CELLS * 8.0).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
