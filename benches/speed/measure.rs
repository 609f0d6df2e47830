//! Timing, and comparing a figure with its target.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Result, ensure};

pub const QUICK_FLAG: &str = "--quick";

/// `count`, or a twentieth of it with `--quick`.
pub fn scaled(count: usize) -> usize {
    if std::env::args().any(|word| word == QUICK_FLAG) { count.div_ceil(20) } else { count }
}

pub struct Figure {
    what: String,
    value: f64,
    /// The figure that it is compared with. If there is one, `most` is a ratio.
    base: Option<(&'static str, f64)>,
    most: f64,
}

impl Figure {
    /// A figure that has no target.
    pub fn plain(what: impl Into<String>, value: f64) -> Self {
        Self::at_most(what, value, f64::INFINITY)
    }

    pub fn at_most(what: impl Into<String>, value: f64, most: f64) -> Self {
        Self { what: what.into(), value, base: None, most }
    }

    /// A value that may be `most` times its base.
    pub fn against(what: impl Into<String>, [value, base]: [f64; 2], base_name: &'static str, most: f64) -> Self {
        Self { what: what.into(), value, base: Some((base_name, base)), most }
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

/// The medians of sides 0 and 1, which take turns so that the machine's noise affects both alike.
pub fn paired_medians(rounds: usize, mut measure: impl FnMut(usize) -> Result<f64>) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for side in [0, 1].repeat(rounds) {
        samples[side].push(measure(side)?);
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

/// Checks `is_met` until it holds, at first every millisecond. `what` completes "gave up waiting until …".
pub fn wait_until(what: &str, mut is_met: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !is_met()? {
        ensure!(began.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
        thread::sleep((began.elapsed() / 20).max(Duration::from_millis(1)));
    }
    Ok(())
}
