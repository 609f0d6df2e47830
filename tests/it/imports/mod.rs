//! Imports point one way: no circle among sibling modules, whether they are files or folders.
//!
//! A use counts against the module that defines the item, through any re-exports. A module and its own children are not
//! siblings, so they may use each other. Test-only code is left out.

mod graph;
mod modules;

use std::fs;
use std::path::Path;

/// The root file of each crate that is checked.
const CRATES: &[&str] = &["src/main.rs", "actors/src/lib.rs"];

fn circles_in(root: &Path) -> Vec<String> {
    graph::circles(&modules::Modules::read(root).uses())
}

#[test]
fn no_sibling_modules_import_each_other_in_a_circle() {
    for root in CRATES {
        let circles = circles_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(root));
        assert!(circles.is_empty(), "import circles under {root}:\n{}", circles.join("\n"));
    }
}

#[test]
fn a_circle_is_found_however_its_last_import_is_written() {
    let circles_with = |last: &str| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("b")).unwrap();
        let files = [
            ("lib.rs", "mod a; mod b; mod c; pub use a::A as Renamed; pub use a::*;"),
            ("a.rs", "use crate::b::B; pub struct A;"),
            ("b/mod.rs", "mod inner; pub use inner::B;"),
            ("b/inner.rs", "pub struct B(super::super::c::C);"),
            ("c.rs", &format!("use anyhow::anyhow; pub struct C; {last}")),
        ];
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        circles_in(&folder.path().join("lib.rs"))
    };
    let imports = [
        "use crate::a::A;",
        "use super::{a::{self}, C as D};",
        "use crate::Renamed;",
        "use super::*; fn f(_: A) {}",
        "fn f() { let _ = crate::a::A; }",
        "fn f() { println!(\"{:?}\", (crate::a::A,)); }",
        "mod inline { use super::super::a::A; }",
    ];
    for import in imports {
        let circles = circles_with(import);
        assert!(circles.len() == 1 && circles[0].starts_with("a -> b -> c -> a"), "{import}: {circles:?}");
    }
    for harmless in ["", "#[cfg(test)] mod tests { use crate::a::A; }", "use super::*; fn f(a: u8) -> u8 { a }"] {
        assert_eq!(circles_with(harmless), [""; 0], "{harmless}");
    }
}
