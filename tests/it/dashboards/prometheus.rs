//! The Grafana dashboard, the alert rules and the scrape configuration.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use serde_json::{Value, json};

use super::DELIVERIES;
use crate::http::address;
use crate::support::{Client, HANG, Home, Run, Running, eventually_some, require};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dashboards/prometheus");
const DASHBOARD: &str = include_str!("../../../dashboards/grafana/taskward.json");
const ALERTS: &str = include_str!("../../../dashboards/prometheus/alerts.yml");
const FLEET: &str = "taskward_fleet_";
/// What Grafana would put for each variable.
const VARIABLES: [(&str, &str); 4] =
    [("$job", "taskward"), ("$instance", ".+"), ("$__rate_interval", "1m"), ("$__range", "1h")];

const CONFIG: &str = r#"
[http]
metrics_listen = "127.0.0.1:0"
[limits]
session_slots = 1
session_bytes = "4KiB"
"#;

struct Prometheus {
    api: Client,
    _running: Running,
}

impl Prometheus {
    /// With the configuration that users get, except for its address and its intervals.
    fn scraping(home: &Home, target: SocketAddr) -> Self {
        let config = fs::read_to_string(Path::new(FOLDER).join("prometheus.yml")).unwrap();
        assert!(config.contains(r#"["127.0.0.1:9420"]"#));
        let config = config.replace("127.0.0.1:9420", &target.to_string()).replace("15s", "1s");
        fs::write(home.dir().join("prometheus.yml"), config).unwrap();
        fs::write(home.dir().join("alerts.yml"), ALERTS).unwrap();
        let flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", "--web.listen-address=127.0.0.1:0"];
        let running = home.program("prometheus").args(flags).begin();
        let address = eventually_some("Prometheus is ready", || {
            let log = running.stderr();
            assert!(running.process.is_alive(), "Prometheus exited: {log}");
            let address = log.split_once(r#""Listening on" address="#)?.1.split_whitespace().next()?;
            address.parse().ok().filter(|_| log.contains("Server is ready"))
        });
        Self { api: Client::tcp(address), _running: running }
    }

    /// The numbers that a query returns. A quantile of nothing is NaN, and no number.
    fn values(&self, query: &str) -> Vec<f64> {
        let query = VARIABLES.iter().fold(query.to_owned(), |query, (name, value)| query.replace(name, value));
        let query = serde_urlencoded::to_string([("query", query)]).unwrap();
        let reply = self.api.get(&format!("/api/v1/query?{query}")).json(200);
        let series = reply["data"]["result"].as_array().unwrap().iter();
        series.map(|it| it["value"][1].as_str().unwrap().parse().unwrap()).filter(|it: &f64| it.is_finite()).collect()
    }

    /// Repeats `work` until each of the dashboard's queries that are `chosen` has had data. Returns how many those are.
    fn await_panels(&self, chosen: fn(&str) -> bool, mut work: impl FnMut()) -> usize {
        let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
        let mut empty = queries(&dashboard["panels"]);
        empty.retain(|(_, query)| chosen(query));
        let (count, began) = (empty.len(), std::time::Instant::now());
        while !empty.is_empty() {
            assert!(began.elapsed() < HANG, "these have no data: {empty:#?}");
            let scrapes = || self.values("count_over_time(taskward_build_info[1h])");
            work();
            let before = scrapes();
            eventually_some("the next scrape", || (scrapes() != before).then_some(()));
            // Only a fault in the daemon would restart an actor. All else has happened, and must show as more than zero.
            let shows = |title: &str, value: f64| value > 0.0 || title == "Actor restarts";
            empty.retain(|(title, query)| !self.values(query).iter().any(|&value| shows(title, value)));
        }
        count
    }
}

/// Each query of these panels and of those folded into a row, with its panel's title.
fn queries(panels: &Value) -> Vec<(String, String)> {
    let of_panel = |panel: &Value| {
        let (title, targets) = (panel["title"].as_str().unwrap(), panel["targets"].as_array());
        if panel["type"] == "row" {
            return queries(&panel["panels"]);
        }
        let targets = targets.filter(|all| !all.is_empty()).unwrap_or_else(|| panic!("{title} has no query"));
        targets.iter().map(|target| (title.to_owned(), target["expr"].as_str().unwrap().to_owned())).collect()
    };
    panels.as_array().unwrap().iter().flat_map(of_panel).collect()
}

fn metric_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c != '_' && !c.is_ascii_alphanumeric()).filter(|word| word.starts_with("taskward_"))
}

/// One round of all that the panels show: a success, a failure, output that evicts, a restart, a limit and a refusal.
fn work(home: &Home) {
    for command in ["head -c 3000 /dev/zero", "false"] {
        home.http().post("/v1/tasks", json!({"session": "busy", "command": command, "wait_secs": 600})).json(201);
    }
    home.wait(&home.start_with(&["--session", "busy"], "true"));
    let twice = ["--session", "busy", "--restart", "failure", "--restart-max", "1", "--restart-backoff", "10ms"];
    assert_eq!(home.wait(&home.start_with(&twice, "false")), 1);
    let too_many = ["--session", "busy", "--lock", "free", "--max-processes", "1"];
    assert_ne!(home.wait(&home.start_with(&too_many, "sleep 600 & wait")), 0);
    home.http().post("/v1/tasks", json!({"command": "true"})).error(429, "slots_full");
}

#[test]
fn every_panel_has_data_once_prometheus_has_scraped_a_busy_daemon() {
    if !require("prometheus", "prometheus") {
        return;
    }
    let home = Home::with_config([CONFIG, DELIVERIES].concat());
    home.serve();
    let [running, _queued] = [home.start_with(&["--lock", "held"], "sleep 600"), home.start("true")];
    home.start_with(&["--lock", "held"], "true");
    home.start_with(&["--after", &running], "true");
    home.crash();
    home.serve();
    let prometheus = Prometheus::scraping(&home, address(&home, "metrics_listen"));
    eventually_some("the daemon is scraped", || prometheus.values("taskward_build_info").pop());

    assert!(prometheus.await_panels(|query| !query.contains(FLEET), || work(&home)) > 20);

    // promtool's tests make their own series, so they would not notice a metric that is renamed.
    for name in metric_names(ALERTS).chain(metric_names(DASHBOARD)).filter(|name| !name.starts_with(FLEET)) {
        assert!(!prometheus.values(name).is_empty(), "the daemon has no {name}");
    }
    let rules = prometheus.api.get("/api/v1/rules").json(200);
    assert_eq!(rules["data"]["groups"][0]["rules"].as_array().unwrap().len(), alerts().count());
}

#[test]
#[cfg(feature = "fleet")]
fn every_panel_of_the_fleets_row_has_data_once_prometheus_has_scraped_a_busy_node() {
    let Some(nats) = crate::fleet::Nats::start().filter(|_| require("prometheus", "prometheus")) else { return };
    let home = crate::fleet::node(&nats, "one", "pools = ['build']\n[http]\nmetrics_listen = '127.0.0.1:0'");
    home.start_with(&["--pool", "idle"], "true");
    let prometheus = Prometheus::scraping(&home, address(&home, "metrics_listen"));
    let work = || {
        home.run(&["fleet", "drain", "--undo"]).ok();
        nats.publish("taskward.pool.build.run.one", "malformed");
        home.run(&["run", "--wait", "--pool", "build", "--", "true"]).ok();
        home.run(&["fleet", "drain"]).ok();
    };
    assert!(prometheus.await_panels(|query| query.contains(FLEET), work) >= 8);
}

fn alerts() -> impl Iterator<Item = &'static str> {
    ALERTS.lines().filter_map(|line| line.trim().strip_prefix("- alert: "))
}

#[test]
fn every_alert_is_documented_and_passes_a_test_in_promtool() {
    let tests = fs::read_to_string(Path::new(FOLDER).join("alerts.test.yml")).unwrap();
    for alert in alerts() {
        assert!(tests.contains(&format!("alertname: {alert}\n")), "{alert} never fires in a test");
        assert!(include_str!("../../../docs/metrics.md").contains(&format!("`{alert}`")), "{alert} is not documented");
    }
    if require("promtool", "prometheus") {
        Home::new().program("promtool").current_dir(FOLDER).args(["test", "rules", "alerts.test.yml"]).run().ok();
    }
}
