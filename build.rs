//! Links the program statically, at a fixed address. A CLI call would otherwise spend half its time in the loader,
//! and each keeper would hold the pages that the loader wrote to.
//!
//! It is done here because `cargo install` reads no `.cargo/config.toml` of ours. A host that embeds the library links
//! as it likes.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::{env, fs};

/// Puts the code of the commonest calls side by side, which saves them page faults and cache misses.
const HOT_CODE: &str = "packaging/hot-code.ld";

/// The shared libraries that the standard library asks for, and the archives that stand in for each.
const STAND_INS: [(&str, &str); 7] = [
    ("c", "-l:libc.a -l:libgcc.a -l:libgcc_eh.a"),
    ("gcc_s", "-l:libgcc_eh.a"),
    ("dl", "-l:libdl.a"),
    ("m", "-l:libm.a"),
    ("pthread", "-l:libpthread.a"),
    ("rt", "-l:librt.a"),
    ("util", "-l:libutil.a"),
];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=TASKWARD_LINK_DYNAMIC");
    println!("cargo::rustc-check-cfg=cfg(static_glibc)");
    let is_left_to_rustc = setting("CARGO_CFG_TARGET_ENV") != "gnu"
        || setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
        || env::var_os("CARGO_FEATURE_CLI").is_none()
        || env::var_os("TASKWARD_LINK_DYNAMIC").is_some();
    if is_left_to_rustc {
        return Ok(());
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    if !has_static_libc() {
        println!("cargo::warning=there is no libc.a (package glibc-static), so `taskward` will start more slowly");
        return Ok(());
    }
    let scripts = PathBuf::from(setting("OUT_DIR"));
    for (library, archives) in STAND_INS {
        fs::write(scripts.join(format!("lib{library}.so")), format!("GROUP({archives})\n"))?;
    }
    println!("cargo::rustc-cfg=static_glibc");
    println!("cargo::rustc-link-arg-bins=-static");
    println!("cargo::rustc-link-arg-bins=-L{}", scripts.display());

    println!("cargo::rerun-if-changed={HOT_CODE}");
    if setting("OPT_LEVEL") != "0" && links_with_lld() {
        println!("cargo::rustc-link-arg-bins=-T{}/{HOT_CODE}", setting("CARGO_MANIFEST_DIR"));
    }
    Ok(())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// The official toolchain for x86-64 does, unless told otherwise. GNU ld takes minutes over the script, and mold refuses it.
fn links_with_lld() -> bool {
    let libraries = Command::new(setting("RUSTC")).args(["--print", "target-libdir"]).output();
    let has_lld = libraries.is_ok_and(|printed| path_in(&printed).with_file_name("bin/gcc-ld").exists());
    let is_told_otherwise =
        env::var_os("RUSTC_LINKER").is_some() || setting("CARGO_ENCODED_RUSTFLAGS").contains("link");
    has_lld && setting("TARGET") == "x86_64-unknown-linux-gnu" && !is_told_otherwise
}

/// The linker prints a full path only for a file that it has.
fn has_static_libc() -> bool {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let printed = Command::new(linker).arg("-print-file-name=libc.a").output();
    printed.is_ok_and(|printed| path_in(&printed).is_absolute())
}

fn path_in(printed: &Output) -> PathBuf {
    String::from_utf8_lossy(&printed.stdout).trim().into()
}
