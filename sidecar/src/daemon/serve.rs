//! Serves one connection: checks who is calling, greets them, and hands their call to its owner.

use std::sync::Arc;

use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::tokio::prelude::*;
use maalem_protocol::{Call, Event, Reply, Status};
use tokio::sync::broadcast::error::RecvError;

use super::{Shared, Sidecar};
use crate::clock::{self, FOR_EVER};
use crate::wire::{Link, Writer};
use crate::{Result, history, hosts, policy, remote, requests, turns};

pub async fn connection(shared: Shared, stream: Stream) {
    if !comes_from(&stream, rustix::process::geteuid().as_raw()) {
        return tracing::warn!("refused a connection from another user");
    }
    let caller = crate::os::peer_pid(&stream).unwrap_or(0);
    let mut link = Link::from(stream);
    // A hook sends its event and leaves without reading this.
    let _ = link.writer.send(&shared.with(|sidecar| sidecar.greeting.clone())).await;
    let outcome = match link.reader.recv().await {
        Ok(call) => dispatch(&shared, call, caller, &mut link).await,
        Err(error) => Err(error),
    };
    if let Err(failure) = outcome {
        let _ = link.writer.send(&Reply::<()>::Error(failure)).await;
    }
}

fn comes_from(stream: &Stream, user: u32) -> bool {
    stream.peer_creds().is_ok_and(|peer| peer.euid() == Some(user))
}

async fn dispatch(shared: &Shared, mut call: Call, caller: u32, link: &mut Link) -> Result<()> {
    if let Some(host) = shared.with(|sidecar| remote::target(sidecar, &mut call, caller))? {
        return remote::forward(shared, &host, call, link).await;
    }
    match call {
        Call::Hook(hook) => requests::hook(shared, *hook, link).await,
        Call::Host(kind) => hosts::serve(shared, kind, caller, link).await,
        Call::Attach { agent } => {
            let id = shared
                .with(|sidecar| sidecar.refuse_agents(caller, "attach").and(sidecar.resolve(&agent)))?;
            hosts::attach(shared, &id, link).await
        }
        // A half-given answer must not be dropped because its caller left.
        Call::Answer { id, answer, scope, identical } => {
            link.writer.ok(requests::answer_call(shared, caller, &id, answer, scope, identical).await?).await
        }
        call => tokio::select! {
            biased;
            outcome = respond(shared, call, caller, &mut link.writer) => outcome,
            () = link.reader.closed() => Ok(()),
        },
    }
}

async fn respond(shared: &Shared, call: Call, caller: u32, writer: &mut Writer) -> Result<()> {
    let resolve = |agent: &str| shared.with(|sidecar| sidecar.resolve(agent));
    match call {
        Call::Status => writer.ok(shared.with(Sidecar::status)).await,
        Call::Stop => {
            tracing::info!("stopping on request");
            let _ = std::fs::remove_file(shared.with(|sidecar| sidecar.paths.socket()));
            let _ = writer.ok(()).await;
            std::process::exit(0)
        }
        Call::Agents { claude_dir } => {
            let agents = shared.with(|sidecar| {
                claude_dir.inspect(|dir| sidecar.add_claude_dir(dir));
                sidecar.scan_status_files();
                sidecar.records().cloned().collect::<Vec<_>>()
            });
            writer.ok(agents).await
        }
        Call::Agent { agent } => {
            let id = resolve(&agent)?;
            writer.ok(shared.with(|sidecar| sidecar.records().find(|agent| agent.id == id).cloned())).await
        }
        Call::Events { agent } => {
            events(shared, agent.as_deref().map(resolve).transpose()?, false, writer).await
        }
        Call::Feed => events(shared, None, true, writer).await,
        Call::Capture { agent } => {
            let id = resolve(&agent)?;
            shared.linked(&id).await;
            writer.ok(shared.capture(&id).await?).await
        }
        Call::Inbox => writer.ok(shared.with(|sidecar| sidecar.inbox())).await,
        Call::Pause(pause) => writer.ok(shared.with(|sidecar| sidecar.pause(caller, pause))?).await,
        Call::Trust { project } => {
            let rules = shared
                .with(|sidecar| sidecar.refuse_agents(caller, "trust").map(|()| sidecar.rules.clone()))?;
            writer.ok(rules.trust(&project)?).await
        }
        Call::MayStart { name, mode, trust } => {
            writer
                .ok(shared
                    .with(|sidecar| sidecar.may_start(caller, name.as_deref(), mode.as_deref(), trust))?)
                .await
        }
        Call::Prompt { agent, text, command, mark } => {
            if command {
                shared.with(|sidecar| sidecar.refuse_agents(caller, "run commands in another agent"))?;
            }
            turns::prompt(shared, &resolve(&agent)?, &text, command, mark, writer).await
        }
        Call::Ready { agent } => writer.ok(turns::ready(shared, &resolve(&agent)?).await?).await,
        Call::Follow { agent, mark } => turns::follow(shared, &resolve(&agent)?, &mark, writer).await,
        Call::History(call) => history::serve(shared, call, caller, writer).await,
        Call::Interrupt { agent } => writer.ok(turns::interrupt(shared, &resolve(&agent)?).await?).await,
        Call::Kill { agent } => writer.ok(turns::kill(shared, &resolve(&agent)?).await?).await,
        Call::Hook(_) | Call::Host(_) | Call::Attach { .. } | Call::Answer { .. } => {
            unreachable!("taken by `dispatch`")
        }
    }
}

