//! Linux's way to start a command without copying this process, whose size would otherwise set the cost.
//!
//! The standard library forks as soon as a child needs any preparation, and `posix_spawn` can set no mask, limit or
//! terminal. So this does as `posix_spawn` does: the child borrows our memory, and this thread waits for its `exec`.
//!
//! Until its `exec` the child carries a name made of the task's id, so that it can be found and killed.

use std::ffi::{CString, c_int, c_void};
use std::sync::atomic::{Ordering, fence};
use std::{io, ptr};

use nix::errno::Errno;
use nix::libc;

use super::plan::{Child, Failure, Plan, name_before_exec, with_signals_blocked};
use super::stack::GuardedStack;

const STACK_BYTES: usize = 64 * 1024;

/// What the child and its parent both see.
struct Shared<'a> {
    name: CString,
    plan: Plan<'a>,
    /// Written by the child.
    failure: Option<Failure>,
}

pub fn spawn(plan: Plan<'_>) -> Result<Child, Failure> {
    let name = CString::new(name_before_exec(&plan.launch.task)).map_err(io::Error::from)?;
    let (mut shared, stack) = (Shared { name, plan, failure: None }, GuardedStack::new(STACK_BYTES)?);
    let (flags, argument) = (libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD, ptr::from_mut(&mut shared).cast());
    // SAFETY: the stack is aligned and outlives the call, which returns only after the child's exec or exit. The
    // child makes system calls, takes no lock, and writes nothing of ours but `shared`.
    let pid = with_signals_blocked(|| Errno::result(unsafe { libc::clone(run_child, stack.top(), flags, argument) }))?;
    let child = Child::with_pid(pid)?;
    let Some(failure) = shared.failure else { return Ok(child) };
    child.wait();
    Err(failure)
}

extern "C" fn run_child(shared: *mut c_void) -> c_int {
    // SAFETY: this is what `clone` was given, and its owner sleeps until this process is done with it.
    let shared = unsafe { &mut *shared.cast::<Shared<'_>>() };
    // The name comes first: whoever cancels a launch looks for the name afterwards.
    let _ = nix::sys::prctl::set_name(&shared.name);
    fence(Ordering::SeqCst);
    shared.failure = shared.plan.become_command(&[]).err();
    127
}
