//! `digest`: what each agent did while the user was away.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use maalem_history::{Cost, Cursor, Summary, Transcript, read_rows};
use maalem_protocol::text::{clip, one_line};
use maalem_protocol::{Agent, Call, Request, State};
use maalem_rules::Verdict;
use maalem_transcript::{Conversation, Item, Said, touched_file};
use serde::Serialize;

use super::sessions::warn_of_damage;
use super::store::{Need, Project, Store};
use super::{counted, dollars, folder, minute, short};
use crate::audit::{self, By};
use crate::claude;
use crate::cli::output::{Output, warn};
use crate::cli::time;
use crate::client::Client;
use crate::policy::Rulebook;
use crate::wire::name_of;

/// How much of each list, and of each line, people are shown.
const LISTED: usize = 5;
const WIDTH: usize = 110;

#[derive(clap::Args)]
pub struct Digest {
    /// From this time on, such as 30m, 2d or 2027-01-31
    #[arg(long, value_name = "TIME", value_parser = time::moment, default_value = "8h")]
    since: Timestamp,
    /// Only this project: its folder, or that folder's name
    #[arg(long, value_name = "FOLDER", value_parser = Project::parse)]
    project: Option<Project>,
}

/// What happened in one session, with its subagents.
#[derive(Default, Serialize)]
struct Story {
    session_id: String,
    agent: Option<String>,
    /// Null once the agent has gone.
    state: Option<State>,
    title: Option<String>,
    project: Option<PathBuf>,
    last_active: Option<Timestamp>,
    asked: Vec<String>,
    files_changed: BTreeSet<String>,
    failed_commands: Vec<Failure>,
    errors: Vec<String>,
    approved_by_rules: Vec<Ruling>,
    denied_by_rules: Vec<Ruling>,
    /// The time spent waiting for an answer, that of a request still open included.
    blocked_ms: u64,
    waiting_on: Vec<String>,
    #[serde(flatten)]
    cost: Cost,
    last_words: Option<String>,
}

#[derive(Serialize)]
struct Failure {
    command: String,
    output: String,
}

#[derive(Serialize)]
struct Ruling {
    call: String,
    rule: Option<String>,
}

