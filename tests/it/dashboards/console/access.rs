//! Who gets in, and what they may do.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::Link;
use crate::http::address;
use crate::support::{Client, Home, Run, eventually_some, require};

const OVERVIEW: &str = "/console/api/overview";
const SIGN_IN: &str = "/console/api/sign-in";

fn is_admitted(client: &Client) -> bool {
    client.open("GET", OVERVIEW, "").head().status == 200
}

/// The link that `taskward console` hands to `$BROWSER`, and the one that it prints.
pub fn launched_and_printed(home: &Home) -> (Link, Link) {
    let (program, arguments) = (home.dir().join("browser"), home.dir().join("arguments"));
    // By a shell, as a file that this process has had open for writing may still be busy.
    home.program("sh").args(["-c", "cat >browser; chmod +x browser"]).feed("#!/bin/sh\necho \"$@\" >arguments").ok();
    let printed = home.command(&["console"]).env("BROWSER", program).run().ok();
    let launched = eventually_some("it runs", || fs::read_to_string(&arguments).ok().filter(|it| it.ends_with('\n')));
    (Link::parse(&launched), Link::parse(&printed))
}

#[test]
fn a_link_signs_in_once_and_its_code_is_no_key() {
    let home = Home::new();
    let ran = home.run(&["console"]);
    assert!(ran.stderr.contains("open this link in a browser"), "{ran:?}");
    let link = Link::parse(&ran.ok());
    assert!(link.address.ip().is_loopback());
    assert!(!is_admitted(&link.signed_out()));
    assert!(!is_admitted(&link.signed_out().header("Authorization", &format!("Bearer {}", link.code))));
    link.signed_out().post(SIGN_IN, json!({"code": ""})).error(401, "unauthorized");
    assert!(is_admitted(&link.sign_in()));
    link.signed_out().post(SIGN_IN, json!({"code": link.code})).error(401, "unauthorized");
    assert_eq!(fs::metadata(home.root().join("console.json")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_browser_gets_a_link_of_its_own_and_a_missing_browser_leaves_the_printed_one() {
    let home = Home::new();
    let (launched, printed) = launched_and_printed(&home);
    assert_eq!(launched.address, printed.address);
    assert!(is_admitted(&launched.sign_in()) && is_admitted(&printed.sign_in()));

    let ran = home.command(&["console"]).env("BROWSER", "no-such-browser").run();
    assert!(ran.stderr.contains("cannot run no-such-browser"), "{ran:?}");
    assert!(is_admitted(&Link::parse(&ran.ok()).sign_in()));
}

#[test]
fn another_user_can_use_neither_the_link_in_the_process_list_nor_a_key() {
    // Only root can be two users. The tests of `credentials` and `os::loopback` cover the parts.
    if !nix::unistd::geteuid().is_root() || !require("curl", "curl") {
        return;
    }
    let home = Home::new();
    let (launched, printed) = launched_and_printed(&home);
    let as_nobody = |path: &str, key: &str, code: &str| {
        let mut curl = home.program("curl");
        curl.uid(65_534).current_dir("/").args(["-qs", "-o", "/dev/null", "-w", "%{http_code}", "-H"]);
        curl.arg(format!("Authorization: Bearer {key}")).arg("-d").arg(json!({"code": code}).to_string());
        curl.arg(format!("http://{}{path}", launched.address)).run().ok()
    };
    assert_eq!(as_nobody(SIGN_IN, "", &launched.code), "401");
    assert_eq!(as_nobody("/console/api/tasks/x/stop", &launched.key(), ""), "401");
    assert_eq!(as_nobody(SIGN_IN, "", &printed.code), "200");
}

#[test]
fn a_key_stops_reruns_and_restarts_but_sends_no_command_or_input_of_its_own() {
    let home = Home::with_config("[http]\nlisten = \"127.0.0.1:0\"");
    home.serve();
    let (id, link) = (home.start("sleep 600"), Link::new(&home));
    let key = format!("Bearer {}", link.key());
    let page = link.signed_out().header("Authorization", &key);
    let others = ["input", "signal", "resize"].map(|call| format!("/console/api/tasks/{id}/{call}"));
    for path in others.iter().map(String::as_str).chain(["/v1/tasks", "/console/api/tasks"]) {
        assert_eq!(page.post(path, json!({"command": "true"})).status, 404, "{path}");
    }
    let listen = Client::tcp(address(&home, "listen")).header("Authorization", &key);
    listen.post("/v1/tasks", json!({"command": "true"})).error(401, "unauthorized");
    assert!(!is_admitted(&listen));
    for call in ["rerun", "restart"] {
        let path = format!("/console/api/tasks/{id}/{call}");
        for body in [json!({"command": "true"}), json!({"stdin": "text"}), json!({"env": {"A": "b"}})] {
            page.post(&path, body).error(400, "invalid_request");
        }
        link.signed_out().post(&path, json!({})).error(401, "unauthorized");
        assert_eq!(page.post(&path, json!({})).json(201)["command"], "sleep 600");
    }
    for path in ["/console/api/usage", &format!("/console/api/tasks/{id}/output")] {
        link.signed_out().get(path).error(401, "unauthorized");
    }
    let id = home.start("sleep 600");
    assert_eq!(page.post(&format!("/console/api/tasks/{id}/stop"), json!({})).json(200)["status"], "cancelled");
}

#[test]
fn even_with_a_key_a_call_from_another_page_or_by_another_name_is_refused() {
    let home = Home::new();
    let link = Link::new(&home);
    let key = format!("Bearer {}", link.key());
    let page = link.signed_out().header("Authorization", &key);
    assert!(is_admitted(&page.header("Origin", &format!("http://{}", link.address))));
    let foreign = [("Origin", "http://127.0.0.1:1"), ("Origin", "null"), ("Sec-Fetch-Site", "same-site")];
    for (name, value) in foreign {
        page.header(name, value).get(OVERVIEW).error(403, "unauthorized");
    }
    let named = |host| Client::tcp(link.address).header("Host", host).header("Authorization", &key);
    assert!(is_admitted(&named("localhost:7421")));
    named("localhost.example").get("/console/").error(403, "unauthorized");
}

#[test]
fn the_port_and_its_keys_outlast_the_daemon_until_the_console_is_closed() {
    let home = Home::new();
    let link = Link::new(&home);
    let page = link.sign_in();
    home.crash();
    home.serve();
    let mut stream = page.open("GET", OVERVIEW, "");
    assert_eq!(stream.json_line()["total"], 0);
    assert_eq!(Link::new(&home).address, link.address);

    home.run(&["console", "--close"]).ok();
    assert_eq!(stream.finish().text(), "");
    assert!(TcpStream::connect(link.address).is_err());
    assert!(!home.root().join("console.json").exists());
    let again = Link::parse(&home.run(&["console", "--port", &link.address.port().to_string()]).ok());
    assert_eq!(again.address, link.address);
    assert!(!is_admitted(&page));
}

#[test]
fn a_port_that_is_taken_or_a_spoilt_file_costs_only_the_console() {
    let home = Home::new();
    let link = Link::new(&home);
    let page = link.sign_in();
    home.crash();
    let (taken, port) = (TcpListener::bind(link.address).unwrap(), link.address.port().to_string());
    home.serve();
    assert!(home.run(&["console", "--port", &port]).exits(125).stderr.contains("choose another port"));
    drop(taken);
    eventually_some("the port is free", || (home.run(&["console", "--port", &port]).code == 0).then_some(()));
    assert!(!is_admitted(&page));

    home.crash();
    fs::write(home.root().join("console.json"), "{").unwrap();
    home.serve();
    assert!(is_admitted(&Link::new(&home).sign_in()));
    assert!(home.served_stderr().contains("console.json"));
}

#[test]
fn every_file_of_the_page_is_built_in_and_confined() {
    let home = Home::new();
    let signed_out = Link::new(&home).signed_out();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/dashboards/console")).unwrap() {
        let (path, name) = entry.map(|it| (it.path(), it.file_name().into_string().unwrap())).unwrap();
        if !name.ends_with(".d.ts") {
            let reply = signed_out.get(&format!("/console/{}", name.replace("index.html", "")));
            assert!(reply.body == fs::read(path).unwrap(), "{name} is not served");
            assert!(reply.header("content-security-policy").unwrap().starts_with("default-src 'none';"));
        }
    }
}
