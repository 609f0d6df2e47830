//! Keeping a prompt from attaching files.
//!
//! Claude Code and Gemini CLI replace `@path` in a prompt with that file, even with their tools off, unless a backslash
//! comes before it. A question, or another model's answer, could so send any of the user's files to a provider.

use std::borrow::Cow;

const NOTE: &str = "In this message a backslash was put before every at sign. Read it without them, and write none.";
/// The last part of each program's path, or of its npm package's name.
const PROGRAMS: [&str; 4] = ["claude", "claude-code", "gemini", "gemini-cli"];

/// The prompt as it is to be given to this shell line.
pub fn escaped_for<'a>(command: &str, prompt: &'a str) -> Cow<'a, str> {
    match prompt.contains('@') && expands_mentions(command) {
        true => format!("{NOTE}\n\n{}", prompt.replace('@', r"\@")).into(),
        false => prompt.into(),
    }
}

/// Errs towards yes, which costs only some backslashes.
fn expands_mentions(command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "'\"`;&|()<>".contains(c)).filter(|word| !word.is_empty());
    let names_program = |word: &str| {
        let without_version = word.rsplit('/').next().and_then(|name| name.split('@').next());
        without_version.is_some_and(|name| PROGRAMS.contains(&name))
    };
    let before = std::iter::once("").chain(words.clone());
    before.zip(words).any(|(before, word)| names_program(word) && !["-m", "--model"].contains(&before))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_recognised_wherever_it_stands_in_the_line_and_a_models_name_is_not() {
        for line in [
            "gemini",
            "claude -p --tools ''",
            "KEY=1 timeout 60 '/opt/my tools/gemini' -m pro",
            "cd /tmp&&gemini|cat",
            "npx -y @google/gemini-cli@0.72.0",
        ] {
            assert!(expands_mentions(line), "{line}");
        }
        for line in ["llm -m gemini", "llm -m claude-opus", "codex exec -", "ollama run gemma", "ask --model claude"] {
            assert!(!expands_mentions(line), "{line}");
        }
    }
}
