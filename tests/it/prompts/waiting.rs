use super::{NO_INPUT, PIPE, PTY, alarms, need_of, prompt_of};
use crate::support::{BINARY, Home, require};

/// Each case is the flags, the shell line, and the prompt.
#[track_caller]
fn assert_prompts(home: &Home, cases: &[(&[&str], &str, &str)]) {
    let tasks: Vec<_> = cases.iter().map(|(flags, line, _)| home.start_with(flags, line)).collect();
    for (task, (_, line, prompt)) in tasks.iter().zip(cases) {
        let need = need_of(home, task);
        assert_eq!((&need["prompt"], &need["can_answer"]), (&(*prompt).into(), &true.into()), "{line}");
        assert_eq!(alarms(home, task), 1, "{line}");
    }
}

#[test]
fn a_shell_that_reads_is_noticed_on_every_launcher() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    for launcher in ["--launcher=keeper", "--launcher=direct", "--launcher=tmux"] {
        if launcher.ends_with("tmux") && !require("tmux", "tmux") {
            continue;
        }
        let (pty, pipe) = (&[launcher, "--pty"][..], &[launcher, "--stdin-open"][..]);
        assert_prompts(
            &Home::new(),
            &[
                (pty, "read -rsp 'Password: ' x", "Password:"),
                (pty, "echo working; read -n1 -p 'Continue? [y/N] ' x", "Continue? [y/N]"),
                (pty, "read -t 600 -p 'Name: ' x </dev/tty", "Name:"),
                (pipe, "read -r x", ""),
                (pipe, "echo reading; cat | wc -l", "reading"),
                (&[launcher, "--stdin-open", "--stderr=separate"], "echo out; printf 'Key: ' >&2; read -r x", "Key:"),
            ],
        );
    }
}

#[test]
fn python_is_noticed_in_input_in_its_shell_and_in_pdb_within_a_server() {
    if !require("python3", "python3") {
        return;
    }
    let server = "import socket, threading; s = socket.create_server(('127.0.0.1', 0))
threading.Thread(target=s.accept).start(); breakpoint(); pass";
    assert_prompts(
        &Home::new(),
        &[
            (PTY, r#"python3 -c 'input("Your name: ")'"#, "Your name:"),
            (PIPE, r#"python3 -c 'input("Your name: ")'"#, "Your name:"),
            (PTY, r#"python3 -c 'import getpass; getpass.getpass()'"#, "Password:"),
            (PTY, "PYTHON_BASIC_REPL=1 python3", ">>>"),
            (PTY, &format!("python3 -c \"{server}\""), "(Pdb)"),
        ],
    );
}

#[test]
fn npm_init_and_a_menu_are_noticed() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    if !require("npm", "npm") {
        return;
    }
    let init = "mkdir -p app; cd app; npm init --offline --no-update-notifier";
    let menu = r#"node -e 'process.stdin.setRawMode(true).resume(); console.log("\x1b[?25lPick one\n> a\n  b")'"#;
    assert_prompts(
        &Home::new(),
        &[
            (PTY, init, "package name: (app)"),
            (PIPE, init, "package name: (app)"),
            (PTY, menu, "Pick one\n> a\n  b"),
            (&["--pty", "--service"], &menu.replace("Pick one", "Which?"), "Which?\n> a\n  b"),
        ],
    );
}

#[test]
fn a_pager_and_an_editor_are_named() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    if !require("less", "less") || !require("vim", "vim") {
        return;
    }
    assert_prompts(
        &Home::new(),
        &[
            (PTY, "seq 1000 | less", "[full screen: less]"),
            (PTY, "seq 1000 | more", "--More--"),
            (PTY, "vim notes.txt", "[full screen: vim notes.txt]"),
        ],
    );
}

#[test]
fn git_commit_in_vi_with_no_terminal_is_noticed_even_if_nothing_is_logged() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    if !require("git", "git") || !require("vim", "vim") {
        return;
    }
    let home = Home::new();
    let commit =
        "cd $(mktemp -dp .); git init -q; EDITOR=vim git -c user.name=a -c user.email=a@b commit --allow-empty";
    let cases = [(NO_INPUT, "", false), (NO_INPUT, " 2>&1 | tail -3", false), (PIPE, "", true)];
    let tasks = cases.map(|(flags, end, can_answer)| (home.start_with(flags, &format!("{commit}{end}")), can_answer));
    for (task, can_answer) in tasks {
        let prompt = prompt_of(&home, &task);
        assert!(prompt.starts_with("[full screen: vim ") && prompt.ends_with("COMMIT_EDITMSG]"), "{prompt}");
        assert_eq!(need_of(&home, &task)["can_answer"], can_answer);
    }
}

/// Like a setuid program, one that is not dumpable hides what it does from a daemon that may not trace every process.
#[test]
fn a_program_that_cannot_be_inspected_is_noticed_by_its_terminal() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    if !require("python3", "python3") || !require("setpriv", "util-linux") {
        return;
    }
    let home = Home::new();
    if nix::unistd::geteuid().is_root() {
        home.serve_as(home.program("setpriv").args(["--bounding-set=-all", "--inh-caps=-all", BINARY, "serve"]));
    }
    let hidden = |code: &str| {
        format!(
            "python3 -c 'import ctypes, getpass, select, time, tty; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); {code}'"
        )
    };
    let sleeper = home.start_with(PTY, &hidden(r#"print("Working: ", end=""); time.sleep(600)"#));
    super::quiet::wait_for_output(&home, &sleeper, "Working");
    assert_prompts(
        &home,
        &[
            (PTY, &hidden(r#"getpass.getpass("[sudo] password for me: ")"#), "[sudo] password for me:"),
            (PTY, &hidden("input()"), ""),
            (PTY, &hidden(r#"tty.setraw(0); print("Go on? ", end=""); select.select([0], [], [])"#), "Go on?"),
        ],
    );
    assert_eq!(alarms(&home, &sleeper), 0);
}
