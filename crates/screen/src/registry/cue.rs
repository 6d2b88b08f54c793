//! What a fingerprint can mean. Parsers ask for these, so new wording for one needs no code.

use serde::{Deserialize, Serialize};

/// The part of the screen that a fingerprint belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// The row that shows work in progress, and the title.
    Spinner,
    /// The rows below the prompt box.
    StatusBar,
    /// The prompt box.
    Prompt,
    /// Claude's messages.
    Reply,
    /// Rules and dividers.
    Separator,
    /// Tool calls and their results.
    Tool,
    /// Dialogs and their options.
    Confirm,
    /// Failures and limits.
    Error,
}

macro_rules! cues {
    ($($category:ident { $($(#[$doc:meta])* $cue:ident,)* })*) => {
        /// What it means that a pattern matched: the `means` of a [`UserPattern`](crate::UserPattern).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Cue {
            $($($(#[$doc])* $cue,)*)*
        }

        impl Cue {
            /// Every cue.
            pub const ALL: &[Cue] = &[$($(Cue::$cue,)*)*];

            /// Where on the screen this cue belongs.
            pub fn category(self) -> Category {
                match self {
                    $($(Cue::$cue)|* => Category::$category,)*
                }
            }
        }
    };
}

cues! {
    Spinner {
        /// Glyph: starts the spinner row.
        Spinner,
        /// Glyph: starts the title while Claude works.
        TitleBusy,
        /// Glyph: starts the title otherwise.
        TitleResting,
        /// In the spinner row: the model is thinking.
        Thinking,
        /// In place of the spinner: the turn is over.
        TurnDone,
        /// In place of the spinner: the turn is over and `{count}` subagents still work.
        WaitingForAgents,
    }
    StatusBar {
        /// Shown only while a turn runs.
        InterruptHint,
        /// Shown below an empty prompt.
        IdleHint,
        /// Found only in the footer of versions that close every turn with a row of its own.
        ClosesTurns,
        /// Shown for a moment below an empty prompt, between the two keys that end Claude Code.
        ExitHint,
        /// Any other hint that Claude Code puts below the prompt.
        FooterHint,
        /// The permission mode is manual.
        ModeManual,
        /// The permission mode is accept-edits.
        ModeAcceptEdits,
        /// The permission mode is plan.
        ModePlan,
        /// The permission mode is auto.
        ModeAuto,
        /// The permission mode is bypass.
        ModeBypass,
        /// The permission mode is don't-ask.
        ModeDontAsk,
        /// The prompt is in vim's insert mode.
        VimInsert,
        /// The prompt is in another vim mode.
        VimNormal,
        /// `{count}` shells run in the background.
        BackgroundShells,
        /// `{count}` subagents run in the background.
        BackgroundAgents,
        /// The transcript view is open.
        TranscriptView,
        /// The conversation is scrolled up.
        Scrolled,
    }
    Prompt {
        /// Glyph: starts the prompt, a sent message or the selected option.
        Pointer,
        /// Text in the prompt that nobody typed.
        Placeholder,
        /// Below a message that waits for the turn to end.
        Queued,
        /// Claude Code's greeting.
        Banner,
    }
    Reply {
        /// Glyph: starts a reply or a tool call.
        Bullet,
        /// Glyph: starts a remark by Claude Code itself.
        Notice,
        /// The user stopped the turn.
        Interrupted,
    }
    Separator {
        /// Glyph: makes up a solid line.
        Rule,
        /// Glyph: makes up a dashed line.
        Divider,
        /// Glyph: the left corner of a box.
        Corner,
    }
    Tool {
        /// Glyph: starts a tool's result.
        Result,
        /// The tool is still running.
        ToolRunning,
        /// The tool has finished.
        ToolDone,
        /// The tool failed.
        ToolFailed,
        /// The call was refused or interrupted.
        ToolRejected,
        /// One row that stands for several calls.
        ToolSummary,
    }
    Confirm {
        /// The keys listed at the foot of a dialog.
        KeyHint,
        /// The hint that Tab adds a message to the selected option.
        AmendHint,
        /// The hint that Enter picks the selected option.
        SelectHint,
        /// The question of a permission dialog.
        PermissionDialog,
        /// The heading of one of Claude's questions.
        QuestionDialog,
        /// The heading or question of a plan dialog.
        PlanDialog,
        /// The heading or question of the folder trust dialog.
        TrustDialog,
        /// A screen that Claude Code puts up on its own, such as login.
        BlockingMenu,
        /// A menu that the user opened.
        UserMenu,
        /// A question answered with `y` or `n`.
        YesNo,
        /// A dialog waits below the scrolled view.
        HiddenDialog,
        /// A draft keeps the dialog from taking keys.
        DraftBlocks,
        /// Part of the dialog is out of view.
        Clipped,
        /// The request comes from a subagent.
        Subagent,
        /// Somebody meant this dialog to be seen.
        OnPurpose,
        /// In a path or an option: a file that Claude Code always asks about.
        ProtectedPath,
        /// An option that agrees to this request and nothing more.
        OptionYes,
        /// An option that also agrees to later requests.
        OptionLasting,
        /// An option that changes the permission mode or clears the context.
        OptionMode,
        /// An option that refuses.
        OptionNo,
        /// An option that takes text.
        OptionText,
        /// An option that hands in the answers.
        OptionSubmit,
        /// An option that leaves a question for the conversation.
        OptionChat,
        /// A row below an option that is no part of its label.
        OptionHint,
    }
    Error {
        /// The turn died.
        Error,
        /// A request failed and will be sent again.
        Retrying,
        /// A usage limit was reached.
        UsageLimit,
        /// A limit `{resets}` at some time.
        LimitResets,
    }
}

impl Cue {
    /// Whether the cue's patterns are single characters that start a row.
    pub fn is_glyph(self) -> bool {
        use Cue::*;
        matches!(
            self,
            Spinner | TitleBusy | TitleResting | Pointer | Bullet | Notice | Rule | Divider | Corner | Result
        )
    }
}

/// A set of cues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cues(u128);

impl Cues {
    pub fn has(self, cue: Cue) -> bool {
        self.0 >> cue as u32 & 1 == 1
    }

    pub fn any(self, cues: &[Cue]) -> bool {
        cues.iter().any(|&cue| self.has(cue))
    }

    pub fn add(&mut self, cue: Cue) {
        self.0 |= 1 << cue as u32;
    }
}

impl std::ops::BitOr for Cues {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
