//! Fusion, with shell scripts for models.

mod adapter;
mod answers;
mod crashes;
mod failures;
mod requests;
mod stops;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Home, Ran, eventually};

/// The models' names, which no later prompt may hold.
const CANDIDATES: [&str; 3] = ["walrus", "heron", "gecko"];
const JUDGE: &str = "owl";
const MERGER: &str = "beaver";
const QUESTION: &str = "Which way is north?";
const ANSWER: &str = "The merged answer.\n";

/// `say TEXT [STOP_REASON] [HASH]` answers, and reports 100 tokens for 1.11 cents.
const PRELUDE: &str = r#"
echo "$0" >>calls; call=$(grep -cx "$0" calls); cat >"$0.$call.in"
say() {
    printf '%s\n' "$1"
    printf '\036taskward-report {"provider":"zoo","model":"%s","stop_reason":"%s","answer_bytes":%s,"answer_sha256":"%s","usage":%s}\n' \
        "$0" "${2:-stop}" "$(printf '%s\n' "$1" | wc -c)" "${3:-$(printf '%s\n' "$1" | sha256sum | cut -c-64)}" \
        '{"tokens":{"input":60,"output":25,"cache_read":10,"cache_write":5,"total":100},"cost":{"input":0.001,"output":0.01,"cache_read":0.0001,"cache_write":0,"total":0.0111}}' >&2
}
"#;

fn evaluation() -> Value {
    let review = json!({"strengths": ["clear"], "limits": ["short"], "risks": []});
    let candidates = json!({"A": review, "B": review, "C": review});
    json!({"candidates": candidates, "agreements": ["up"], "conflicts": [], "synthesis_plan": ["begin with the compass"]})
}

/// A home whose five models all answer correctly, until a test gives one another script.
struct FusionHome(Home);

impl std::ops::Deref for FusionHome {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.0
    }
}

impl FusionHome {
    fn new() -> Self {
        Self::with("")
    }

    fn with(more_config: &str) -> Self {
        let candidates = CANDIDATES.map(|name| format!("bash {name}"));
        let fusion = Self(Home::with_config(format!(
            "[fusion]\ncandidates = {candidates:?}\nevaluator = 'bash {JUDGE}'\nmerger = 'bash {MERGER}'\n{more_config}"
        )));
        for model in CANDIDATES.into_iter().chain([JUDGE, MERGER]) {
            fusion.before(model, ":");
        }
        fusion
    }

    fn script(&self, model: &str, script: &str) {
        fs::write(self.dir().join(model), format!("{PRELUDE}{script}\n")).unwrap();
    }

    /// The model runs `script`, and then answers correctly.
    fn before(&self, model: &str, script: &str) {
        let answer = match CANDIDATES.iter().position(|&name| name == model) {
            Some(index) => format!("draft number {}", index + 1),
            None if model == JUDGE => evaluation().to_string(),
            None => ANSWER.trim_end().to_owned(),
        };
        self.script(model, &format!("{script}\nsay '{answer}'"));
    }

    #[track_caller]
    fn ask(&self) -> Ran {
        self.run(&["fusion", "--name", "run", QUESTION])
    }

    #[track_caller]
    fn begin(&self, flags: &[&str]) {
        self.run(&[&["fusion", "--background", "--name", "run", QUESTION], flags].concat()).ok();
    }

    /// How often each was called: the candidates, the judge and the merger.
    fn calls(&self) -> [usize; 5] {
        let calls = fs::read_to_string(self.dir().join("calls")).unwrap_or_default();
        let [first, second, third] = CANDIDATES;
        [first, second, third, JUDGE, MERGER].map(|model| calls.lines().filter(|&line| line == model).count())
    }

    fn input(&self, model: &str, call: usize) -> String {
        fs::read_to_string(self.dir().join(format!("{model}.{call}.in"))).unwrap()
    }

    fn folder(&self) -> PathBuf {
        self.status("run")["folder"]["path"].as_str().unwrap().into()
    }

    #[track_caller]
    fn kept(&self, file: &str) -> String {
        fs::read_to_string(self.folder().join(file)).unwrap()
    }

    fn manifest(&self) -> Value {
        serde_json::from_str(&self.kept("manifest.json")).unwrap()
    }

    fn states(&self) -> Vec<String> {
        let state = |attempt: &Value| attempt["state"].as_str().unwrap().to_owned();
        self.manifest()["attempts"].as_array().unwrap().iter().map(state).collect()
    }

    #[track_caller]
    fn await_progress(&self, line: &str) {
        eventually(&format!("the progress is {line:?}"), || self.status("run")["progress"] == line);
    }

    /// Waits for the run's end, and leaves its notice.
    fn result(&self) -> Value {
        let id = self.status("run")["id"].as_str().unwrap().to_owned();
        self.http().result(&id)
    }

    fn notices(&self) -> Vec<Value> {
        self.run(&["inbox", "--peek", "--json"]).json()["notices"].as_array().unwrap().clone()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
