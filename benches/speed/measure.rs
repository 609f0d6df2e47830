//! Timing, and comparing a figure with its target.

use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fmt, fs};

use anyhow::{Result, ensure};

pub struct Figure {
    what: &'static str,
    value: f64,
    /// What it is held against. With one, `most` is a ratio.
    base: Option<(&'static str, f64)>,
    most: f64,
}

impl Figure {
    /// One that has no target.
    pub fn plain(what: &'static str, value: f64) -> Self {
        Self::at_most(what, value, f64::INFINITY)
    }

    pub fn at_most(what: &'static str, value: f64, most: f64) -> Self {
        Self { what, value, base: None, most }
    }

    /// A value that may be `most` times its base.
    pub fn against(what: &'static str, [value, base]: [f64; 2], base_name: &'static str, most: f64) -> Self {
        Self { what, value, base: Some((base_name, base)), most }
    }

    pub fn is_met(&self) -> bool {
        self.value <= self.most * self.base.map_or(1.0, |(_, base)| base)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, value, most, .. } = self;
        write!(f, "{what}: {value:.2}")?;
        if let Some((name, base)) = self.base {
            write!(f, "; {name}: {base:.2}; {:.2}×", value / base)?;
        }
        match self.is_met() {
            _ if most.is_infinite() => Ok(()),
            true => write!(f, "; target {most:.2}, met"),
            false => write!(f, "; target {most:.2}, MISSED"),
        }
    }
}

/// How many milliseconds `work` takes.
pub fn millis<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let began = Instant::now();
    work().map(|_| began.elapsed().as_secs_f64() * 1e3)
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_unstable_by(f64::total_cmp);
    samples[samples.len() * percent / 100]
}

/// The medians of two rivals, which take turns so that the machine's noise falls on both.
pub fn duel(rounds: usize, mut measure: impl FnMut(usize) -> Result<f64>) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for rival in [0, 1].repeat(rounds) {
        samples[rival].push(measure(rival)?);
    }
    Ok(samples.map(|samples| percentile(samples, 50)))
}

/// A shell that runs `line`, and stops at its first failure.
pub fn shell(line: &str) -> Command {
    let mut shell = Command::new("sh");
    // Cargo adds folders to it, which every dynamically linked program would search.
    shell.args(["-ec", line]).env_remove("LD_LIBRARY_PATH").stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

pub fn run(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

/// The sum of the numbers on those lines of a file in `/proc` whose label ends in `field`.
pub fn proc_sum(path: impl AsRef<std::path::Path>, field: &str) -> f64 {
    let text = fs::read_to_string(path).unwrap_or_default();
    let lines = text.lines().filter_map(|line| line.split_once(':')).filter(|(label, _)| label.ends_with(field));
    lines.filter_map(|(_, value)| value.split_whitespace().next()?.parse::<f64>().ok()).sum()
}
