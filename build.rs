//! Links the program at a fixed address. Every CLI call would otherwise spend half its time relocating it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Only this package's program: a host that embeds the library links as it likes.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
