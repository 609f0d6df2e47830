//! What a line of output is, by the formats of compilers, test runners and other tools.

use std::sync::LazyLock;

use regex_automata::meta::{Cache, Regex};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, PatternSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Begins the report of an error or of a failed test.
    Failure,
    /// Reads like an error, but programs that go on to succeed write such lines too.
    Suspect,
    /// Only has a word such as "error" in it.
    Mention,
    /// Says that a step failed, and not why. The cause is above it.
    Verdict,
    /// Introduces the diagnostic below it, as "In function" does.
    Introduction,
    /// Part of a diagnostic: a stack frame, a line of source or a note.
    Detail,
    Warning,
    /// A passing test, or a step of a build.
    Progress,
    Blank,
    Other,
}

use Kind::{Detail, Failure, Introduction, Mention, Progress, Suspect, Verdict, Warning};

/// The first rule that matches decides. They see a line without its colours and its [`PREFIX`].
const RULES: &[(Kind, &str)] = &[
    // Passing and skipped tests, whatever their names.
    (Progress, r"^\s*(✓|✔|√|○|↓|ok\b|PASS(ED)?\b|--- (PASS|SKIP)|=== (RUN|PAUSE|CONT)|\[ *(OK|RUN|PASSED) *\]|\[\+\])"),
    (
        Progress,
        r"(\.\.\.? ?(ok|OK|ignored|skipped.*)|\s(PASSED|SKIPPED|XFAIL)\b.*|\sPassed\s+[\d.]+ sec|' (passed|started)\b.*)\s*$",
    ),
    (
        Progress,
        r"^\s*(Compiling|Checking|Download(ing|ed)|Install(ing|ed)|Fetching|Collecting|Unpacking|Setting up|Building|Running|Using|Requirement already|Selecting|Preparing to|Get:\d+|checking|copying|creating|inflating:) ",
    ),
    (
        Progress,
        r"^(\[ *\d+(%| ?/ ?\d+| of \d+)\] |make(\[\d+\])?: (Entering|Leaving)|(\S*/)?(cc|gcc|g\+\+|c\+\+|clang(\+\+)?|libtool:) +(-|compile|link)|\$ |\++ [a-z]+ )",
    ),
    // Stack frames, quoted source and notes.
    (
        Introduction,
        r"^(In file included from |\s+from \S+:\d+[,:]|\S+: (In|At) |.*: in function .*:$|\s*Traceback \(most recent|# [\w./-]+( \[.*\])?$|---- .* ----$)",
    ),
    (
        Detail,
        r#"^\s*(at \S.*(\)|:\d+)\s*(~?\[.*\])?$|File ".*", line \d+, in |\d* *\| |> *\d+ *\||--> |= (note|help)|(note|help|hint): |from \S+:\d+:in |# \S+:\d+|#\d+ +\S|\.\.\. \d+ more|❯ \S+( \S+)?:\d+)"#,
    ),
    (Detail, r"^\S+:\d+(:\d+)?: +(note: |required from)"),
    (
        Warning,
        r"^\W*(?i:warn(ing)?|deprecat\w+|npm warn|w:)(\W|$)|^(\S+ ?){1,3}[:)] +(?i:warning)\b|^\s*\d+:\d+ +warning |^\S+ \w*Warning: ",
    ),
    // A step's end, in the words of make, npm, cargo, Maven, Gradle, docker, a shell or a CI service.
    (
        Verdict,
        r"^\S*make(\[\d+\])?: (\*\*\* .*Error \d|Target .* not remade)|: recipe for target .* failed|^ninja: build stopped",
    ),
    (
        Verdict,
        r"^error: (could not compile|aborting due to|test failed, to rerun|build failed)|^(FAILURE: )?(?i:build fail(ed|ure))|^\*\* \w+ FAILED \*\*",
    ),
    (
        Verdict,
        r"(?i:exit(ed)?( with)?( (exit|error))?( code| status| value)?|non-zero (exit )?(code|status)|(failed with|error) code)[:= ]+\(?[1-9]|returned [1-9]\d* exit status|ELIFECYCLE",
    ),
    (
        Mention,
        r"^(npm (ERR!|error)|\[ERROR\])\s*($|A complete log|This is (probably|most likely)|Failed at|Make sure|If you do|Tell the|You can|There is likely|Please |To see the|Re-run |For more |After correcting|\[Help|-> \[Help)",
    ),
    // Compilers, linkers and linters.
    (
        Failure,
        r"^\s*((?i:fatal )?(error|Error)( ?\[\w+\]| [A-Z]+\d+)?:|fatal:|e: |##\[error\]|::error\b|✘ \[ERROR\]|CMake Error|error during build|ERROR in |ERROR: failed to (solve|build))",
    ),
    (
        Failure,
        r"[\w)]: +(?i:(fatal |syntax |parse )?error)( ?\[\w+\]| [A-Z]+\d+)?:|\d - error TS\d+|^\s*\d+:\d+ +error |^\[(ERROR|error)\] +\S+\.\w+:\[?\d+",
    ),
    (
        Failure,
        r"undefined (reference to|symbol)|Undefined symbols|multiple definition of|ld: cannot find|No rule to make target|^! [A-Z]\w+ |(PHP )?(Fatal|Parse) error: ",
    ),
    // Test runners.
    (
        Failure,
        r"^\s*(--- FAIL|FAIL(ED)?(:| +\S)|not ok\b|\[ *(FAIL|FAILED|Fail) *\]|\[-\] |(✗|✘|✕|✖|×|●|❌|⨯) |Failed \S+ \[|#\s+Failed test)",
    ),
    (
        Failure,
        r"^\s*\d+\) +\S|^_{3,} .* _{3,}$|^E   |^ERROR: \w+ \(|^\s*(Failure|Error):\s*$|Failure/Error:|^\S+:\d+: Failure|\(FAILED - \d",
    ),
    (
        Failure,
        r"\*\*\* FAILED|<<< (FAILURE|ERROR)|\*\*\*(Failed|Exception|Timeout)|\S +(\.\.\. )?(FAILED|FAIL)( +\[ *\d+%\]| \(.*\))?\s*$|^\* What went wrong",
    ),
    (Failure, r"(?i:assert(ion)?\w*( .*)? failed|failed assert)|Assertion(Failed)?Error\b|\bTest Failed\b"),
    // Crashes.
    (
        Failure,
        r"^panic: |panicked at|^\s*\*\* \(\w|Segmentation fault|core dumped|ERROR: \w+Sanitizer|WARNING: DATA RACE|^Exception in thread|Unhandled [Ee]xception",
    ),
    (Failure, r"^\s*(Uncaught )?([\w$]+\.)*[A-Z]\w*Error( \[\w+\])?: "),
    // Counts.
    (
        Verdict,
        r"(?i)(^|[\s(])[1-9]\d* (tests? |specs? |examples? )?(fail(ed|ing|ures?)|errors?|problems?|offenses?)\b|\b(failures|errors|failed) ?[:=] ?[1-9]",
    ),
    (Progress, r"(?i)\b(0|no|without) (tests? )?(fail(ed|ing|ures?)|errors?)\b|\b(fail(ures|ed)?|errors?) ?[:= ] *0\b"),
    (Suspect, r"^\s*(Caused by: )?([\w$]+(\.|::|\\))*\w*(Exception|Error|Failure)(:|$| in )|\(\w+(::\w+)*Error\)$"),
    (
        Suspect,
        r"^\W*(ERROR|FATAL|CRITICAL|(?i:error|fatal|fail(ed|ure|ures)?))\b|^E: |^npm (ERR!|error)|ERR_PNPM|\b(ERROR|FATAL|FAILED|FAILURE)\b|\w(Error|Exception): |\b(?i:error): ",
    ),
    (
        Suspect,
        r"(?i)command not found|: not found|no such file|permission denied|timed out|out of memory|no space left|connection refused|\bkilled\b|\baborted\b|^\W*(cannot|can't|could not|couldn't|unable to) ",
    ),
    (Suspect, r"^\s*\S+\.\w+(:\d+:\d+:?|:\d+:|\(\d+,\d+\):) +\S|^\s*(?i:expected)\b|^(Diff in|Would reformat)"),
    (
        Mention,
        r"(?i)(^|[\s(\[:])(errors?|fail(s|ed|ure|ures|ing)?|fatal|panic|exception|cannot|can't|could not|couldn't|unable to|not found|invalid|unexpected|undefined|missing|denied|crashed|timeout|mismatch)($|[\s:,!)\]]|\.(\s|$))",
    ),
];

