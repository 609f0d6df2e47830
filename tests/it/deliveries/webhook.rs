use std::fs;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::receiver::{Call, reply};
use super::*;
use crate::support::{Run, require, which};

const VERIFY: &str = "
import json, sys, standardwebhooks
call = json.load(sys.stdin)
standardwebhooks.Webhook(call['secret']).verify(call['body'], call['headers'])
";

/// In the test's own environment, which a version manager's `python3` may need.
fn python(script: &str) -> std::process::Command {
    let mut python = std::process::Command::new("python3");
    python.args(["-c", script]);
    python
}

#[test]
fn the_body_is_the_event_itself() {
    let receiver = Receiver::accepting();
    let home = serving(&webhook("hook", &format!("{}/in?from=ci", receiver.url()), ""));
    finish(&home, json!({"name": AWKWARD, "argv": ["printf", "%s\\n\u{2028}", AWKWARD]}));

    let call = receiver.wait_for(1).remove(0);
    let event = call.json();
    assert_eq!((&*call.line, &*call.headers["content-type"]), ("POST /in?from=ci HTTP/1.1", "application/json"));
    assert_eq!(event, home.http().get("/v1/sessions/default/inbox").json(200)["notices"][0]);
    assert_eq!((event["id"].as_str(), &*call.subject()), (Some(&*call.headers["webhook-id"]), AWKWARD));
    assert_says(event["output"].as_str(), AWKWARD);
}

#[test]
fn the_python_library_verifies_each_attempt() {
    let is_installed = which("python3").is_some() && python("import standardwebhooks").run().code == 0;
    if !is_installed && !require("standardwebhooks", "it for python3, with .ci/install-delivery-tools") {
        return;
    }
    let mut replies = [reply("503 Busy\r\nRetry-After: 1")].into_iter();
    let receiver = Receiver::answering(move |_| replies.next().unwrap_or_else(|| reply("200 OK")));
    let home = serving(&webhook("hook", &receiver.url(), ""));
    finish(&home, json!({"name": AWKWARD, "command": "echo é🦀"}));

    let calls = receiver.wait_for(2);
    let verify = |call: &Call, body: &str| {
        python(VERIFY).feed(json!({"secret": SECRET, "headers": call.headers, "body": body}).to_string())
    };
    for call in &calls {
        verify(call, &call.body).ok();
        assert_says(Some(verify(call, &call.body.replace("succeeded", "failed")).stderr), "No matching signature");
    }
    assert_eq!(calls[0].headers["webhook-id"], calls[1].headers["webhook-id"]);
    assert_ne!(calls[0].headers["webhook-timestamp"], calls[1].headers["webhook-timestamp"]);
}

#[test]
fn a_secret_signs_alike_however_it_was_saved() {
    let receiver = Receiver::accepting();
    let from_variable = table("variable", "webhook", &format!("url = {:?}\nsecret_env = 'HOOK'", receiver.url()));
    let home = configured(&(webhook("file", &receiver.url(), "") + &from_variable));
    let text = format!("{SECRET}\r\n");
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("{SECRET}\n").into_bytes(), format!("\u{feff}{text}").into_bytes(), utf16] {
        fs::write(home.root().join("hook.secret"), saved).unwrap();
        home.serve_as(home.command(&["serve"]).env("HOOK", &text));
        assert_eq!((trial(&home, "file"), trial(&home, "variable")), (None, None));
        home.crash();
    }
    let signer = standardwebhooks::Webhook::new(SECRET).unwrap();
    for Call { headers, body, .. } in receiver.wait_for(6) {
        let signed =
            signer.sign(&headers["webhook-id"], headers["webhook-timestamp"].parse().unwrap(), body.as_bytes());
        assert_eq!(headers["webhook-signature"], signed.unwrap());
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Receiver::accepting();
    let moved = reply(&format!("307 Moved\r\nLocation: {}", elsewhere.url()));
    let receiver = Receiver::answering(move |_| moved.clone());
    let home = serving(&webhook("hook", &receiver.url(), ""));
    assert_says(trial(&home, "hook"), "redirects are not followed");
    assert_eq!((receiver.count(), elsewhere.count()), (1, 0));
}

#[test]
fn a_reply_whose_body_never_ends_is_judged_by_its_status() {
    let receiver = Receiver::answering(|_| "HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\nand so on".into());
    let home = serving(&webhook("hook", &receiver.url(), "timeout = '1h'"));
    assert_eq!(trial(&home, "hook"), None);
}

#[test]
fn loopback_needs_neither_the_proxy_nor_certificates() {
    let (proxy, receiver) = (Receiver::accepting(), Receiver::accepting());
    let home = configured(&webhook("hook", &receiver.url(), ""));
    let mut serve = home.command(&["serve"]);
    serve.env("http_proxy", proxy.url()).env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", home.dir());
    home.serve_as(&mut serve);
    assert_eq!((trial(&home, "hook"), receiver.count(), proxy.count()), (None, 1, 0));
}

#[test]
fn https_reaches_only_a_server_that_the_system_trusts() {
    if !require("openssl", "openssl") {
        return;
    }
    let home = configured("");
    for name in ["server", "stranger"] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key \
             -out {name}.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        );
        home.program("openssl").args(arguments.split(' ')).run().ok();
    }
    let certificate = CertificateDer::from_pem_file(home.dir().join("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(home.dir().join("server.key")).unwrap();
    #[allow(deprecated, reason = "it uses ring, the one provider that is built")]
    let tls = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
    let receiver = Receiver::down().with_tls(tls).open(|_| reply("200 OK"));
    home.configure(webhook("hook", &receiver.url(), ""));

    home.serve_as(home.command(&["serve"]).env("SSL_CERT_FILE", "stranger.pem"));
    assert_says(trial(&home, "hook"), "certificate");
    assert_eq!(receiver.count(), 0);
    home.crash();
    home.serve_as(home.command(&["serve"]).env("SSL_CERT_FILE", "server.pem"));
    assert_eq!((trial(&home, "hook"), receiver.count()), (None, 1));
}

#[test]
fn any_other_host_needs_allow_http_and_goes_through_the_proxy() {
    let (proxy, receiver) = (Receiver::accepting(), Receiver::accepting());
    // Not a loopback address, yet a direct call would still reach only this receiver.
    let url = receiver.url().replace("127.0.0.1", "0.0.0.0");
    let home = configured(&(webhook("plain", &url, "") + &webhook("allowed", &url, "allow_http = true")));
    home.serve_as(home.command(&["serve"]).env("http_proxy", proxy.url()));
    assert_says(trial(&home, "plain"), "plain HTTP is only for loopback");
    assert_eq!((trial(&home, "allowed"), receiver.count(), proxy.count()), (None, 0, 1));
}
