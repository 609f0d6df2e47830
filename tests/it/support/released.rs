//! The released program, built from the repository's history for the tests of compatibility.
//!
//! It is built once and kept in `target/released/`. That folder may be copied to another checkout.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{BINARY, Home, Process, say_skipped, skip};

const COMMIT: &str = "dd730af3f6845ed1b8d918cbb8ace8f00633932a";
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

pub struct Released {
    /// A debug build with the `crash-points` feature, like today's program in these tests.
    pub program: PathBuf,
    /// The files of the released commit.
    pub source: PathBuf,
}

impl Released {
    /// The release, which the first call may have to build. Without git history, a test returns early or fails in CI.
    #[track_caller]
    pub fn get() -> Option<&'static Self> {
        if !cfg!(target_os = "linux") {
            say_skipped("the first release runs on Linux only");
            return None;
        }
        static RELEASED: LazyLock<Option<Released>> = LazyLock::new(Released::find_or_build);
        if RELEASED.is_none() {
            skip(&format!(
                "the released commit {COMMIT} is missing: install git, and test in a clone with full history"
            ));
        }
        RELEASED.as_ref()
    }

    /// Like [`Home::command`], for the released program.
    pub fn command(&self, home: &Home, args: &[&str]) -> Command {
        let mut command = home.program(&self.program);
        command.args(args);
        command
    }

    /// Like [`Home::serve`], for the released program.
    #[track_caller]
    pub fn serve(&self, home: &Home) -> Process {
        home.serve_as(&mut self.command(home, &["serve"]))
    }

    fn find_or_build() -> Option<Self> {
        let cache = profile_folder().with_file_name("released").join(&COMMIT[..7]);
        let released = Self { program: cache.join("taskward"), source: cache.join("source") };
        fs::create_dir_all(&cache).unwrap();
        // Another test process may be building it.
        let lock = File::create(cache.join("lock")).unwrap();
        lock.lock().unwrap();
        if !released.program.exists() {
            let found = git().args(["cat-file", "-e", COMMIT]).output();
            if !found.is_ok_and(|found| found.status.success()) {
                return None;
            }
            released.build(&cache.join("build"));
        }
        Some(released)
    }

    fn build(&self, scratch: &Path) {
        // An interrupted build may have left it.
        let _ = fs::remove_dir_all(scratch);
        let (archive, debug) = (scratch.join("source.tar"), scratch.join("debug"));
        for folder in [&debug, &self.source] {
            fs::create_dir_all(folder).unwrap();
        }
        run(git().args(["archive", COMMIT, "--output"]).arg(&archive));
        run(Command::new("tar").arg("-xf").arg(&archive).arg("-C").arg(&self.source));

        // Start from a copy of the compiled dependencies. In a shared target folder, cargo would take the released
        // crates and today's for the same.
        let compiled = ["deps", "build", ".fingerprint"].map(|name| profile_folder().join(name));
        run(Command::new("cp").arg("-a").args(compiled).arg(&debug));
        run(self.cargo(scratch).args(["clean", "--package", "taskward", "--package", "taskward-actors"]));
        // Building an example turns on the same features as the tests do, so the copied dependencies fit.
        run(self.cargo(scratch).args(["build", "--locked", "--bin", "taskward", "--example", "embed"]));

        fs::rename(debug.join("taskward"), &self.program).unwrap();
        fs::remove_dir_all(scratch).unwrap();
    }

    fn cargo(&self, target: &Path) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.source).env("CARGO_TARGET_DIR", target).env("CARGO_BUILD_BUILD_DIR", target);
        // `cargo test` sets these for the test. Build scripts that watch them would run again.
        let describes_this_package = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_this_package)) {
            cargo.env_remove(name);
        }
        cargo.env_remove("OUT_DIR");
        cargo
    }
}

/// Where cargo has put today's build, such as `target/debug`.
pub fn profile_folder() -> &'static Path {
    Path::new(BINARY).parent().unwrap()
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.current_dir(REPOSITORY);
    git
}

/// With no time limit, as a build can take minutes.
#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
