//! A home on NFS. A test cannot mount one, so a preloaded library gives the answer that the kernel would.

use crate::support::{Home, Run, require};

const EVERYTHING_IS_NFS: &str = "
#define _GNU_SOURCE
#include <linux/magic.h>
#include <sys/vfs.h>
int statfs64(const char *path, struct statfs64 *found) {
    *found = (struct statfs64){.f_type = NFS_SUPER_MAGIC};
    return 0;
}";
const WARNING: &str = "is on a network file system";

#[test]
fn it_is_warned_of_with_the_cure_and_a_local_one_is_not() {
    if !require("cc", "gcc") {
        return;
    }
    let home = Home::new();
    home.program("cc").args(["-shared", "-fPIC", "-x", "c", "-o", "nfs.so", "-"]).feed(EVERYTHING_IS_NFS).ok();
    let on_nfs = |args| home.command(args).env("LD_PRELOAD", home.dir().join("nfs.so")).run();
    let daemons_log = || std::fs::read_to_string(home.root().join("daemon.log")).unwrap();
    assert!(!home.run(&["list"]).exits(0).stderr.contains(WARNING) && !daemons_log().contains(WARNING));
    home.run(&["shutdown"]).ok();

    for said in [on_nfs(&["list"]).exits(0).stderr, daemons_log(), on_nfs(&["doctor"]).stdout] {
        assert!(said.contains(WARNING) && said.contains("TASKWARD_HOME"), "{said}");
    }
}
