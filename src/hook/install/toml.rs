//! Editing Codex's `config.toml` in place, so that its order, layout and comments stay.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value, value};

use super::{Goal, SERVER, Setup};
use crate::mcp::environment::withheld_by_codex;

const SERVERS: &str = "mcp_servers";

pub fn server(setup: &Setup, text: &str) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let before = document.to_string();
    match setup.goal {
        Goal::Installed => add(table(table(document.as_table_mut(), SERVERS)?, SERVER)?, &setup.program)?,
        Goal::Removed => _ = document.get_mut(SERVERS).and_then(Item::as_table_like_mut).map(|all| all.remove(SERVER)),
    }
    Ok(match document.to_string() {
        after if after == before => text.to_owned(),
        // The editor ends every line with a bare newline.
        after if text.contains("\r\n") => after.lines().flat_map(|line| [line, "\r\n"]).collect(),
        after => after,
    })
}

fn add(server: &mut dyn TableLike, program: &str) -> Result<()> {
    if server.get("command").and_then(Item::as_str) != Some(program) {
        server.insert("command", value(program));
    }
    let arguments = server.get("args").and_then(Item::as_array);
    if !arguments.is_some_and(|arguments| arguments.iter().map(|word| word.as_str()).eq([Some("mcp")])) {
        server.insert("args", value(Array::from_iter(["mcp"])));
    }
    let variables = server.entry("env_vars").or_insert(value(Array::new()));
    let variables = variables.as_array_mut().context("`env_vars` must be a list")?;
    for name in withheld_by_codex() {
        // An entry is a name, or a table with one.
        let is_it = |entry: &Value| {
            entry.as_inline_table().and_then(|table| table.get("name")).unwrap_or(entry).as_str() == Some(name)
        };
        if !variables.iter().any(is_it) {
            variables.push(name);
        }
    }
    Ok(())
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).with_context(|| format!("`{key}` must be a table"))
}
