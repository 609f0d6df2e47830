//! Logins, TLS, and the permissions that the manual gives.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use serde_json::json;

use super::*;
use crate::support::{Run, require};

/// The server's configuration from the manual's section on permissions.
pub fn manual_config() -> &'static str {
    include_str!("../../../docs/fleet.md").split_once("```conf\n").unwrap().1.split_once("```").unwrap().0
}

pub fn serve_with(nats: &mut Nats, config: &str) {
    nats.configure(config);
    nats.variables = &[("WORKER_PASSWORD", "for-workers"), ("LAPTOP_PASSWORD", "for-laptop")];
    nats.launch();
}

pub fn with_password(nats: &Nats, name: &str, user: &str, password: &str, rest: &str) -> Home {
    let home = configured(&[nats], name, &format!("user = {user:?}\npassword_file = 'nats.password'\n{rest}"));
    fs::write(home.root().join("nats.password"), format!("{password}\r\n")).unwrap();
    home
}

#[track_caller]
fn refusal(home: &Home, pool: &str) -> String {
    let refusal = home.run(&["run", "--pool", pool, "--", "true"]).exits(125).stderr;
    assert_eq!(home.run(&["run", "--wait", "--", "echo local"]).ok(), "local\n");
    refusal
}

#[test]
fn the_manuals_permissions_let_a_submitter_use_its_own_pool_and_no_other() {
    let Some(mut nats) = Nats::stopped() else { return };
    serve_with(&mut nats, manual_config());
    let delivery = "pools = ['build', 'deploy']\n[[delivery]]\nname = 'bus'\nkind = 'nats'";
    let worker = with_password(&nats, "one", "worker", "for-workers", delivery);
    let laptop = with_password(&nats, "laptop", "laptop", "for-laptop", SHORT_SILENCE);
    [&worker, &laptop].into_iter().for_each(join);

    assert_eq!(laptop.run(&["run", "--wait", "--pool", "build", "--", "seq 100000"]).ok().lines().count(), 100_000);
    let task = running(&laptop, "sleep 600");
    worker.run(&["fleet", "drain"]).ok();
    let queued = laptop.start_with(POOL, "true");
    laptop.run(&["stop", &task, &queued]);
    for task in [&task, &queued] {
        await_field(&laptop, task, "status", "cancelled");
    }
    for home in [&laptop, &worker] {
        let listed = home.run(&["fleet", "nodes"]).ok();
        assert!(listed.lines().count() == 3 && !listed.contains("silent"), "{listed}");
    }
    worker.run(&["notify", "test"]).ok();
    assert!(!nats.log().contains("Violation"));

    assert_says(&refusal(&laptop, "deploy"), "NATS does not allow");
    assert_says(&laptop.run(&["fleet", "drain", "--undo", "one"]).exits(125).stderr, "NATS does not allow");
    assert_says(&refusal(&with_password(&nats, "desk", "laptop", "for-laptop", ""), "build"), "NATS does not allow");
    let wrong = refusal(&with_password(&nats, "laptop", "laptop", "hunter2", ""), "build");
    assert!(wrong.contains("authorization") && !wrong.contains("hunter2"), "{wrong}");
    assert_eq!(all_tasks(&worker).len(), 2);
}

#[test]
fn the_manuals_permissions_let_a_log_be_streamed_in_many_pieces_and_across_pauses() {
    // The second has the laptop run the task too, so its replies depend on `allow_responses` alone.
    let laptop_works = manual_config()
        .replace("  publish: [\n    \"taskward.pool.build.*.laptop\",", "  publish: [\"$JS.>\", \"taskward.pool.>\",")
        .replace("subscribe: [\"taskward.node.laptop.ask.*\",", "subscribe: [\"taskward.>\",");
    for (config, [on_worker, on_laptop]) in [(manual_config(), [WORKER, ""]), (&laptop_works, ["", WORKER])] {
        let Some(mut nats) = Nats::stopped() else { return };
        serve_with(&mut nats, config);
        let worker = with_password(&nats, "one", "worker", "for-workers", on_worker);
        let laptop = with_password(&nats, "laptop", "laptop", "for-laptop", on_laptop);
        [&worker, &laptop].into_iter().for_each(join);
        let gate = laptop.gate();
        let task = running(&laptop, &format!("seq 100000; {}; seq 100001 200000", gate.wait()));
        let follow = laptop.command(&["logs", "--follow", &task]).begin();
        follow.wait_for_stdout("\n100000\n");
        // While a call waits, its node sends an empty reply each second.
        laptop.run(&["wait", &task, "--for", "never", "--timeout", "2s"]).exits(75);
        gate.release();
        let whole: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
        assert!(follow.finish().ok() == whole && laptop.log(&task) == whole);
        assert!(!nats.log().contains("Violation"));
    }
}

