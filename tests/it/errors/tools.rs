//! Failures of real tools, whose causes come long before the end of their output.

use std::fs;
use std::path::Path;

use super::*;
use crate::support::{require, skip};

const INSTALL: &str = "it with .ci/install-build-tools";

fn project(files: &[(&str, &str)]) -> Home {
    let home = Home::new();
    for (name, text) in files {
        let path = home.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    home
}

fn repeated(count: u32, line: &str) -> String {
    (0..count).map(|number| line.replace('#', &number.to_string()) + "\n").collect()
}

/// Asserts that the notice has each of `causes`, which the output alone has not, and that line numbers are true.
/// Returns the text of the errors.
#[track_caller]
fn assert_explains(home: &Home, flags: &[&str], line: &str, causes: &[&str]) -> String {
    let ended = Ended::of(home, flags, line);
    let (notice, output) = (ended.element("errors").to_owned() + ended.element("output"), ended.element("output"));
    causes.iter().for_each(|cause| assert!(notice.contains(cause), "no {cause:?} in {}", ended.notice));
    assert!(!causes.iter().all(|cause| output.contains(cause)), "{output}");

    let log = fs::read(ended.result["log_path"].as_str().unwrap()).unwrap();
    let log = taskward_actors::shared::clean_text(&log);
    for error in ended.errors().as_array().unwrap() {
        let in_log = log.lines().skip(error["line"].as_u64().unwrap() as usize - 1);
        let mut pairs = error["text"].as_str().unwrap().lines().zip(in_log);
        assert!(pairs.all(|(shown, line)| line.starts_with(shown.trim_end_matches('…'))), "{error}");
    }
    ended.element("errors").to_owned()
}

#[test]
fn gcc_under_make_shows_both_errors_and_none_of_the_warnings() {
    if !require("make", "make") || !require("gcc", "gcc") {
        return;
    }
    let home = project(&[
        ("a.c", "int a(void) {\n  return missing_name + 1;\n}\n"),
        ("b.c", "#include \"absent.h\"\n"),
        ("warns.c", &repeated(40, "void f#(void) { int error_#; }")),
        (
            "Makefile",
            "all: a.o b.o warns.o\nwarns.o: | pause\npause: ; @while [ ! -e a.end -o ! -e b.end ]; do :; done\n\
            %.o: %.c\n\t@gcc -Wall -c $< 2>$*.txt; code=$$?; cat $*.txt; touch $*.end; exit $$code\n",
        ),
    ]);
    let causes = ["a.c:2:10: error:", "return missing_name + 1;", "absent.h: No such file"];
    assert!(!assert_explains(&home, &[], "make -k -j4", &causes).contains("warning"));
}

#[test]
fn cargo_shows_distinct_compile_errors_before_repeats_and_each_failed_test() {
    let mismatches = repeated(30, "pub fn f#() -> bool { # }");
    let tests = "#[test] fn a() { assert_eq!(1 + 1, 3, \"the sum is off\"); }\n\
        #[test] fn b() { (0..300).for_each(|n| println!(\"step {n}\")); None::<u8>.expect(\"no port is set\"); }";
    let home = project(&[
        ("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2021\"\n[workspace]\n"),
        ("src/lib.rs", &format!("{mismatches}pub fn g() {{ 1u8.absent(); }}\n{}", mismatches.replace("fn f", "fn h"))),
    ]);
    // The toolchain's own programs, as rustup finds no toolchain from another HOME.
    let tools = Path::new(env!("CARGO")).parent().unwrap().display();
    let cargo = format!("PATH='{tools}':$PATH cargo test --offline --lib -- --test-threads 1");
    assert_explains(&home, &[], &cargo, &["no method named `absent`", "src/lib.rs:31:", "src/lib.rs:1:"]);

    fs::write(home.dir().join("src/lib.rs"), tests).unwrap();
    assert_explains(&home, &[], &cargo, &["the sum is off\n  left: 2\n right: 3", "no port is set"]);
}

#[test]
fn pytest_shows_both_failures_and_no_passing_test() {
    if !require("pytest", INSTALL) {
        return;
    }
    let tests = repeated(60, "def test_error_#(): pass")
        + "def test_totals():\n    assert sum([1, 1]) == 3\n\
           def test_config():\n    for n in range(300): print('loading part', n)\n    {}['port']\n";
    let causes = ["assert sum([1, 1]) == 3", "test_a.py:62: AssertionError", "E       KeyError: 'port'"];
    assert!(!assert_explains(&project(&[("test_a.py", &tests)]), &[], "pytest -v", &causes).contains("PASSED"));
}

#[test]
fn tsc_shows_a_distinct_error_among_repeats_plainly_and_on_a_terminal() {
    if !require("tsc", INSTALL) {
        return;
    }
    let source = repeated(60, "const a#: number = '';") + "''.absent();\n" + &repeated(60, "const b#: number = '';");
    let home = project(&[("a.ts", &source)]);
    for flags in [&[][..], &["--pty"]] {
        assert_explains(&home, flags, "tsc --noEmit --lib es5 a.ts", &["Property 'absent' does not exist"]);
    }
}

#[test]
fn vitest_shows_distinct_failures_with_their_places() {
    if !require("vitest", INSTALL) {
        return;
    }
    let tests = "test('totals', () => expect(1 + 1).toBe(3));\ntest('config', () => null.port);\n".to_owned()
        + &repeated(15, "test('row #', () => expect(#).toBeNull());")
        + &repeated(60, "test('handles error #', () => {});");
    let causes = ["AssertionError: expected 2 to be 3", "a.test.js:1:", "Cannot read properties of null"];
    assert_explains(&project(&[("a.test.js", &tests)]), &[], "vitest run --globals --reporter verbose", &causes);
}

#[test]
fn maven_shows_the_compilers_errors_above_its_own_stack_trace() {
    let repository = "/usr/share/maven-repo";
    let has = |part| Path::new(repository).join(part).exists();
    if !require("mvn", INSTALL)
        || !has("org/apache/maven/plugins/maven-compiler-plugin/3.1")
        || !has("org/junit/junit-bom")
    {
        return skip(&format!("Maven's compiler plugin or JUnit 5 is missing: install {INSTALL}"));
    }
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId>\
        <version>1</version><properties><maven.compiler.release>11</maven.compiler.release></properties></project>";
    let home = project(&[("pom.xml", pom), ("src/main/java/A.java", "class A { int a() { return absent; } }")]);
    // A copy, as Maven writes to its repository. Debian has one version of the plugin, and older numbers lead to it.
    let line = format!(
        "cp -rs {repository} repository; version=$(ls repository/org/apache/maven/plugins/maven-compiler-plugin | sort -V | tail -1)
         mvn -B -o -e -Dmaven.repo.local=repository org.apache.maven.plugins:maven-compiler-plugin:$version:compile"
    );
    assert_explains(&home, &[], &line, &["A.java:[1,28] cannot find symbol", "variable absent"]);
}
