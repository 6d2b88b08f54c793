//! A host's side of its link to the sidecar. It links again for as long as the host lives, starting a sidecar if
//! need be, and never makes the host wait.

use maalem_protocol::{Call, HostKind, Order, Report};
use tokio::sync::mpsc;

use crate::client::Client;
use crate::clock::{self, FOR_EVER, Ms};
use crate::{Error, Result};

pub const BEAT: Ms = 1500;
/// A peer that says nothing for this long is frozen. Only a bridge's link has beats, since only it has a stand-in:
/// a holder's lasts as long as both processes, however slow they are.
pub const SILENCE: Ms = 4000;
const RETRY: Ms = 300;
const BACKLOG: usize = 256;

pub struct Uplink {
    /// Includes an [`Order::Link`] whenever the link comes or goes.
    pub orders: mpsc::Receiver<Order>,
    reports: mpsc::Sender<Report>,
}

impl Uplink {
    pub fn start(client: Client, kind: HostKind) -> Self {
        let (order_sender, orders) = mpsc::channel(BACKLOG);
        let (reports, mut outbox) = mpsc::channel(BACKLOG);
        tokio::spawn(async move {
            let mut pause = RETRY;
            while !order_sender.is_closed() {
                let mut linked = false;
                let _ = relay(&client, &kind, &order_sender, &mut outbox, &mut linked).await;
                let _ = order_sender.send(Order::Link(false)).await;
                pause = if linked { RETRY } else { (pause * 2).min(BEAT * 2) };
                clock::sleep(pause).await;
            }
        });
        Self { orders, reports }
    }

    /// Reports made while the link is down or clogged are dropped: the sidecar asks again for what it needs.
    pub fn report(&self, report: Report) {
        let _ = self.reports.try_send(report);
    }
}

async fn relay(
    client: &Client,
    kind: &HostKind,
    orders: &mpsc::Sender<Order>,
    outbox: &mut mpsc::Receiver<Report>,
    linked: &mut bool,
) -> Result<()> {
    let mut link = client.open(&Call::Host(kind.clone())).await?;
    while outbox.try_recv().is_ok() {}
    let beats = matches!(kind, HostKind::Zellij { .. });
    let sending = async {
        let mut beat_due = clock::now() + if beats { BEAT } else { FOR_EVER };
        loop {
            match clock::within(beat_due - clock::now(), outbox.recv()).await {
                Some(Some(report)) => link.writer.send(&report).await?,
                Some(None) => return Ok(()),
                None => {}
            }
            if clock::now() >= beat_due {
                beat_due = clock::now() + BEAT;
                link.writer.send(&Report::Beat).await?;
            }
        }
    };
    let receiving = async {
        let silence = if beats { SILENCE } else { FOR_EVER };
        while let Some(order) = clock::unless_silent(silence, link.reader.reply()).await.transpose()? {
            // The sidecar answers each beat with the same order that opened the link.
            if order != Order::Link(true) || !std::mem::replace(linked, true) {
                orders.send(order).await.map_err(Error::new)?;
            }
        }
        Ok(())
    };
    tokio::select! { sent = sending => sent, received = receiving => received }
}
