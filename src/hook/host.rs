//! The agent hosts, and what each calls the moments at which it runs a hook.

use std::fmt;

use clap::ValueEnum;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Pi,
    #[value(name = "opencode")]
    OpenCode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Event {
    /// Link the conversation to a Taskward session
    #[value(alias = "SessionStart")]
    SessionStart,
    /// Give the agent its unread notices at the start of a turn
    #[value(aliases = ["UserPromptSubmit", "BeforeAgent"])]
    TurnStart,
    /// Keep a subagent from taking the main agent's notices (Claude Code, Gemini CLI)
    #[value(aliases = ["PreToolUse", "BeforeTool"])]
    ToolStart,
    /// Give the agent its unread notices after a tool call
    #[value(aliases = ["PostToolUse", "AfterTool"])]
    ToolEnd,
    /// Give the agent its unread notices after a failed tool call (Claude Code)
    #[value(alias = "PostToolUseFailure")]
    ToolFailed,
    /// Continue the turn if a notice should wake the agent, or else report the end of the turn
    #[value(aliases = ["Stop", "AfterAgent"])]
    TurnEnd,
    /// Report a turn that ended in an error (Claude Code)
    #[value(alias = "StopFailure")]
    TurnFailed,
    /// Wait for a notice, and wake the agent by exiting 2 (Claude Code)
    Idle,
    /// Keep or stop the session's tasks, as `on_session_end` in config.toml says
    #[value(alias = "SessionEnd")]
    SessionEnd,
}

impl Host {
    /// The host's name for the event, if it has that event.
    pub fn name_of(self, event: Event) -> Option<&'static str> {
        Some(match (self, event) {
            // Their adapters run within the host.
            (Self::Pi | Self::OpenCode, _) => return None,
            (_, Event::SessionStart) => "SessionStart",
            (_, Event::SessionEnd) => "SessionEnd",
            (Self::Gemini, Event::TurnStart) => "BeforeAgent",
            (Self::Gemini, Event::ToolStart) => "BeforeTool",
            (Self::Gemini, Event::ToolEnd) => "AfterTool",
            (Self::Gemini, Event::TurnEnd) => "AfterAgent",
            (_, Event::TurnStart) => "UserPromptSubmit",
            (_, Event::ToolEnd) => "PostToolUse",
            (_, Event::TurnEnd) | (Self::Claude, Event::Idle) => "Stop",
            (Self::Claude, Event::TurnFailed) => "StopFailure",
            (Self::Claude, Event::ToolStart) => "PreToolUse",
            (Self::Claude, Event::ToolFailed) => "PostToolUseFailure",
            (_, Event::ToolStart | Event::ToolFailed | Event::TurnFailed | Event::Idle) => return None,
        })
    }

    /// Whether one of its processes may hold several conversations at once.
    pub fn shares_its_process(self) -> bool {
        self == Self::Codex
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_word(self, f)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_word(self, f)
    }
}

fn write_word(value: &impl ValueEnum, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(value.to_possible_value().ok_or(fmt::Error)?.get_name())
}
