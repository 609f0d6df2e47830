//! The release's examples, compiled against today's library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Released, profile_folder};

/// The builds of a crate that cargo has left, newest first. There is one for each set of features.
fn builds_of(name: &str) -> Vec<PathBuf> {
    let is_build = |path: &PathBuf| {
        let file = path.file_name().unwrap().to_string_lossy();
        file.starts_with(&format!("lib{name}-")) && file.ends_with(".rlib")
    };
    let files = fs::read_dir(profile_folder().join("deps")).unwrap().map(|file| file.unwrap().path());
    let mut builds: Vec<_> = files.filter(is_build).collect();
    builds.sort_by_key(|path| std::cmp::Reverse(path.metadata().unwrap().modified().unwrap()));
    builds
}

/// Returns the compiler's errors, if there are any. Deprecated names are allowed.
fn check(example: &Path, taskward: &Path, tokio: &Path) -> Option<String> {
    let scratch = tempfile::tempdir().unwrap();
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc.args(["--edition=2024", "--emit=metadata", "--cap-lints=allow", "--out-dir"]).arg(scratch.path());
    rustc.arg(format!("-Ldependency={}", profile_folder().join("deps").display()));
    rustc.arg(format!("--extern=taskward={}", taskward.display())).arg(format!("--extern=tokio={}", tokio.display()));
    let output = rustc.arg(example).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn the_released_examples_compile_against_todays_library() {
    let Some(released) = Released::get() else { return };
    let (taskward, tokios) = (&builds_of("taskward")[0], builds_of("tokio"));
    for name in ["embed", "survive"] {
        let example = released.source.join(format!("examples/{name}.rs"));
        // Not every build of tokio has the features that an example needs.
        let errors: Option<Vec<_>> = tokios.iter().map(|tokio| check(&example, taskward, tokio)).collect();
        assert!(errors.is_none(), "{name}.rs no longer compiles:\n{}", errors.unwrap().concat());
    }
}
