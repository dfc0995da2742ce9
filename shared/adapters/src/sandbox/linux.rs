use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};
use rustix::process::{DumpableBehavior, Gid, Uid};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Sandbox;

/// The newest Landlock whose rights are handled. An older kernel enforces those that it knows.
const LANDLOCK: ABI = ABI::V6;

/// Not the whole of `/etc`, `/usr/local` or `/etc/ssl`, where operators keep keys, and no process's
/// entry in `/proc`.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/sbin", "/lib", "/lib64",
    "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share", "/usr/include",
    "/usr/local/bin", "/usr/local/lib", "/usr/local/libexec", "/usr/local/share", "/usr/local/include",
    "/etc/ld.so.cache", "/etc/localtime", "/etc/os-release", "/etc/debian_version", "/etc/mime.types",
    "/etc/passwd", "/etc/group",
    "/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/gai.conf",
    "/etc/services", "/etc/protocols",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates",
    "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/crypto-policies",
    "/dev/zero", "/dev/random", "/dev/urandom",
    "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu",
];

static FILTER: LazyLock<Result<BpfProgram, BackendError>> = LazyLock::new(filter);

pub fn has_landlock() -> bool {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V1))
        .and_then(Ruleset::create)
        .is_ok()
}

pub fn can_change_user() -> bool {
    rustix::thread::capabilities(None).is_ok_and(|held| {
        held.effective.contains(CapabilitySet::SETUID | CapabilitySet::SETGID | CapabilitySet::CHOWN)
    })
}

/// Confines the calling thread for good.
pub fn confine(sandbox: &Sandbox) -> io::Result<()> {
    // This thread shares Crier's memory and, for a moment, the adapter's sandbox. Nobody without
    // capabilities may trace a process that cannot be dumped, or read its `/proc/PID/environ`.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::thread::set_no_new_privs(true)?;
    if let Some(id) = sandbox.user {
        let (user, group) = (Uid::from_raw(id), Gid::from_raw(id));
        rustix::thread::set_thread_groups(&[])?;
        rustix::thread::set_thread_res_gid(group, group, group)?;
        rustix::thread::set_thread_res_uid(user, user, user)?;
    } else if restrict_files(sandbox).map_err(io::Error::other)? == RulesetStatus::NotEnforced {
        return Err(io::Error::other("the kernel did not enforce the Landlock rules"));
    }
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    let filter = FILTER.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
    seccompiler::apply_filter(filter).map_err(io::Error::other)
}

fn restrict_files(sandbox: &Sandbox) -> Result<RulesetStatus, RulesetError> {
    let (read, all) = (AccessFs::from_read(LANDLOCK), AccessFs::from_all(LANDLOCK));
    let status = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(SYSTEM, read))?
        .add_rules(path_beneath_rules(&sandbox.read, read))?
        .add_rules(path_beneath_rules(["/dev/null"], all))?
        .add_rules(path_beneath_rules(&sandbox.write, all))?
        .restrict_self()?;
    Ok(status.ruleset)
}

/// Closes the ways round the file rules: Unix sockets (a container engine, a session bus, a database
/// that trusts its peer), io_uring (which opens sockets unseen), and the kernel's keyrings.
fn filter() -> Result<BpfProgram, BackendError> {
    let is_unix = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_UNIX as u64)?;
    let mut refused = BTreeMap::from([(libc::SYS_socket, vec![SeccompRule::new(vec![is_unix])?])]);
    let always = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_ptrace];
    refused.extend(always.map(|call| (call, Vec::new())));
    if cfg!(target_arch = "x86_64") {
        // The x32 ABI reaches the same calls under other numbers.
        const X32: i64 = 0x4000_0000;
        refused.extend(refused.clone().into_keys().map(|call| (call | X32, Vec::new())));
    }
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
