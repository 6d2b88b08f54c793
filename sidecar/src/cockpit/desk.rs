//! Feeds a session's dashboards: a row for each agent as it changes, and a preview when one is asked for.

use std::collections::HashMap;

use maalem_protocol::desk::{Feed, Row, Want};
use maalem_protocol::{Agent, Badge, Order, Request};

use super::boards::{Desk, spot_of};
use super::preview::{self, brief, gist};
use crate::clock::Ms;
use crate::daemon::Sidecar;
use crate::hosts::HostId;

/// The least time between two sets of rows, unless a request has come or gone.
const ROW_SPACING: Ms = 250;
/// No column is wider than these.
const MAX_WORD: usize = 32;
const MAX_PHRASE: usize = 80;

impl Sidecar {
    pub fn serve_desk(&mut self, id: HostId, want: Want) {
        match want {
            Want::Rows(open) => {
                self.hosts
                    .get_mut(&id)
                    .into_iter()
                    .for_each(|host| host.panel.desk = open.then(Desk::default));
                self.redraw();
            }
            Want::Preview(agent) => {
                if let Some((host, agent)) =
                    self.hosts.get(&id).zip(self.records().find(|found| found.id == agent))
                {
                    let preview = preview::of(agent, &self.inbox(), &self.paths);
                    host.order(Order::Desk(Feed::Preview(preview.into())));
                }
            }
            Want::Mute(agent, true) => self.mark(|marks| marks.muted.insert(agent)),
            Want::Mute(agent, false) => self.mark(|marks| marks.muted.remove(&agent)),
            Want::Seen(agents) => agents.iter().for_each(|id| self.mark(|marks| marks.unseen.remove(id))),
            // The bridge keeps these.
            Want::Act(..) => {}
        }
    }

    /// Returns when rows that were held back are due.
    pub(super) fn send_rows(&mut self, id: HostId, inbox: &[Request], paused: bool, now: Ms) -> Option<Ms> {
        let host = self.hosts.get(&id)?;
        let (desk, session) = (host.panel.desk.as_ref()?, host.session.as_ref()?);
        let rows: HashMap<_, _> = (self.records())
            .filter_map(|agent| Some((agent.id.clone(), self.row(agent, session, inbox)?)))
            .collect();
        let changed: Vec<_> =
            rows.values().filter(|row| desk.rows.get(&row.id) != Some(row)).cloned().collect();
        let gone: Vec<_> = desk.rows.keys().filter(|id| !rows.contains_key(*id)).cloned().collect();
        if let Some((_, at)) = desk.sent.filter(|(was_paused, _)| *was_paused == paused) {
            let asks = |row: &Row| {
                desk.rows.get(&row.id).and_then(|old| old.request.as_ref()) != row.request.as_ref()
            };
            if changed.is_empty() && gone.is_empty() {
                return None;
            } else if now < at + ROW_SPACING && !changed.iter().any(asks) {
                return Some(at + ROW_SPACING);
            }
        }
        host.order(Order::Desk(Feed::Rows { all: desk.sent.is_none(), changed, gone, paused }));
        self.hosts.get_mut(&id)?.panel.desk = Some(Desk { rows, sent: Some((paused, now)) });
        None
    }

    fn row(&self, agent: &Agent, session: &str, inbox: &[Request]) -> Option<Row> {
        let (badge, activity) = (self.badge_of(agent)?, &agent.activity);
        let request = inbox.iter().find(|request| request.agent == agent.id);
        let word = |text: Option<&str>| brief(text.unwrap_or_default(), MAX_WORD);
        let doing = match (request, badge) {
            (Some(request), _) => Some(gist(request)),
            (_, Badge::Limited) => agent.limit.clone(),
            (_, Badge::Failed | Badge::Retrying) => agent.error.clone(),
            (_, Badge::Idle | Badge::Done) if agent.background > 0 => {
                Some(format!("{} in the background", agent.background))
            }
            _ => agent.tool.clone(),
        };
        let folder =
            agent.project.as_ref().or(agent.cwd.as_ref()).and_then(|path| path.file_name()?.to_str());
        let host = if agent.is_local() { String::new() } else { format!("{}:", agent.host) };
        let percent = activity.context_percent.map(|percent| format!("{percent}%"));
        Some(Row {
            id: agent.id.clone(),
            name: word(Some(&agent.name)),
            badge,
            since: request.map_or(agent.since, |request| request.since).as_second(),
            spot: spot_of(agent, session),
            revision: preview::revision(agent, inbox),
            doing: brief(&doing.unwrap_or_default(), MAX_PHRASE),
            project: word(Some(&(host + folder.unwrap_or_default()))),
            branch: word(activity.branch.as_deref()),
            mode: word(agent.permission_mode.as_deref().map(short_mode)),
            task: brief(
                activity.task.as_deref().filter(|task| *task != agent.name).unwrap_or_default(),
                MAX_PHRASE,
            ),
            context: percent
                .or(activity.context_tokens.map(|tokens| format!("{}k", tokens.div_ceil(1000))))
                .unwrap_or_default(),
            cents: activity.cost_usd.map(|dollars| (dollars * 100.0).round() as u32),
            request: request.map(|request| request.id.clone()),
            muted: self.cockpit.marks.muted.contains(&agent.id),
        })
    }
}

fn short_mode(mode: &str) -> &str {
    const SHORT: [(&str, &str); 4] = [
        ("default", "manual"),
        ("acceptEdits", "edits"),
        ("bypassPermissions", "bypass"),
        ("dontAsk", "no ask"),
    ];
    SHORT.iter().find(|(long, _)| *long == mode).map_or(mode, |(_, short)| short)
}
