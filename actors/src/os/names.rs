//! Host name lookups in a program that is linked statically with glibc.

/// Restricts lookups to `/etc/hosts` and DNS. For any other source in `nsswitch.conf`, glibc would load one of the
/// system's shared libraries, which can crash a program that was linked against another version of glibc.
#[cfg(target_env = "gnu")]
pub fn use_built_in_sources() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    // SAFETY: both strings are terminated and live for ever, and glibc takes its own lock.
    unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
}
