//! Editing JSON settings in place, so that their order, layout and comments stay.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde::de::IgnoredAny;

use super::{Event, Goal, Handler, Host, SERVER, Setup};
use crate::hook::gemini::SUBAGENT_TOOL;
use crate::mcp::environment::WITHHELD_BY_GEMINI;

type Part = fn(&Setup, &CstObject) -> Result<()>;

pub fn edit(setup: &Setup, text: &str, parts: &[Part]) -> Result<String> {
    // As strict as the host, which could not use the file. Only Gemini CLI allows comments, and the editor always does.
    if setup.host != Host::Gemini && !text.trim().is_empty() {
        serde_json::from_str::<IgnoredAny>(text)?;
    }
    let options = ParseOptions {
        allow_comments: true,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let document = CstRootNode::parse(&hide_surrogates(text), &options)?;
    if document.value().is_some() || setup.goal == Goal::Installed {
        let settings = document.object_value_or_create().context("it must hold a JSON object")?;
        parts.iter().try_for_each(|part| part(setup, &settings))?;
    }
    Ok(restore_surrogates(&document.to_string()))
}

/// What a settings file says. Null if it is empty.
pub fn value(text: &str) -> Result<serde_json::Value> {
    Ok(CstRootNode::parse(&hide_surrogates(text), &ParseOptions::default())?.to_serde_value().unwrap_or_default())
}

/// A host written in JavaScript may save half of a surrogate pair, such as `\ud83d`, which the parser refuses.
/// This turns it into `\uFDD0d83d`: the noncharacter U+FDD0, which no real text holds, and four plain characters.
fn hide_surrogates(text: &str) -> String {
    text.replace(r"\ud", r"\uFDD0d").replace(r"\uD", r"\uFDD0D")
}

fn restore_surrogates(text: &str) -> String {
    text.replace(r"\uFDD0d", r"\ud").replace(r"\uFDD0D", r"\uD")
}

pub fn hooks(setup: &Setup, settings: &CstObject) -> Result<()> {
    let mut missing = setup.handlers()?;
    // A hook that is right already stays where it is, as Codex trusts a hook by its position.
    let mut keeps = |key: &str, command: &str| {
        let found = missing.iter().position(|handler| handler.key == key && handler.command == command);
        found.map(|index| missing.remove(index)).is_some() || setup.own_program(command).is_none()
    };
    let mut removed = false;
    for event in settings.object_value("hooks").iter().flat_map(CstObject::properties) {
        let (Some(key), Some(groups)) = (event.decoded_name(), event.array_value()) else { continue };
        if retain_handlers(&groups, |command| keeps(&key, command)) && groups.elements().is_empty() {
            event.remove();
            removed = true;
        }
    }
    for handler in &missing {
        let groups = object(settings, "hooks")?.array_value_or_create(handler.key);
        let groups = groups.with_context(|| format!("`hooks.{}` must be a list", handler.key))?;
        let described = describe(handler, setup.host);
        groups.append(match matcher(handler.event, setup.host) {
            Some(matcher) => json!({"matcher": matcher, "hooks": [described]}),
            None => json!({"hooks": [described]}),
        });
    }
    if removed {
        remove_if_empty(settings, "hooks");
    }
    Ok(())
}

/// Removes the handlers that are not to be kept, and the groups that had no other. Returns whether it removed a group.
fn retain_handlers(groups: &CstArray, mut keeps: impl FnMut(&str) -> bool) -> bool {
    let count = groups.elements().len();
    for group in groups.elements() {
        let Some(handlers) = group.as_object().and_then(|group| group.array_value("hooks")) else { continue };
        let mut unwanted = handlers.elements();
        unwanted.retain(|handler| command_of(handler).is_some_and(|command| !keeps(&command)));
        if !unwanted.is_empty() && unwanted.len() == handlers.elements().len() {
            group.remove();
        } else {
            unwanted.into_iter().for_each(CstNode::remove);
        }
    }
    groups.elements().len() < count
}

fn command_of(handler: &CstNode) -> Option<String> {
    handler.as_object()?.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}

/// The tools that a hook runs for, unless it is all of them.
fn matcher(event: Event, host: Host) -> Option<String> {
    (event == Event::ToolStart).then(|| match host {
        Host::Gemini => format!("^{SUBAGENT_TOOL}$"),
        _ => format!("mcp__{SERVER}__.*"),
    })
}

fn describe(handler: &Handler, host: Host) -> CstInputValue {
    let command = handler.command.as_str();
    match (host, handler.event) {
        // About the longest that a JavaScript timer holds: 23 days.
        (_, Event::Idle) => json!({"type": "command", "command": command, "asyncRewake": true, "timeout": 2_000_000}),
        (Host::Gemini, event) => {
            json!({"name": (format!("{SERVER}-{event}")), "type": "command", "command": command, "timeout": 10_000})
        }
        // The most that Codex allows here.
        (Host::Codex, Event::SessionEnd) => json!({"type": "command", "command": command, "timeout": 3}),
        _ => json!({"type": "command", "command": command, "timeout": 10}),
    }
}

pub fn server(setup: &Setup, settings: &CstObject) -> Result<()> {
    if setup.goal == Goal::Removed {
        if let Some(server) = settings.object_value("mcpServers").and_then(|servers| servers.get(SERVER)) {
            server.remove();
            remove_if_empty(settings, "mcpServers");
        }
        return Ok(());
    }
    let server = object(&object(settings, "mcpServers")?, SERVER)?;
    let wanted = [
        ("command", serde_json::json!(setup.program), json!(setup.program.as_str())),
        ("args", serde_json::json!(["mcp"]), json!(["mcp"])),
    ];
    for (key, meaning, value) in wanted {
        match server.get(key) {
            Some(present) if present.to_serde_value() == Some(meaning) => {}
            Some(present) => present.set_value(value),
            None => _ = server.append(key, value),
        }
    }
    if setup.host == Host::Gemini {
        let variables = object(&server, "env")?;
        for name in WITHHELD_BY_GEMINI.iter().filter(|name| variables.get(name).is_none()) {
            variables.append(name, format!("${name}").into());
        }
    }
    Ok(())
}

fn object(parent: &CstObject, key: &str) -> Result<CstObject> {
    parent.object_value_or_create(key).with_context(|| format!("`{key}` must be an object"))
}

fn remove_if_empty(parent: &CstObject, key: &str) {
    let is_empty = parent.object_value(key).is_some_and(|object| object.properties().is_empty());
    if let Some(property) = parent.get(key).filter(|_| is_empty) {
        property.remove();
    }
}
