//! Against a real ntfy server.

use std::net::{Ipv4Addr, SocketAddr};

use super::*;
use crate::support::{Client, Run, Running, require};

const TOKEN: &str = "tk_0123456789abcdefghijklmnopqrs";

/// Anyone may read its topics, and write those that begin with `open`. The others take [`TOKEN`].
struct Server {
    address: SocketAddr,
    _running: Running,
}

impl Server {
    fn start(home: &Home) -> Option<Self> {
        require("ntfy", "the ntfy server, with .ci/install-delivery-tools").then_some(())?;
        let password_hash = format!("$2a$10${}", "x".repeat(53));
        let settings = json!({
            "listen-http": "127.0.0.1:0",
            "auth-file": home.dir().join("users.db"),
            "auth-default-access": "read-only",
            "auth-users": [format!("owner:{password_hash}:admin")],
            "auth-tokens": [format!("owner:{TOKEN}")],
            "auth-access": ["*:open*:read-write"],
        });
        fs::write(home.dir().join("ntfy.yml"), settings.to_string()).unwrap();
        let running = home.program("ntfy").args(["serve", "--config", "ntfy.yml"]).begin();
        let port = eventually_some("ntfy listens", || {
            assert!(running.process.is_alive(), "ntfy exited: {}", running.stderr());
            listening_port(running.process.pid)
        });
        Some(Self { address: (Ipv4Addr::LOCALHOST, port).into(), _running: running })
    }

    #[track_caller]
    fn messages(&self, topic: &str, count: usize) -> Vec<Value> {
        let mut stream = Client::tcp(self.address).open("GET", &format!("/{topic}/json?since=all"), "");
        std::iter::repeat_with(|| stream.json_line()).filter(|line| line["event"] == "message").take(count).collect()
    }
}

/// ntfy does not say which port it was given.
fn listening_port(pid: i32) -> Option<u16> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).ok()?;
    let open: Vec<_> = descriptors.filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok()).collect();
    fs::read_to_string(format!("/proc/{pid}/net/tcp")).ok()?.lines().find_map(|line| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let is_its_listener = fields[3] == "0A" && open.contains(&format!("socket:[{}]", fields[9]).into());
        u16::from_str_radix(fields[1].split_once(':')?.1, 16).ok().filter(|_| is_its_listener)
    })
}

#[test]
fn the_server_shows_each_ending_with_a_priority_by_its_status() {
    let home = Home::new();
    let Some(server) = Server::start(&home) else { return };
    home.configure(table("phone", "ntfy", &format!("url = 'http://{}/open-builds/'", server.address)));
    home.serve();
    finish(&home, json!({"name": AWKWARD, "argv": ["echo", "-E", AWKWARD]}));
    finish(&home, json!({"name": "tests", "command": "exit 3"}));
    home.http().post("/v1/tasks", json!({"name": "server", "command": "sleep 600"})).json(201);
    home.http().post("/v1/stop", json!({})).json(200);
    home.http().post("/v1/notify", json!({"summary": "Mended it.", "duration_secs": 90})).json(200);
    status_when(&home, "phone", "delivered", 4);

    let messages = server.messages("open-builds", 4);
    let heads: Value = messages.iter().map(|message| json!([message["title"], message["priority"]])).collect();
    let first = format!("{AWKWARD} succeeded");
    assert_eq!(heads, json!([[first, 3], ["tests failed", 4], ["server was cancelled", 2], ["Turn finished", 3]]));
    assert_says(messages[0]["message"].as_str(), &format!("\n{AWKWARD}"));
    assert_says(messages[1]["message"].as_str(), "code 3");
    assert_eq!(messages[3]["message"], "took 1m 30s\nMended it.");
}

#[test]
fn a_protected_topic_takes_the_token() {
    let home = Home::new();
    let Some(server) = Server::start(&home) else { return };
    let keys = format!("url = 'http://{}'\ntopic = 'private'\n", server.address);
    home.configure(table("without", "ntfy", &keys) + &table("with", "ntfy", &(keys.clone() + "token_file = 'tk'")));
    fs::write(home.root().join("tk"), format!("{TOKEN}\r\n")).unwrap();
    home.serve();
    assert_says(trial(&home, "without"), "403 Forbidden; check the secret or token");
    assert_eq!(trial(&home, "with"), None);
    assert_eq!(server.messages("private", 1)[0]["title"], "Taskward test");
}

#[test]
fn long_output_of_any_characters_keeps_its_end_within_the_limits() {
    let home = Home::new();
    let Some(server) = Server::start(&home) else { return };
    home.configure(table("phone", "ntfy", &format!("url = 'http://{}/open'", server.address)));
    home.serve();
    let fillers = ["a", "🦀", "\"", "\\", "<", "\n", "=?"];
    for filler in fillers {
        let (name, output) = (format!("x{}", filler.repeat(200)), filler.repeat(9000) + "the end");
        let argv = json!(["printf", "%s", output]);
        finish(&home, json!({"name": name, "session": "🦀".repeat(200), "argv": argv, "notice_chars": 50000}));
    }
    assert_eq!(status_when(&home, "phone", "state", "idle")["last_error"], Value::Null);
    for (message, filler) in server.messages("open", fillers.len()).iter().zip(fillers) {
        let text = message["message"].as_str().unwrap();
        assert!(text.contains("\n…") && text.ends_with(&(filler.repeat(800) + "the end")), "{message}");
    }
}

#[test]
fn a_server_under_a_path_is_posted_to_at_its_root() {
    let receiver = Receiver::accepting();
    let home = serving(&table("phone", "ntfy", &format!("url = '{}/ntfy/builds?auth=x'", receiver.url())));
    assert_eq!(trial(&home, "phone"), None);
    let call = receiver.calls().remove(0);
    assert_eq!((&*call.line, &call.json()["topic"]), ("POST /ntfy/?auth=x HTTP/1.1", &json!("builds")));
}
