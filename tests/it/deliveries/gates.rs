use super::*;

#[test]
fn each_gate_lets_through_what_it_says() {
    let cases: [(&str, &[&str]); 6] = [
        ("", &["good", "bad", "long turn", "last"]),
        ("only_on_error = true", &["bad", "last"]),
        ("min_duration = '1h'", &["bad", "long turn", "last"]),
        ("sessions = ['ci']", &["good", "last"]),
        ("events = ['task.started', 'turn.finished']", &["good", "bad", "long turn", "last"]),
        ("events = ['turn.finished']", &["long turn", "last"]),
    ];
    let (receivers, off) = (cases.map(|_| Receiver::accepting()), Receiver::accepting());
    let tables = cases.iter().zip(&receivers).map(|((keys, _), at)| webhook(&at.url(), &at.url(), keys));
    let home = serving(&(tables.collect::<String>() + &webhook("off", &off.url(), "enabled = false")));

    finish(&home, json!({"name": "good", "session": "ci", "command": "true"}));
    finish(&home, json!({"name": "bad", "command": "false"}));
    finish(&home, json!({"name": "unsaid", "command": "false", "notify": false}));
    home.http().post("/v1/notify", json!({"summary": "long turn", "duration_secs": 3600})).json(200);
    home.http().post("/v1/notify", json!({"summary": "last", "session": "ci", "failed": true})).json(200);

    for ((keys, expected), receiver) in cases.iter().zip(&receivers) {
        receiver.wait_for(expected.len());
        assert_eq!(receiver.subjects(), *expected, "with {keys:?}");
    }
    assert_eq!([0, 4].map(|case| receivers[case].calls()[0].json()["type"].clone()), ["task.finished", "task.started"]);
    assert_eq!((off.count(), &status(&home, "off")["state"]), (0, &json!("disabled")));
    assert_eq!((trial(&home, "off"), &off.calls()[0].json()["type"]), (None, &json!("delivery.test")));
}

#[test]
fn output_can_be_kept_from_one_delivery() {
    let (with, without) = (Receiver::accepting(), Receiver::accepting());
    let home = serving(&(webhook("with", &with.url(), "") + &webhook("out", &without.url(), "include_output = false")));
    finish(&home, json!({"command": "seq 2000"}));
    assert_says(with.wait_for(1)[0].json()["output"].as_str(), "\n2000\n");
    let event = without.wait_for(1)[0].json();
    assert_eq!((event.get("output"), event.get("output_cut")), (None, None));
}