/// What CI services, docker and build tools put before each line of a program's output.
const PREFIX: &str = r"(([^\t]+\t[^\t]+\t)?\d{4}-\d\d-\d\dT[\d:.]+Z ?)?(#\d+ \d+\.\d+ |\[(info|INFO)\] ?|\[\d\d:\d\d:\d\d\] |[\w.-]+-\d+ +\| |[\w@/-]+:(build|test|lint|typecheck): )?";

/// Far from a log's end, only lines with one of these are classed. A search for so few takes a fraction of the time.
const KEYWORDS: &str = "rror|RROR|ERR!|FAIL|Fail|faile|failu|fatal|FATAL|panic|xception|not ok|undefined |fault \\(|\
    ation fault|not found|No such|No rule|denied|\nE   |✗|✕|✖|×|●";

struct Patterns {
    rules: Regex,
    prefix: Regex,
    keywords: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let build = |patterns: &[&str], kind| {
        let config = Regex::config().match_kind(kind).utf8_empty(false).which_captures(WhichCaptures::Implicit);
        let bytes = syntax::Config::new().unicode(false).utf8(false);
        Regex::builder().configure(config).syntax(bytes).build_many(patterns).expect("the rules are valid")
    };
    Patterns {
        rules: build(&RULES.iter().map(|(_, pattern)| *pattern).collect::<Vec<_>>(), MatchKind::All),
        prefix: build(&[PREFIX], MatchKind::LeftmostFirst),
        keywords: build(&[KEYWORDS], MatchKind::LeftmostFirst),
    }
});