#[test]
fn a_token_from_the_environment_logs_in_and_reaches_no_task() {
    let Some(nats) = Nats::with("authorization { token: hunter2 }") else { return };
    let home = configured(&[&nats], "one", "token_env = 'NATS_TOKEN'\npools = ['build']");
    assert_says(&refusal(&home, "build"), "token_env: the variable is unset");
    home.run(&["shutdown"]).ok();
    home.serve_as(home.command(&["serve"]).env("NATS_TOKEN", "hunter2"));
    let environment = home.run(&["run", "--wait", "--pool", "build", "--", "env"]).ok();
    assert!(environment.contains("PATH=") && !environment.contains("hunter2"), "{environment}");
}

#[test]
fn tls_checks_the_server_and_presents_the_nodes_certificate() {
    let Some(mut nats) = Nats::stopped().filter(|_| require("openssl", "openssl")) else { return };
    let certify = |name: &str, rest: &str| {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {rest}"
        );
        std::process::Command::new("openssl").current_dir(nats.dir()).args(line.split_whitespace()).run().ok();
    };
    let signed = format!(
        "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{}",
        nats.address
    );
    [("ca", ""), ("stranger", ""), ("server", &*signed), ("node", &*signed)]
        .into_iter()
        .for_each(|(name, rest)| certify(name, rest));
    nats.configure("tls { cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true }");
    nats.launch();
    let settings = |ca: &str| {
        let folder = nats.dir().display();
        format!(
            "ca_file = '{folder}/{ca}.pem'\ncert_file = '{folder}/node.pem'\nkey_file = '{folder}/node.key'\n{WORKER}"
        )
    };
    let home = node(&nats, "one", &settings("ca"));
    assert_eq!(home.wait(&home.start_with(POOL, "true")), 0);
    assert_says(&refusal(&configured(&[&nats], "two", &settings("stranger")), "build"), "certificate");
    assert_says(&refusal(&configured(&[&nats], "two", &settings("missing")), "build"), "ca_file: cannot read");

    let Some(plain) = Nats::start() else { return };
    assert_says(&refusal(&configured(&[&plain], "two", &settings("ca")), "build"), "cannot be reached");
}

fn token(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": claims});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn a_credentials_file_logs_in_to_an_operators_account() {
    let (operator, system, account) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
    let limits =
        json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1});
    let settings = format!(
        "operator: {:?}\nsystem_account: {1}\nresolver: MEMORY\nresolver_preload: {{ {1}: {2:?}, {3}: {4:?} }}",
        token(&operator, &operator, json!({"type": "operator", "version": 2})),
        system.public_key(),
        token(&operator, &system, json!({"type": "account", "version": 2})),
        account.public_key(),
        token(&operator, &account, json!({"type": "account", "version": 2, "limits": limits})),
    );
    let Some(nats) = Nats::with(&settings) else { return };
    let (home, user) =
        (configured(&[&nats], "one", "credentials_file = 'one.creds'\npools = ['build']"), KeyPair::new_user());
    let jwt = token(&account, &user, json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1}));
    let block = |kind: &str, text: &str| format!("-----BEGIN {kind}-----\n{text}\n------END {kind}------\n\n");
    fs::write(
        home.root().join("one.creds"),
        block("NATS USER JWT", &jwt) + &block("USER NKEY SEED", &user.seed().unwrap()),
    )
    .unwrap();
    assert_eq!(home.wait(&home.start_with(POOL, "true")), 0);
}
