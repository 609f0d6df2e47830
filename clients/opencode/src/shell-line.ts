/**
 * Finds the simple commands in a shell line, as OpenCode's `bash` tool does before it applies the user's rules.
 * Its parser is not open to plugins. Where this one is unsure it finds too many, which can only ask or refuse more.
 */

export interface Command {
  /** As written, with its assignments and redirections. */
  text: string;
  /** The program and its arguments, still quoted. */
  words: string[];
}

const MAX_DEPTH = 64;
const KEYWORDS = new Set("! { } if then elif else fi while until do done time coproc".split(" "));
/** These begin a line whose words are data. */
const HEADINGS = new Set(["for", "select"]);
const ASSIGNMENT = /^[A-Za-z_]\w*(\[[^\]]*\])?\+?=/;
const REDIRECTION = /\d*(<<<|<<-|<<|&>>|&>|>>|>&|<&|<>|>\||[<>](?!\())/y;
const WORD_END = /[ \t\n;&|()<>]/;

/** The line has syntax that the parser does not follow. */
class Unsure extends Error {}

export function commandsOf(line: string): Command[] {
  const found: Command[] = [];
  try {
    new Parser(line, found, 0).list(false);
    return found;
  } catch (error) {
    if (!(error instanceof Unsure)) throw error;
    return [...found, ...everyPiece(line)];
  }
}

/** The whole line, and all that lies between two operators, whether or not they are quoted. */
function everyPiece(line: string): Command[] {
  return [
    line,
    ...line
      .replaceAll("\\\n", "")
      .split(/[;&|(){}`\n]/)
      .map(withoutLastBackslashes),
  ].flatMap((piece) => {
    const all = piece
      .replace(/(^|\s)(for|select)\s+\w+\s+do\s/, " ")
      .split(/\s+/)
      .filter(Boolean);
    const start = all.findIndex((word) => !KEYWORDS.has(word));
    if (start < 0) return [];
    const written = all.slice(start);
    const program = written.findIndex((word) => !ASSIGNMENT.test(word) && !/^\d*[<>]/.test(word));
    const words = program < 0 ? [] : written.slice(program).filter((word) => !/^\d*[<>]/.test(word));
    return [{ text: written.join(" "), words }];
  });
}

/** Those that escape a nested backquote. */
function withoutLastBackslashes(piece: string): string {
  return piece.replace(/(?<!\\)\\+$/, "");
}

interface HereDocument {
  command: Command;
  delimiter: string;
  stripsTabs: boolean;
}

class Parser {
  readonly #line: string;
  readonly #found: Command[];
  #depth: number;
  #at = 0;
  /** Those whose text begins after the next newline. */
  #hereDocuments: HereDocument[] = [];

  constructor(line: string, found: Command[], depth: number) {
    this.#line = line;
    this.#found = found;
    this.#depth = depth;
  }

  /** Reads commands up to the end, or past the parenthesis that closes this list. */
  list(isInParentheses: boolean): void {
    if (++this.#depth > MAX_DEPTH) throw new Unsure();
    for (;;) {
      this.#command();
      const operator = this.#line[this.#at++];
      if (operator === "(") this.#parentheses();
      if (operator === "\n") this.#readHereDocuments();
      if (operator !== undefined && operator !== ")") continue;
      if ((operator === ")") !== isInParentheses) throw new Unsure();
      this.#depth--;
      return;
    }
  }

  #parentheses(): void {
    // Arithmetic, in which << begins no here-document.
    if (this.#line[this.#at] === "(") throw new Unsure();
    this.list(true);
  }

  /** Reads up to the next operator. */
  #command(): void {
    const command: Command = { text: "", words: [] };
    let start: number | undefined;
    let end = 0;
    for (;;) {
      this.#match(/([ \t]|\\\n)*(#[^\n]*)?/y);
      const from = this.#at;
      const redirection = this.#match(REDIRECTION);
      if (redirection) this.#match(/[ \t]*/y);
      const word = this.#word();
      if (!redirection && !word) break;
      if (redirection && /^\d*<<-?$/.test(redirection)) {
        if (/[$`]/.test(word)) throw new Unsure();
        this.#hereDocuments.push({ command, delimiter: word, stripsTabs: redirection.endsWith("-") });
      }
      if (!redirection && start === undefined) {
        if (word === "case" || word === "function") throw new Unsure();
        if (KEYWORDS.has(word)) continue;
      }
      start ??= from;
      end = this.#at;
      if (!redirection && (command.words.length > 0 || !ASSIGNMENT.test(word))) command.words.push(word);
    }
    if (HEADINGS.has(command.words[0] ?? "")) {
      // `for x do COMMAND` has no operator before its body.
      if (command.words.includes("do")) throw new Unsure();
    } else if (command.words.length > 0) {
      command.text = this.#line.slice(start, end);
      this.#found.push(command);
    }
  }

  #word(): string {
    const start = this.#at;
    for (let char = this.#line[start]; char !== undefined; char = this.#line[this.#at]) {
      if (this.#match(/[<>]\(/y)) this.list(true);
      else if (WORD_END.test(char)) break;
      else if (this.#match(/'[^']*'|\$'(\\.|[^'\\])*'/sy)) continue;
      else if (char === "'") throw new Unsure();
      else if (char === '"') this.#doubleQuotes();
      else this.#expansionOrCharacter();
    }
    return this.#line.slice(start, this.#at).replaceAll("\\\n", "");
  }

  #doubleQuotes(): void {
    this.#at++;
    while (!this.#match(/"/y)) {
      if (this.#at >= this.#line.length) throw new Unsure();
      this.#expansionOrCharacter();
    }
  }

  #expansionOrCharacter(): void {
    if (this.#match(/\\.|\$\$|\$\{[^\s{}'"`$\\]*\}|\$\(\([\w\s+*/%-]*\)\)/sy)) return;
    if (this.#match(/\$[{[]/y)) throw new Unsure();
    if (this.#match(/\$\(/y)) {
      this.#parentheses();
    } else if (this.#line[this.#at] === "`") {
      const quoted = this.#match(/`[^`\\]*`/y);
      if (!quoted) throw new Unsure();
      new Parser(quoted.slice(1, -1), this.#found, this.#depth).list(false);
    } else {
      this.#at++;
    }
  }

  #readHereDocuments(): void {
    for (const { command, delimiter, stripsTabs } of this.#hereDocuments.splice(0)) {
      const [start, last] = [this.#at, unquoted(delimiter)];
      for (;;) {
        const line = this.#match(/[^\n]*\n?/y);
        if (!line || line.endsWith("\\\n")) throw new Unsure();
        if (line.replace(stripsTabs ? /^\t*|\n/g : /\n/, "") === last) break;
      }
      const body = this.#line.slice(start, this.#at);
      command.text += `\n${body.trimEnd()}`;
      if (last !== delimiter) continue;
      const expanded = new Parser(body, this.#found, this.#depth);
      while (expanded.#at < body.length) expanded.#expansionOrCharacter();
    }
  }

  /** Moves past a sticky pattern if it is next, and returns its text. */
  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const text = pattern.exec(this.#line)?.[0];
    this.#at += text?.length ?? 0;
    return text;
  }
}

export function unquoted(word: string): string {
  return word.replace(/['"\\]/g, "");
}