/// Owns the searches' caches, so that an idle daemon does not keep them.
pub struct Classifier {
    rules: Cache,
    prefix: Cache,
    keywords: Cache,
    matched: PatternSet,
}

impl Classifier {
    pub fn new() -> Self {
        Self {
            rules: PATTERNS.rules.create_cache(),
            prefix: PATTERNS.prefix.create_cache(),
            keywords: PATTERNS.keywords.create_cache(),
            matched: PatternSet::new(RULES.len()),
        }
    }

    pub fn without_prefix<'a>(&mut self, line: &'a [u8]) -> &'a [u8] {
        let prefix = PATTERNS.prefix.search_half_with(&mut self.prefix, &Input::new(line).anchored(Anchored::Yes));
        &line[prefix.map_or(0, |end| end.offset())..]
    }

    pub fn kind(&mut self, line: &[u8]) -> Kind {
        if line.trim_ascii().is_empty() {
            return Kind::Blank;
        }
        self.matched.clear();
        PATTERNS.rules.which_overlapping_matches_with(&mut self.rules, &Input::new(line), &mut self.matched);
        self.matched.iter().next().map_or(Kind::Other, |rule| RULES[rule].0)
    }

    /// The index of the last byte of the first keyword in `raw`.
    pub fn find_keyword(&mut self, raw: &[u8]) -> Option<usize> {
        PATTERNS.keywords.search_half_with(&mut self.keywords, &Input::new(raw)).map(|end| end.offset() - 1)
    }
}
