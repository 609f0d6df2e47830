//! The hint for a task that ended for want of input or a terminal.

use super::*;
use crate::support::require;

#[test]
fn a_task_that_found_no_input_or_terminal_is_pointed_to_pty() {
    let home = Home::new();
    let python = require("python3", "python3").then_some("python3 -c 'input(\"Name: \")'");
    let lines =
        ["read -rsp 'Password: ' x", "printf 'Continue? [y/N] '; head -1 | grep y", "stty -echo", ": </dev/tty"];
    for line in lines.into_iter().chain(python) {
        let ended = Ended::of(&home, &[], line);
        assert!(ended.element("hint").contains("`pty`"), "{line}");
        assert_eq!(ended.result["hints"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn other_failures_a_success_and_a_task_on_a_terminal_get_no_hint() {
    let home = Home::new();
    for (flags, line) in [(&[][..], "exit 1"), (&[], "ls /missing"), (&[], "tty; true"), (&["--pty"], "tty </dev/null")]
    {
        assert_eq!(Ended::of(&home, flags, line).result.get("hints"), None, "{line}");
    }
}