impl Sidecar {
    fn status(&mut self) -> Status {
        self.refresh_rules();
        Status {
            pid: self.greeting.pid,
            version: self.greeting.version.clone(),
            socket: self.paths.socket(),
            log: self.paths.log(),
            paused: policy::paused(&self.paths),
            config_error: self.rules.error.clone(),
            zellij_sessions: self
                .hosts
                .iter()
                .filter_map(|(pid, host)| Some((*pid, host.session.clone().filter(|name| !name.is_empty())?)))
                .collect(),
            remotes: self.remote_status(),
        }
    }
}

async fn events(shared: &Shared, only: Option<String>, feed: bool, writer: &mut Writer) -> Result<()> {
    let wanted = |event: &Event| {
        let agent = match event {
            Event::Agent(agent) => &agent.id,
            Event::Request(request) => &request.agent,
            Event::AgentGone { id: agent }
            | Event::RequestClosed { agent, .. }
            | Event::Alert { agent, .. } => agent,
            Event::Row(row) => return !feed && (only.is_none() || row.agent == only),
            Event::Lagged { .. } => return true,
        };
        // Two machines that watch each other must not echo each other's agents.
        only.as_ref().is_none_or(|only| only == agent) && !(feed && agent.contains('@'))
    };
    loop {
        let (present, mut events) = shared.with(|sidecar| {
            let present = sidecar
                .records()
                .map(|agent| Event::Agent(agent.clone().into()))
                .chain(sidecar.inbox().into_iter().map(Event::Request));
            (present.filter(wanted).collect::<Vec<_>>(), sidecar.events.subscribe())
        });
        for event in present {
            writer.ok(event).await?;
        }
        let mut beat_due = feed.then(clock::now);
        let missed = loop {
            if beat_due.is_some_and(|due| due <= clock::now()) {
                beat_due = Some(clock::now() + remote::BEAT);
                writer.ok(()).await?;
            }
            let Some(event) =
                clock::within(beat_due.map_or(FOR_EVER, |due| due - clock::now()), events.recv()).await
            else {
                continue;
            };
            match event {
                Ok(event) if wanted(&event) => writer.ok(Arc::as_ref(&event)).await?,
                Ok(_) => {}
                Err(RecvError::Lagged(missed)) => break missed,
                Err(RecvError::Closed) => return Ok(()),
            }
        };
        writer.ok(Event::Lagged { missed }).await?;
    }
}

#[cfg(test)]
mod tests {
    use interprocess::os::unix::uds_local_socket;

    use super::*;

    #[tokio::test]
    async fn a_connection_passes_for_its_own_user_and_no_other() {
        let (near, _far) = tokio::net::UnixStream::pair().unwrap();
        let stream = Stream::from(uds_local_socket::tokio::Stream::from(near));
        let user = rustix::process::geteuid().as_raw();
        assert_eq!([user, user + 1].map(|user| comes_from(&stream, user)), [true, false]);
    }
}
