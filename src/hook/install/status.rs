//! What a host's settings say of an installation.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::{Host, Setup, file, json};

pub enum Status {
    Absent,
    /// The hooks, or the adapter, name this program, which is not there.
    ProgramMissing(String),
    /// The host runs no hook, because of this setting.
    SwitchedOff(&'static str),
    /// An install would change it.
    Outdated,
    /// Codex has not been told to run all the hooks.
    Untrusted,
    /// With the path of the program that it names, if that is not this one.
    Current(Option<String>),
}

/// One of Taskward's hooks in the settings.
struct Installed {
    program: String,
    /// The event, the group and the place in that group, as Codex writes them.
    position: String,
}

impl Setup {
    /// For a setup whose goal is to be installed. It changes nothing.
    pub fn status(&self) -> Result<Status> {
        if let Some(adapter) = self.adapter() {
            return adapter.status(&self.program);
        }
        let files = self.files()?;
        let [(hooks_file, _), rest @ ..] = &files[..] else { return Ok(Status::Absent) };
        let settings =
            file::read(hooks_file).and_then(|text| json::value(&text)).with_context(|| unreadable(hooks_file))?;
        let hooks = self.installed_hooks(&settings);
        let Some(Installed { program, .. }) = hooks.first() else { return Ok(Status::Absent) };
        if file::is_gone(program) {
            return Ok(Status::ProgramMissing(program.clone()));
        }
        let codex = match (self.host, rest) {
            (Host::Codex, [(path, _)]) => read_toml(path).with_context(|| unreadable(path))?,
            _ => DocumentMut::new(),
        };
        let is_off = |table: Option<&Item>, key| table.and_then(|table| table.get(key)?.as_bool()) == Some(false);
        let is_trusted = |hook: &Installed| {
            let key = format!("{}:{}", hooks_file.display(), hook.position);
            let state = codex.get("hooks").and_then(|hooks| hooks.get("state")?.get(key.as_str()));
            state.is_some_and(|state| state.get("trusted_hash").is_some()) && !is_off(state, "enabled")
        };
        Ok(match self.host {
            Host::Claude if settings["disableAllHooks"] == true => Status::SwitchedOff("disableAllHooks"),
            Host::Gemini if settings["hooksConfig"]["enabled"] == false => Status::SwitchedOff("hooksConfig.enabled"),
            Host::Codex if is_off(codex.get("features"), "hooks") => Status::SwitchedOff("features.hooks"),
            _ if !(Self { program: program.clone(), ..*self }).changes()?.is_empty() => Status::Outdated,
            Host::Codex if !hooks.iter().all(is_trusted) => Status::Untrusted,
            _ => Status::Current((*program != self.program).then(|| program.clone())),
        })
    }

    fn installed_hooks(&self, settings: &Value) -> Vec<Installed> {
        let mut found = Vec::new();
        for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
            for (group, handlers) in groups.as_array().into_iter().flatten().enumerate() {
                for (place, handler) in handlers["hooks"].as_array().into_iter().flatten().enumerate() {
                    let program = handler["command"].as_str().and_then(|command| self.own_program(command));
                    let position = format!("{}:{group}:{place}", snake_case(event));
                    found.extend(program.map(|program| Installed { program, position }));
                }
            }
        }
        found
    }
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn read_toml(path: &Path) -> Result<DocumentMut> {
    Ok(file::read(path)?.parse()?)
}

fn snake_case(name: &str) -> String {
    let marked: String = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c])).collect();
    marked.trim_start_matches('_').to_lowercase()
}
