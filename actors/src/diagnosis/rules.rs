//! What a line of output is, by the formats of compilers, test runners and other tools.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_automata::meta::{Cache, Regex};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, PatternSet};

use super::line;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Begins the report of an error.
    Failure,
    /// Names a test that failed. Its error follows.
    FailedTest,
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

impl Kind {
    pub fn is_failure(self) -> bool {
        matches!(self, Failure | FailedTest)
    }
}

use At::{Anywhere, Start};
use Kind::{Detail, FailedTest, Failure, Introduction, Mention, Progress, Suspect, Verdict, Warning};

/// Where in a line a rule looks.
#[derive(Clone, Copy, PartialEq)]
enum At {
    Start,
    Anywhere,
}

/// The first rule that matches decides. They see a line without its colours and its [`PREFIX`].
#[rustfmt::skip]
const RULES: &[(Kind, At, &str)] = &[
    // Passing and skipped tests, whatever their names, and the steps of a build.
    (Progress, Start, r"\s*(✓|✔|√|○|↓|ok\b|PASS(ED)?\b|--- (PASS|SKIP)|=== (RUN|PAUSE|CONT)|\[ *(OK|RUN|PASSED) *\]|\[\+\])"),
    (Progress, Start, r"\s*(Compiling|Checking|Download(ing|ed)|Install(ing|ed)|Fetching|Collecting|Unpacking|Setting up) "),
    (Progress, Start, r"\s*(Building|Running|Using|Requirement already|Selecting|Preparing to|Get:\d+|checking|copying|creating) "),
    (Progress, Start, r"\[ *\d+(%| ?/ ?\d+| of \d+)\] |make(\[\d+\])?: (Entering|Leaving)|\$ |\++ [a-z]+ "),
    (Progress, Start, r"(/usr/bin/)?(cc|gcc|g\+\+|c\+\+|clang(\+\+)?) +-|libtool: (compile|link)"),
    (Progress, Anywhere, r"(\.\. ?(ok|OK|ignored)|\s(PASSED|SKIPPED|XFAIL)( +\[ *\d+%\])?|\sPassed +[\d.]+ sec|' passed \(.*\)\.?)$"),

    // Stack frames, quoted source and notes.
    (Introduction, Start, r"In file included from |\s+from \S+:\d+[,:]$|\S+: (In|At) |\S*ld: \S+: in function |> {3}"),
    (Introduction, Start, r"\s*Traceback \(most recent|# [\w.-]+/\S+( \[.*\])?$|---- \S+ stdout ----$|# command-line-arguments"),
    (Failure, Start, r"E +(assert |[\w.]*(Error|Exception|Failed)\b|fixture )"),
    (Detail, Start, r#"\s*(at \S.*(\)|:\d+)( ~?\[.*\])?$|File ".*", line \d+, in |from \S+:\d+:in |# \S+:\d+|#\d+ +\S|\.\.\. \d+ more)"#),
    (Detail, Start, r"\s*(\d* *\|( |$)|> *\d+ *\||\d+\| |--> |= (note|help)|(note|help|hint): |❯ \S+( \S+)?:\d+)|E( {3}|$)"),
    (Detail, Start, r"\S+:\d+((:\d+)?: +(note: |required from)|$|: in \S+$|: ?\w*$)|(_ ){20}"),

    (Warning, Start, r"\W*(?i:warn(ing)?|deprecat\w+|npm warn)\b|w: |\S+[:)] +(?i:warning)\b|\s*\d+:\d+ +warning |\S+ \w+Warning: "),

    // A step's end, in the words of make, ninja, cargo, Maven, Gradle, Xcode, npm, a shell or a CI service.
    (Verdict, Start, r"g?make(\[\d+\])?: (\*\*\* .*Error \d|Target .* not remade)|\S+ recipe for target |ninja: build stopped"),
    (Verdict, Start, r"error: (could not compile|aborting due to|test failed, to rerun|build failed)|\*\* \w+ FAILED \*\*"),
    (Verdict, Start, r"(FAILURE: )?(?i:build fail(ed|ure))|FAIL(\s+\S+\s+[\d.]+s)?$|test result: FAILED"),
    (Mention, Start, r"(npm (ERR!|error)|\[ERROR\])\s*($|A complete log|This is (probably|most likely)|Failed at|Make sure|If you do)"),
    (Mention, Start, r"(npm ERR!|\[ERROR\])\s*(Tell the|You can|There is likely|Please |To see the|Re-run |For more |After corr|(-> )?\[Help)"),
    (Failure, Anywhere, r"undefined (reference to|symbol)|Undefined symbols|multiple definition of|ld: cannot find|No rule to make"),
    (Verdict, Anywhere, r"[Ee]xit(ed)?( with)?( exit| error)?( code| status| value)?[:= ]+\(?[1-9]|returned [1-9]\d* exit|ELIFECYCLE"),
    (Verdict, Anywhere, r"non-zero (code|status)|(failed with|error) code [1-9]"),

    // Compilers, linkers, linters and package managers.
    (Failure, Start, r"\s*((?i:fatal )?[Ee]rror( ?\[\w+\]| [A-Z]+\d+)?:|fatal:|e: |##\[error\]|::error\b|CMake Error|error during build)"),
    (Failure, Start, r"\s*(\d+:\d+ +error |ERROR in |ERROR: failed to (solve|build)|(PHP )?(Fatal|Parse) error: )|! [A-Z]\w+ "),
    (Failure, Start, r"\[(ERROR|error)\] +(\S+\.\w+:\[?\d+|Failed to execute goal)|\* What went wrong|\S+\.go:\d+:\d+: |\s*ERR_PNPM"),
    (Failure, Start, r"ERROR: (Could not|No matching|Cannot install|Failed building)|npm (ERR!|error) (code E[A-Z\d]+$|ERESOLVE)"),
    (Failure, Anywhere, r"(: +| - )(fatal |syntax |parse )?error( ?\[\w+\]| [A-Z]+\d+)?:"),

    // Test runners.
    (FailedTest, Start, r"\s*(--- FAIL|FAIL(ED)?(:| +\S)|not ok\b|\[ *(FAIL|FAILED|Fail) *\]|\[-\] |(✗|✘|✕|✖|×|●|❌|⨯) )"),
    (FailedTest, Start, r"\s*(\d+\) +\S|Failed \S+ \[|#\s+Failed test|(Failure|Error):$|Failure/Error:|Test Failed\b)"),
    (FailedTest, Start, r"_{3,} .* _{3,}$|ERROR: \w+ \(|\S+:\d+: Failure"),
    (FailedTest, Anywhere, r"\*\*\* ?(FAILED|Failed|Exception|Timeout)|<<< (FAILURE|ERROR)|\(FAILED - \d| FAIL(ED)?( +\[ *\d+%\]| \(|$)"),
    (Failure, Anywhere, r"[Aa]ssert\w*( `.*[`'])? [Ff]ailed|Failed assert|Assertion(Failed)?Error"),

    // Crashes.
    (Failure, Start, r"panic: |\s*\*\* \(\w|Exception in thread|Unhandled [Ee]xception|\s*(Uncaught )?([\w$]+\.)*[A-Z]\w*Error( \[\w+\])?: "),
    (Failure, Anywhere, r"panicked at|Segmentation fault|core dumped|ERROR: \w+Sanitizer|WARNING: DATA RACE"),

    // Counts.
    (Verdict, Anywhere, r"(^|[ (])[1-9]\d* (tests? |specs? |examples? )?(fail(ed|ing|ures?)|errors?|problems?|offenses?)\b"),
    (Verdict, Anywhere, r"([Ff]ail(ures|ed)|[Ee]rrors) ?[:=] *[1-9]"),
    (Progress, Anywhere, r"\b(0|[Nn]o|without) (tests? )?(fail(ed|ing|ures?)|[Ee]rrors?)\b|([Ff]ail(ures|ed)?|[Ee]rrors?) ?[:= ] *0\b"),

    (Suspect, Start, r"\s*(Caused by: )?([\w$]+(\.|::|\\))*\w*(Exception|Error|Failure)(:|$| in )|E: |npm (ERR!|error)"),
    (Suspect, Start, r"\W*(CRITICAL|(?i:error|fatal|fail(ed|ure|ures)?|cannot|can't|could not|couldn't|unable to|expected))\b"),
    (Suspect, Start, r"\s*\S+\.\w+(:\d+:\d+:?|:\d+:|\(\d+,\d+\):) +\S|Diff in |Would reformat"),
    (Suspect, Anywhere, r"\b(ERROR|FATAL|FAILED|FAILURE)\b|(Error|Exception|\berror): |Error\)$"),
    (Suspect, Anywhere, r"command not found|: not found|No such file|Permission denied|[Tt]imed out|[Oo]ut of memory|No space left"),
    (Suspect, Anywhere, r"Connection refused|\bKilled\b|\b[Aa]borted\b"),
    (Mention, Anywhere, r"[ (\[:]([Ee]rrors?|[Ff]ail(s|ed|ures?|ing)?|fatal|panic|[Ee]xception|crashed)($|[ :,!)\]]|\.( |$))"),
    (Mention, Anywhere, r"[Cc]annot |[Cc]ould not |[Uu]nable to |not found|[Ii]nvalid |[Uu]nexpected |[Uu]ndefined |[Mm]issing |mismatch"),
];

/// What CI services, docker and build tools put before each line of a program's output.
const PREFIX: &str = r"(([^\t]+\t[^\t]+\t)?\d{4}-\d\d-\d\dT[\d:.]+Z ?)?(#\d+ \d+\.\d+ |\[(info|INFO)\] ?|\[\d\d:\d\d:\d\d\] |[\w.-]+-\d+ +\| |[\w@/-]+:(build|test|lint|typecheck): )?";

/// Far from a log's end, only lines with a keyword are classed. The search is fast while they are few, and none has
/// fewer than four bytes. It looks for the first four, so those leave out what "error_count" has too.
const STRONG_KEYWORDS: &str = r"ror:|ror\[|r TS|FAIL|panic|undefined ref|ation fault";
const WEAK_KEYWORDS: &str = r"ERROR|ERR!|Fail|failed|fatal|xception|ror |not ok|not found|No such|\nE   |✗ |✕ |● | × ";

#[derive(Clone, Copy)]
pub enum Keywords {
    All,
    Strong,
}

/// The most shapes whose kind is remembered.
const MOST_KNOWN: usize = 1 << 14;
const NEW_SHAPE_EFFORT: usize = 8;

/// One automaton for all rules would take longer to build than a log takes to search. So only those for a line's start,
/// which soon part ways, share one.
struct Patterns {
    at_start: Regex,
    /// For each pattern of `at_start`, its index in [`RULES`].
    start_rules: Vec<usize>,
    anywhere: Vec<(usize, Regex)>,
    prefix: Regex,
    keywords: [Regex; 2],
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let build = |patterns: &[&str], kind| {
        let config = Regex::config().match_kind(kind).utf8_empty(false).which_captures(WhichCaptures::Implicit);
        let config = config.onepass(false).dfa(false).auto_prefilter(kind != MatchKind::All);
        let bytes = syntax::Config::new().unicode(false).utf8(false);
        Regex::builder().configure(config).syntax(bytes).build_many(patterns).expect("the rules are valid")
    };
    let one = |pattern| build(&[pattern], MatchKind::LeftmostFirst);
    let (start_rules, others): (Vec<_>, Vec<_>) = (0..RULES.len()).partition(|&rule| RULES[rule].1 == Start);
    Patterns {
        at_start: build(&start_rules.iter().map(|&rule| RULES[rule].2).collect::<Vec<_>>(), MatchKind::All),
        start_rules,
        anywhere: others.into_iter().map(|rule| (rule, one(RULES[rule].2))).collect(),
        prefix: one(PREFIX),
        keywords: [build(&[STRONG_KEYWORDS, WEAK_KEYWORDS], MatchKind::LeftmostFirst), one(STRONG_KEYWORDS)],
    }
});

