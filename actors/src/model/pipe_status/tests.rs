use std::fs;
use std::process::{Command, Stdio};

use super::*;

/// Lines that end in a pipeline, and its codes.
const RECORDED: &[(&str, &str)] = &[
    ("(echo 'error: no'; exit 101) | tail -3", "101 0"),
    ("cd / && false 2>&1 |& cat | (exit 7)", "1 0 7"),
    ("yes | head -1;", "141 0"),
    ("false |\n  cat # a comment, with ' and \\", "1 0"),
    ("false \\\n | cat >/dev/null\n\n", "1 0"),
    ("cat <<'EOF' | (cat; exit 3) | cat\nit's | $here\nEOF", "0 3 0"),
    ("cat <<-A - <<B | cat\n\ta\n\tA\nb\nB\n", "0 0"),
    ("echo \"$(echo ')' | cat)\" ${x:-a|b} $'\\'' `echo a | cat` $((1 | 2)) | cat <(echo x) -", "0 0"),
    ("for n in 1 2; do (exit $n) | cat; done", "2 0"),
    ("if true; then { false | cat; }; fi", "1 0"),
    ("f() { return 4; }; f | while read -r x; do echo $x; done", "4 0"),
    ("set -eu; false | cat", "1 0"),
    ("set -e; ! true | cat", "0 0"),
    ("set -o pipefail; (exit 5) | cat", "5 0"),
    ("set -x; cat /dev/null | { :; } 2>/dev/null", "0 0"),
    ("set -aC; IFS=:; umask 777; trap 'echo $? $s $p $#; echo bye >&2; env' EXIT; true | (exit 9)", "0 9"),
    ("trap 'echo err $?' ERR; true | false", "0 1"),
    ("trap 'echo step >&2' DEBUG; false | true", "1 0"),
    ("printf() { echo no; }; exit() { echo no; }; false | true", "1 0"),
    ("echo $0 $LINENO $#\nno-such-program | cat", "127 0"),
    ("trap -p; ls /proc/self/fd; grep ^Sig[BI] /proc/self/status; env | sort", "0 0"),
    ("true | sh -c 'kill -TERM $$'", "0 143"),
    ("exec 2>&-; false | cat", "1 0"),
];

/// Lines that end in a pipeline, where the shell cannot write its codes.
const UNWRITTEN: &[&str] = &[
    "set -e; true | false",
    "exec sh -c 'kill -TERM $$'; true | cat",
    "kill -TERM $$ | cat",
    "exit 3; true | cat",
    "ulimit -f 0; false | cat",
];

const LEFT_ALONE: &[&str] = &[
    "make",
    "a || b",
    "a | b; c",
    "a | b && c",
    "a | b &",
    "a | b & # c | d",
    "a '|' \"|\" \\| ${x//|/ } $'\\'|' `b | c` $(d | e) >| f # |",
    "a |",
    "a | b &&",
    "a | b \\",
    "a | b 'c",
    "a | b \"$(c\"",
    "a | (b",
    "a | b)",
    "if a; then b | c",
    "a <<EOF | b",
    "a <<EOF | b\ntext\n EOF",
    "a <<EOF | b\ntext\\\nEOF",
    "a <<A <<B | b\nA",
    "a <<EOF\nb | c\nEOF",
    "case a in b|c) d;; esac",
    "set -ev\na | b",
];

fn bash(line: &OsText) -> std::process::Output {
    Command::new("bash").args(["-c", "--"]).arg(line.as_os_str()).stdin(Stdio::null()).output().unwrap()
}

#[test]
fn a_line_whose_codes_are_recorded_prints_and_exits_as_it_did() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("it's a $file");
    for (line, codes) in RECORDED.iter().copied().chain(UNWRITTEN.iter().map(|&line| (line, ""))) {
        let longer = recording(line.into(), &file);
        assert_ne!(longer.as_os_str(), line);
        assert_eq!(bash(&longer), bash(&line.into()), "{line}");
        assert_eq!(fs::read_to_string(&file).unwrap_or_default().trim_end(), codes, "{line}");
        let _ = fs::remove_file(&file);
    }
}

#[test]
fn a_line_that_is_unfinished_or_ends_in_no_pipeline_is_left_alone() {
    let (deep, long) = (format!("a | {}", "$(".repeat(100_000)), format!("a | b {}", "c".repeat(131_000)));
    for line in LEFT_ALONE.iter().chain([&&*deep, &&*long]) {
        assert_eq!(recording((*line).into(), Path::new("/file")).as_os_str(), *line);
    }
}

#[test]
fn a_failure_is_hidden_unless_it_is_a_sigpipe_or_the_exit_code() {
    for (written, exit_code) in [("101 0 ", 0), ("0 2 141 0", 0), ("101 1", 1), ("1 1", 1), ("3 4 0", 4)] {
        assert!(with_hidden_failure(written, exit_code).is_some(), "{written}");
    }
    for (written, exit_code) in [("0 0", 0), ("141 0", 0), ("0 1", 1), ("5 0", 5), ("1", 1), ("", 0), ("x 0", 0)] {
        assert_eq!(with_hidden_failure(written, exit_code), None, "{written}");
    }
}
