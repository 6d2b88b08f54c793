//! Sends each Zellij session what its bar shows. A message wakes Zellij's plugins, so only changes are sent, and
//! not too often.

use std::collections::HashMap;

use maalem_protocol::desk::Row;
use maalem_protocol::{Agent, Badge, Board, Oldest, Order, PaneId, Pause, Spot, Ui};

use super::preview::{brief, gist};
use crate::clock::Ms;
use crate::daemon::Sidecar;
use crate::policy;

/// The least time between two boards, unless the number of waiting agents has changed.
const BOARD_SPACING: Ms = 100;
const MAX_NAME: usize = 24;
const MAX_GIST: usize = 60;

/// What a session has been sent, and what its clients are looking at.
#[derive(Default)]
pub struct Panel {
    pub(super) clients: usize,
    pub(super) focus: Vec<PaneId>,
    ui: Option<Ui>,
    board: Option<(Board, Ms)>,
    /// Present while a dashboard is open.
    pub(super) desk: Option<Desk>,
}

#[derive(Default)]
pub(super) struct Desk {
    pub rows: HashMap<String, Row>,
    /// Whether the rules were paused, and when rows were last sent.
    pub sent: Option<(bool, Ms)>,
}

/// Where an agent is, as seen from `session`.
pub(super) fn spot_of(agent: &Agent, session: &str) -> Spot {
    match agent.pane.zip(agent.zellij_session.as_ref()).filter(|_| agent.is_local()) {
        Some((pane, own)) if own == session => Spot::Here(pane),
        Some((pane, other)) => Spot::There(other.clone(), pane),
        None => Spot::Dashboard,
    }
}

impl Sidecar {
    /// Sends what has changed, and returns when something that was held back is due.
    pub fn send_boards(&mut self, now: Ms) -> Option<Ms> {
        if !std::mem::take(&mut self.boards_stale) {
            return None;
        }
        let sessions: Vec<_> =
            self.hosts.iter().filter_map(|(id, host)| Some((*id, host.session.clone()?))).collect();
        if sessions.is_empty() {
            return None;
        }
        let (inbox, paused) = (self.inbox(), policy::paused(&self.paths) != Pause::Off);
        let notices: Vec<_> =
            paused.then(|| "rules paused".to_owned()).into_iter().chain(self.rules.short_error()).collect();
        let notice = (!notices.is_empty()).then(|| notices.join(", "));
        let waiting =
            |board: &Board| board.counts.first().copied().filter(|(badge, _)| *badge == Badge::Waiting);

        let mut held = Vec::new();
        for (id, session) in sessions {
            let board = Board { notice: notice.clone(), ..self.board_for(&session, &inbox) };
            let Some(host) = self.hosts.get_mut(&id) else { continue };
            let ui = &self.rules.config.ui;
            if host.panel.ui.as_ref() != Some(ui) {
                host.order(Order::Ui(ui.clone()));
                host.panel.ui = Some(ui.clone());
            }
            match &host.panel.board {
                Some((old, _)) if *old == board => {}
                Some((old, at)) if now < at + BOARD_SPACING && waiting(old) == waiting(&board) => {
                    held.push(at + BOARD_SPACING);
                }
                _ => {
                    host.order(Order::Board(board.clone()));
                    host.panel.board = Some((board, now));
                }
            }
            held.extend(self.send_rows(id, &inbox, paused, now));
        }
        self.boards_stale = !held.is_empty();
        held.into_iter().min()
    }

    fn board_for(&self, session: &str, inbox: &[maalem_protocol::Request]) -> Board {
        let mut agents: Vec<_> = (self.records())
            .filter_map(|agent| Some((self.badge_of(agent)?, spot_of(agent, session), agent)))
            .collect();
        agents.sort_by_key(|(badge, spot, agent)| (*badge, *spot == Spot::Dashboard, agent.since));
        let mut board =
            Board { counts: Board::count(agents.iter().map(|(badge, ..)| *badge)), ..Board::default() };
        for (badge, spot, agent) in &agents {
            if let Spot::Here(pane) = spot {
                board.panes.push((*pane, *badge));
            }
            let is_news = badge.calls() && self.cockpit.marks.unseen.contains(&agent.id);
            if matches!(badge, Badge::Waiting | Badge::Stalled) || is_news {
                board.queue.push(spot.clone());
            }
        }
        board.panes.sort();
        board.oldest = (inbox.iter())
            .filter_map(|request| {
                let found = agents.iter().find(|(.., agent)| agent.id == request.agent && agent.needs_user);
                Some((request, found?))
            })
            .min_by_key(|(request, _)| request.since)
            .map(|(request, (_, spot, agent))| Oldest {
                who: brief(&agent.name, MAX_NAME),
                what: brief(&gist(request), MAX_GIST),
                since: request.since.as_second(),
                spot: spot.clone(),
            });
        board
    }
}