impl Story {
    fn hear(&mut self, item: Item, is_main: bool) {
        self.last_active = self.last_active.max(item.time);
        match item.said {
            Said::Prompt { text } if is_main => self.asked.push(text),
            Said::Reply { text } if is_main => self.last_words = Some(text),
            Said::Error { text } => self.errors.push(text),
            Said::ToolCall(call) => {
                match (touched_file(&call.tool, &call.input), call.input["command"].as_str()) {
                    (Some((file, true)), _) if call.result.is_some() && !call.is_error => {
                        self.files_changed.insert(file.into());
                    }
                    (_, Some(command)) if call.is_error && !call.refused => {
                        let output = clip(&call.result.unwrap_or_default(), 1000);
                        self.failed_commands.push(Failure { command: command.into(), output });
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn hear_audit(&mut self, row: &audit::Row, since: Timestamp) {
        self.last_active = self.last_active.max(Some(row.time));
        self.agent = row.agent_name.clone().or(self.agent.take());
        self.project = self.project.take().or(row.project.clone());
        self.blocked_ms += row.waited_ms.min(row.time.duration_since(since).as_millis() as u64);
        let what = claude::describe(&row.input);
        let ruling = Ruling {
            call: format!("{}({what})", row.tool.as_deref().unwrap_or_default()),
            rule: row.rule.clone(),
        };
        match (row.by, row.verdict) {
            (By::Rule, Verdict::Allow) => self.approved_by_rules.push(ruling),
            (By::Rule, Verdict::Deny) => self.denied_by_rules.push(ruling),
            _ => {}
        }
        // To Claude a denied command has failed, but it never ran.
        if row.verdict == Verdict::Deny
            && let Some(at) = self.failed_commands.iter().position(|failure| failure.command == what)
        {
            self.failed_commands.remove(at);
        }
    }

    fn text(&self, client: &Client) -> String {
        let project = self.project.as_deref();
        let file = |file: &String| {
            let inside = project.and_then(|project| std::path::Path::new(file).strip_prefix(project).ok());
            inside.map_or_else(|| file.clone(), |inside| inside.display().to_string())
        };
        let failure = |one: &Failure| format!("{}  → {}", clip(&one.command, WIDTH / 2), one.output);
        let rulings = |rulings: &[Ruling]| {
            let line = |one: &Ruling| match &one.rule {
                Some(rule) => format!("{}  [{rule}]", clip(&one.call, WIDTH / 2)),
                None => one.call.clone(),
            };
            rulings.iter().map(line).collect()
        };
        let blocked = SignedDuration::from_secs((self.blocked_ms / 1000) as i64);
        let sections: [(&str, Vec<String>); 9] = [
            ("Asked", self.asked.clone()),
            ("Changed", self.files_changed.iter().map(file).collect()),
            ("Failed", self.failed_commands.iter().map(failure).collect()),
            ("Errors", self.errors.clone()),
            ("Approved", rulings(&self.approved_by_rules)),
            ("Denied", rulings(&self.denied_by_rules)),
            ("Blocked", Vec::from_iter((!blocked.is_zero()).then(|| format!("{blocked:#}")))),
            ("Waits on", self.waiting_on.clone()),
            ("Said", Vec::from_iter(self.last_words.clone())),
        ];
        let facts = [
            self.agent.clone(),
            Some(short(&self.session_id).into()),
            Some(folder(project, client)),
            Some(self.state.map_or_else(|| format!("until {}", minute(self.last_active)), name_of)),
            Some(dollars(&self.cost)),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let mut text = format!(
            "{}\n{}\n",
            clip(&one_line(self.title.as_deref().unwrap_or("Untitled")), WIDTH),
            one_line(&facts)
        );
        for (mut label, lines) in sections {
            let width = if label == "Said" { 3 * WIDTH } else { WIDTH };
            let more = (lines.len() > LISTED).then(|| format!("and {} more", lines.len() - LISTED));
            for line in lines.iter().take(LISTED).chain(&more) {
                text += &format!("  {:9} {}\n", std::mem::take(&mut label), clip(&one_line(line), width));
            }
        }
        text
    }
}

impl Digest {
    /// `told` has the rows that an earlier session had, since a fork repeats those of its original.
    fn read(&self, transcript: &Transcript, source: PathBuf, story: &mut Story, told: &mut HashSet<String>) {
        let (mut conversation, mut summary) = (Conversation::default(), Summary::default());
        let is_main = transcript.subagent.is_none();
        let read = read_rows(&source, &mut Cursor::default(), |row| {
            let Ok(row) = row else { return summary.damaged_rows += 1 };
            summary.take(&row, &transcript.session);
            let is_main = is_main && !row.sidechain;
            if row.at < Some(self.since) || row.uuid.clone().is_none_or(|uuid| told.insert(uuid)) {
                let recent = conversation.take(row).into_iter().filter(|item| item.time >= Some(self.since));
                recent.for_each(|item| story.hear(item, is_main));
            }
        });
        read.unwrap_or_else(|error| warn(format!("{} is left out: {error}", source.display())));
        warn_of_damage(summary.damaged_rows);
        if is_main {
            story.title = summary.name().map(Into::into);
        }
    }

    fn stories(&self, store: &Store, client: &Client) -> Result<Vec<Story>> {
        let (since, prices) = (self.since.as_millisecond(), Rulebook::load(&client.paths).config.price);
        let (mut stories, mut told) = (Vec::new(), HashSet::new());
        for (session, (spent, _)) in store.sessions.iter().zip(store.spending(since..i64::MAX)?) {
            let (session_id, project) = (session.id().into(), session.project().map(Into::into));
            let mut story = Story { session_id, project, cost: spent.cost(&prices), ..Story::default() };
            let recent = |transcript: &Transcript| transcript.modified() >= since;
            if session.transcripts.iter().any(recent)
                && self.project.as_ref().is_none_or(|only| only.is(session))
            {
                for transcript in
                    session.transcripts.iter().filter(|one| recent(one) || one.subagent.is_none())
                {
                    if let Some(source) = transcript.source(&store.folder) {
                        self.read(transcript, source, &mut story, &mut told);
                    }
                    let replied =
                        super::moment(transcript.replied).filter(|_| story.cost.usage != Default::default());
                    story.last_active = story.last_active.max(replied);
                }
            }
            stories.push(story);
        }
        Ok(stories)
    }

    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let mut stories = Store::ask(client, Need::Totals, |store| self.stories(store, client)).await?;
        let agents: Vec<Agent> = client.call(&Call::Agents { claude_dir: None }).await?;
        let inbox: Vec<Request> = client.call(&Call::Inbox).await?;
        fn story_of<'a>(stories: &'a mut Vec<Story>, session: &str) -> &'a mut Story {
            let at = stories.iter().rposition(|story| story.session_id == session).unwrap_or_else(|| {
                stories.push(Story { session_id: session.into(), ..Story::default() });
                stories.len() - 1
            });
            &mut stories[at]
        }
        for row in audit::newest_first(&client.paths, Some(self.since)).collect::<Vec<_>>().iter().rev() {
            story_of(&mut stories, row.session_id.as_ref().unwrap_or(&row.agent)).hear_audit(row, self.since);
        }
        for agent in agents {
            let story = story_of(&mut stories, agent.session_id.as_ref().unwrap_or(&agent.id));
            if story.state.is_none() || agent.state != State::Exited {
                (story.agent, story.state) = (Some(agent.name), Some(agent.state));
            }
            story.project = story.project.take().or(agent.project);
            for request in inbox.iter().filter(|request| request.agent == agent.id) {
                story.blocked_ms +=
                    Timestamp::now().duration_since(request.since.max(self.since)).as_millis().max(0) as u64;
                story.waiting_on.push(request.summary.clone());
                story.last_active = story.last_active.max(Some(request.since));
            }
        }
        let wanted = |story: &Story| {
            self.project.as_ref().is_none_or(|only| story.project.as_ref().is_some_and(|its| only.names(its)))
        };
        stories.retain(|story| story.last_active.is_some() && wanted(story));
        stories.sort_by_key(|story| (story.waiting_on.is_empty(), std::cmp::Reverse(story.last_active)));
        out.print(&stories, |stories| {
            let opening =
                format!("{} since {}.", counted(stories.len(), "session"), minute(Some(self.since)));
            stories.iter().fold(opening + "\n", |text, story| text + "\n" + &story.text(client))
        })
    }
}
