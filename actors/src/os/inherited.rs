//! The priority and the soft resource limits that a task takes from its caller, and not from the supervisor.

use std::collections::BTreeMap;

use rustix::process::{Pid, Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit};

use crate::model::{Request, SoftLimit};

fn resource(limit: SoftLimit) -> Resource {
    match limit {
        SoftLimit::As => Resource::As,
        SoftLimit::Core => Resource::Core,
        SoftLimit::Cpu => Resource::Cpu,
        SoftLimit::Data => Resource::Data,
        SoftLimit::Fsize => Resource::Fsize,
        SoftLimit::Memlock => Resource::Memlock,
        SoftLimit::Nofile => Resource::Nofile,
        SoftLimit::Nproc => Resource::Nproc,
        SoftLimit::Stack => Resource::Stack,
    }
}

/// Gives the request the priority and the limits of the process `caller`, where it names none itself.
pub fn copy_from_caller(caller: i32, request: &mut Request) {
    let Some(pid) = Pid::from_raw(caller.max(0)) else { return };
    request.nice = request.nice.or_else(|| getpriority_process(Some(pid)).ok());
    #[cfg(target_os = "linux")]
    copy_limits(caller, request);
}

/// Only Linux shows another process's limits.
#[cfg(target_os = "linux")]
fn copy_limits(caller: i32, request: &mut Request) {
    use procfs::process::{LimitValue, Process};

    let Ok(all) = Process::new(caller).and_then(|process| process.limits()) else { return };
    let limits = [
        (SoftLimit::As, all.max_address_space),
        (SoftLimit::Core, all.max_core_file_size),
        (SoftLimit::Cpu, all.max_cpu_time),
        (SoftLimit::Data, all.max_data_size),
        (SoftLimit::Fsize, all.max_file_size),
        (SoftLimit::Memlock, all.max_locked_memory),
        (SoftLimit::Nofile, all.max_open_files),
        (SoftLimit::Nproc, all.max_processes),
        (SoftLimit::Stack, all.max_stack_size),
    ];
    for (name, limit) in limits {
        let soft = if let LimitValue::Value(value) = limit.soft_limit { Some(value) } else { None };
        request.soft_limits.entry(name).or_insert(soft);
    }
}

/// Sets them as far as the kernel allows. It runs in a child before its exec, so it allocates nothing.
pub(super) fn apply(nice: Option<i32>, soft_limits: &BTreeMap<SoftLimit, Option<u64>>) {
    if let Some(nice) = nice {
        let _ = setpriority_process(None, nice);
    }
    for (&limit, &current) in soft_limits {
        let hard = getrlimit(resource(limit)).maximum;
        let maximum = if is_above(current, hard) { current } else { hard };
        if setrlimit(resource(limit), Rlimit { current, maximum }).is_err() {
            let _ = setrlimit(resource(limit), Rlimit { current: hard, maximum: hard });
        }
    }
}

/// A sentence for each setting of the request that a child of this process cannot be given.
pub fn shortfalls(request: &Request) -> Vec<String> {
    let own = getpriority_process(None).unwrap_or(0);
    let refused_nice = request.nice.filter(|&nice| nice < own && !may_lower_nice_to(nice));
    let nice = refused_nice.map(|wanted| format!("It runs with a nice value of {own}, and not your {wanted}"));
    let limits = request.soft_limits.iter().filter_map(|(&limit, &wanted)| {
        let hard = getrlimit(resource(limit)).maximum.filter(|&hard| is_above(wanted, Some(hard)))?;
        let wanted = wanted.map_or("unlimited".into(), |value| value.to_string());
        (!may_raise_hard_limits()).then(|| format!("Its `{limit}` limit is {hard}, and not your {wanted}"))
    });
    let cure = "as the daemon was started that way. To change that, run `taskward shutdown`, and then any command from this \
        shell. Running tasks go on.";
    nice.into_iter().chain(limits).map(|shortfall| format!("{shortfall}, {cure}")).collect()
}

cfg_select! {
    target_os = "linux" => {
        use rustix::thread::{CapabilitySet, capabilities};

        fn has(capability: CapabilitySet) -> bool {
            capabilities(None).is_ok_and(|sets| sets.effective.contains(capability))
        }

        fn may_lower_nice_to(nice: i32) -> bool {
            let needed = (20 - nice).unsigned_abs().into();
            !is_above(Some(needed), getrlimit(Resource::Nice).current) || has(CapabilitySet::SYS_NICE)
        }

        fn may_raise_hard_limits() -> bool {
            has(CapabilitySet::SYS_RESOURCE)
        }
    }
    _ => {
        fn may_lower_nice_to(_nice: i32) -> bool {
            rustix::process::geteuid().is_root()
        }

        fn may_raise_hard_limits() -> bool {
            rustix::process::geteuid().is_root()
        }
    }
}

/// `None` is no limit.
fn is_above(value: Option<u64>, limit: Option<u64>) -> bool {
    value.unwrap_or(u64::MAX) > limit.unwrap_or(u64::MAX)
}