/// Owns the searches' caches, so that an idle daemon does not keep them.
pub struct Classifier {
    at_start: Cache,
    anywhere: Vec<Cache>,
    prefix: Cache,
    keywords: [Cache; 2],
    matched: PatternSet,
    known: HashMap<u64, Kind>,
    /// The work done so far, in lines of a known shape.
    pub effort: usize,
}

impl Classifier {
    pub fn new() -> Self {
        Self {
            at_start: PATTERNS.at_start.create_cache(),
            anywhere: PATTERNS.anywhere.iter().map(|(_, regex)| regex.create_cache()).collect(),
            prefix: PATTERNS.prefix.create_cache(),
            keywords: PATTERNS.keywords.each_ref().map(Regex::create_cache),
            matched: PatternSet::new(PATTERNS.start_rules.len()),
            known: HashMap::new(),
            effort: 0,
        }
    }

    pub fn without_prefix<'a>(&mut self, line: &'a [u8]) -> &'a [u8] {
        let prefix = PATTERNS.prefix.search_half_with(&mut self.prefix, &Input::new(line).anchored(Anchored::Yes));
        &line[prefix.map_or(0, |end| end.offset())..]
    }

    /// Also returns the line's [`line::shape`].
    pub fn classify(&mut self, line: &[u8]) -> (Kind, u64) {
        let shape = line::shape(line);
        self.effort += 1 + line.len() / 128;
        if let Some(&kind) = self.known.get(&shape) {
            return (kind, shape);
        }
        if self.known.len() >= MOST_KNOWN {
            self.known.clear();
        }
        let kind = if line.trim_ascii().is_empty() { Kind::Blank } else { self.apply_rules(line) };
        self.effort += NEW_SHAPE_EFFORT * (1 + line.len() / 128);
        self.known.insert(shape, kind);
        (kind, shape)
    }

    fn apply_rules(&mut self, line: &[u8]) -> Kind {
        let (from_start, whole) = (Input::new(line).anchored(Anchored::Yes), Input::new(line).earliest(true));
        self.matched.clear();
        PATTERNS.at_start.which_overlapping_matches_with(&mut self.at_start, &from_start, &mut self.matched);
        let at_start = self.matched.iter().next().map_or(RULES.len(), |pattern| PATTERNS.start_rules[pattern]);
        let mut earlier =
            PATTERNS.anywhere.iter().zip(&mut self.anywhere).take_while(|((rule, _), _)| *rule < at_start);
        let first = earlier.find_map(|((rule, regex), cache)| regex.search_half_with(cache, &whole).map(|_| *rule));
        RULES.get(first.unwrap_or(at_start)).map_or(Kind::Other, |rule| rule.0)
    }

    /// The index of the last byte of the first keyword in `raw`.
    pub fn find_keyword(&mut self, raw: &[u8], keywords: Keywords) -> Option<usize> {
        let (regex, cache) = (&PATTERNS.keywords[keywords as usize], &mut self.keywords[keywords as usize]);
        regex.search_half_with(cache, &Input::new(raw)).map(|end| end.offset() - 1)
    }
}
