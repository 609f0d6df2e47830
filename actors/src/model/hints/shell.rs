//! Just enough of the shell's grammar to tell commands from text. A misreading costs a hint, and nothing else.

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

const KEYWORDS: [&str; 11] = ["!", "{", "do", "elif", "else", "exec", "if", "then", "time", "until", "while"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Pipe,
    Background,
    Other,
}

pub struct Command {
    /// Without their quotes.
    words: Vec<String>,
    pub ending: Ending,
}

impl Command {
    fn invocation(&self) -> &[String] {
        let is_prefix = |word: &&String| KEYWORDS.contains(&word.as_str()) || word.contains('=');
        &self.words[self.words.iter().take_while(is_prefix).count()..]
    }

    /// Without its folder.
    pub fn program(&self) -> Option<&str> {
        self.invocation().first()?.rsplit('/').next()
    }

    pub fn arguments(&self) -> &[String] {
        self.invocation().get(1..).unwrap_or_default()
    }
}

/// A command that is being read.
#[derive(Default)]
struct Open {
    words: Vec<String>,
    word: String,
    in_double_quotes: bool,
}

struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    commands: Vec<Command>,
    open: Open,
    /// The commands that a parenthesis has interrupted.
    outer: Vec<Open>,
    /// The word that ends the here-document which begins on the next line.
    document_end: Option<String>,
}

/// The simple commands of `line`, in the order in which they end.
pub fn commands(line: &str) -> Vec<Command> {
    let (commands, open, outer, document_end) = Default::default();
    let mut reader = Reader { rest: line.chars().peekable(), commands, open, outer, document_end };
    while let Some(c) = reader.rest.next() {
        reader.read(c);
    }
    reader.end_command(Ending::Other);
    reader.commands
}

impl Reader<'_> {
    fn read(&mut self, c: char) {
        match c {
            '\\' => self.open.word.extend(self.rest.next().filter(|&escaped| escaped != '\n')),
            '"' => self.open.in_double_quotes ^= true,
            '$' if self.skip('(') => self.begin_parenthesis(),
            _ if self.open.in_double_quotes => self.open.word.push(c),
            '\'' => self.open.word.extend(self.rest.by_ref().take_while(|&c| c != '\'')),
            '#' if self.open.word.is_empty() => while self.rest.next_if(|&c| c != '\n').is_some() {},
            '(' => self.begin_parenthesis(),
            ')' => {
                self.end_command(Ending::Other);
                self.open = self.outer.pop().unwrap_or_default();
            }
            '<' if self.skip('<') => self.begin_document(),
            '<' | '>' if self.skip('&') => self.end_word(),
            '&' if self.skip('>') => self.end_word(),
            '&' | '|' if self.skip(c) => self.end_command(Ending::Other),
            '&' => self.end_command(Ending::Background),
            '|' => {
                self.skip('&');
                self.end_command(Ending::Pipe);
            }
            ';' | '`' => self.end_command(Ending::Other),
            '\n' => {
                self.end_command(Ending::Other);
                self.skip_document();
            }
            ' ' | '\t' | '\r' | '<' | '>' => self.end_word(),
            _ => self.open.word.push(c),
        }
    }

    fn skip(&mut self, expected: char) -> bool {
        self.rest.next_if_eq(&expected).is_some()
    }

    fn begin_parenthesis(&mut self) {
        // Stands in for what is inside, so that `(a; b) &` has a command to end.
        self.open.word.push_str("()");
        self.outer.push(take(&mut self.open));
    }

    fn begin_document(&mut self) {
        self.end_word();
        if !self.skip('<') {
            while self.rest.next_if(|c| "- \t'\"\\".contains(*c)).is_some() {}
            let end = std::iter::from_fn(|| self.rest.next_if(|&c| c.is_alphanumeric() || c == '_')).collect();
            self.rest.next_if(|c| "'\"".contains(*c));
            self.document_end = Some(end);
        }
    }

    fn skip_document(&mut self) {
        let Some(end) = self.document_end.take() else { return };
        while self.rest.peek().is_some() {
            if self.rest.by_ref().take_while(|&c| c != '\n').collect::<String>().trim() == end {
                return;
            }
        }
    }

    fn end_word(&mut self) {
        self.open.words.extend(Some(take(&mut self.open.word)).filter(|word| !word.is_empty()));
    }

    fn end_command(&mut self, ending: Ending) {
        self.end_word();
        if !self.open.words.is_empty() {
            self.commands.push(Command { words: take(&mut self.open.words), ending });
        }
    }
}
