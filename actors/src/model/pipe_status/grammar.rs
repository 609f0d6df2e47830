//! Whether a line can be added to a shell line with no effect on it. In doubt the answer is no.
//!
//! It must be complete, or the added line would become part of it. And it must not end in a simple command, for which
//! bash gives up its own process.

/// Whether `line` is complete, and ends in a pipeline or in a compound command that has one.
pub fn ends_in_pipeline(line: &[u8]) -> bool {
    let mut reader = Reader { rest: line, documents: Vec::new(), depth: 0 };
    let ends_in_pipeline = reader.commands(None) == Some(true);
    ends_in_pipeline && reader.documents.is_empty()
}

const MAX_DEPTH: u32 = 32;

/// Each method returns `None` for what is unfinished or not understood.
struct Reader<'a> {
    rest: &'a [u8],
    /// The here-documents that begin on the next line: the word that ends each, and whether tabs may precede it.
    documents: Vec<(Vec<u8>, bool)>,
    depth: u32,
}

/// What is known of a list of commands so far.
#[derive(Default)]
struct List<'a> {
    /// The words of the simple command that is being read.
    words: Vec<&'a [u8]>,
    /// An operator has yet to get its right side.
    is_open: bool,
    after_pipe: bool,
    has_pipe: bool,
    ends_in_pipeline: bool,
    compounds: u32,
}

impl<'a> List<'a> {
    fn word(&mut self, word: &'a [u8]) -> Option<()> {
        self.is_open = false;
        match (self.words.first().copied(), word) {
            (None, b"if" | b"while" | b"until" | b"{") => self.compounds += 1,
            (None, b"then" | b"elif" | b"else" | b"do" | b"!" | b"time") => {}
            (None, b"fi" | b"done" | b"}") => {
                (self.compounds, self.after_pipe) = (self.compounds.checked_sub(1)?, self.has_pipe);
                self.words.push(word);
            }
            (None, b"for" | b"select") => {
                self.compounds += 1;
                self.words.push(word);
            }
            (None, b"case" | b"function" | b"coproc" | b"alias") => return None,
            // These would show the added line.
            (Some(b"set"), [b'-', flags @ ..]) if flags.contains(&b'v') => return None,
            (Some(b"set"), b"verbose") => return None,
            _ if word.starts_with(b"BASH_XTRACEFD=") => return None,
            _ => self.words.push(word),
        }
        Some(())
    }

    fn end_command(&mut self) {
        if !std::mem::take(&mut self.words).is_empty() {
            self.ends_in_pipeline = std::mem::take(&mut self.after_pipe);
        }
    }
}

impl<'a> Reader<'a> {
    fn skip(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn line(&mut self) -> &'a [u8] {
        let line;
        (line, self.rest) = self.rest.split_at(self.rest.iter().take_while(|&&byte| byte != b'\n').count());
        line
    }

    /// Reads through `closer`, or to the end. Returns whether the commands end in a pipeline.
    fn commands(&mut self, closer: Option<u8>) -> Option<bool> {
        let mut list = List::default();
        while self.rest.first() != closer.as_ref() {
            if self.skip(" ") || self.skip("\t") || self.skip("\\\n") {
            } else if self.skip("#") {
                self.line();
            } else if self.skip("\n") {
                list.end_command();
                self.skip_documents()?;
            } else if self.skip("&&") || self.skip("||") {
                list.end_command();
                list.is_open = true;
            } else if self.skip("|&") || self.skip("|") {
                list.end_command();
                (list.is_open, list.after_pipe, list.has_pipe) = (true, true, true);
            } else if ["<<<", "&>", ">&", "<&", ">|"].iter().any(|redirection| self.skip(redirection)) {
            } else if self.skip("<<") {
                self.begin_document()?;
            } else if self.skip("<") || self.skip(">") {
            } else if self.skip(";") {
                list.end_command();
            } else if self.skip("&") {
                list.end_command();
                list.ends_in_pipeline = false;
            } else if self.skip("(") {
                let is_empty = self.rest.starts_with(b")");
                self.nested(|reader| reader.commands(Some(b')')))?;
                // After `name()` comes the function's body, which begins as a command does.
                if is_empty { list.words.clear() } else { list.word(b"()")? }
            } else {
                list.word(self.word()?)?;
            }
        }
        self.next();
        list.end_command();
        (!list.is_open && list.compounds == 0).then_some(list.ends_in_pipeline)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
        read(self).map(|_| self.depth -= 1)
    }

    /// With its quotes.
    fn word(&mut self) -> Option<&'a [u8]> {
        let start = self.rest;
        while self.rest.first().is_some_and(|byte| !b" \t\n;&|<>()".contains(byte)) {
            self.part(false)?;
        }
        Some(&start[..start.len() - self.rest.len()]).filter(|word| !word.is_empty())
    }

    /// One character, or one quoted text or substitution.
    fn part(&mut self, in_double_quotes: bool) -> Option<()> {
        match self.next()? {
            b'\\' => self.next().map(drop),
            b'`' => self.escaped_through(b'`'),
            b'$' if self.skip("(") => self.nested(|reader| reader.commands(Some(b')'))),
            b'$' if self.skip("{") => self.parts_through("}", in_double_quotes),
            _ if in_double_quotes => Some(()),
            b'$' if self.skip("'") => self.escaped_through(b'\''),
            b'"' => self.parts_through("\"", true),
            b'\'' => std::iter::from_fn(|| self.next()).find(|&byte| byte == b'\'').map(drop),
            _ => Some(()),
        }
    }

    fn parts_through(&mut self, closer: &str, in_double_quotes: bool) -> Option<()> {
        self.nested(|reader| {
            while !reader.skip(closer) {
                reader.part(in_double_quotes)?;
            }
            Some(())
        })
    }

    fn escaped_through(&mut self, closer: u8) -> Option<()> {
        loop {
            match self.next()? {
                b'\\' => self.next().map(drop)?,
                byte if byte == closer => return Some(()),
                _ => {}
            }
        }
    }

    fn begin_document(&mut self) -> Option<()> {
        let strips_tabs = self.skip("-");
        while self.skip(" ") || self.skip("\t") {}
        let end: Vec<u8> = match self.word()? {
            [b'\'', end @ .., b'\''] | [b'"', end @ .., b'"'] | [b'\\', end @ ..] | end => end.into(),
        };
        let is_plain = !end.iter().any(|byte| b"'\"\\$`".contains(byte));
        is_plain.then(|| self.documents.push((end, strips_tabs)))
    }

    fn skip_documents(&mut self) -> Option<()> {
        for (end, strips_tabs) in std::mem::take(&mut self.documents) {
            let mut is_continued = false;
            loop {
                let line = self.line();
                let has_newline = self.skip("\n");
                let tabs = line.iter().take_while(|&&byte| strips_tabs && byte == b'\t').count();
                match line[tabs..] == end {
                    // Whether a backslash joins it to the line before depends on how the word was quoted.
                    true if is_continued => return None,
                    true => break,
                    false if has_newline => is_continued = line.ends_with(b"\\"),
                    false => return None,
                }
            }
        }
        Some(())
    }
}
