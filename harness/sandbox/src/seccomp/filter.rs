//! The filter that stops a program's network calls until the drill has dealt with them.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_USER_NOTIF, sock_filter,
};

/// The `AUDIT_ARCH` value of this machine's system calls. Both are 64-bit and little-endian.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else {
    None
};
/// From this number on, a call is one of x86's 32-bit variety.
const FIRST_X32_CALL: u32 = 0x4000_0000;

/// Places in the kernel's `seccomp_data`. Each argument has eight bytes.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
const FIFTH_ARGUMENT: u32 = 48;

fn step(code: u32, if_true: usize, if_false: usize, value: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: if_true as u8, jf: if_false as u8, k: value }
}

fn load(place: u32) -> Vec<sock_filter> {
    vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0, place)]
}

fn give(action: u32) -> Vec<sock_filter> {
    vec![step(BPF_RET, 0, 0, action)]
}

/// Does `then` if the value that was loaded last is `value`, and else goes on after it.
fn when(value: impl Into<i64>, then: &[Vec<sock_filter>]) -> Vec<sock_filter> {
    let then = then.concat();
    [vec![step(BPF_JMP | BPF_JEQ, 0, then.len(), value.into() as u32)], then].concat()
}

fn program(architecture: u32) -> Vec<sock_filter> {
    let (allow, notify) = (|| give(SECCOMP_RET_ALLOW), || give(SECCOMP_RET_USER_NOTIF));
    let fail = |error: i32| give(SECCOMP_RET_ERRNO | error as u32);
    // A plain `send` or `recv` is one of these calls with a null address.
    let if_addressed =
        [load(FIFTH_ARGUMENT), when(0, &[load(FIFTH_ARGUMENT + 4), when(0, &[allow()])]), notify()];
    let by_family = [
        load(FIRST_ARGUMENT),
        when(libc::AF_INET, &[notify()]),
        when(libc::AF_INET6, &[notify()]),
        when(libc::AF_UNIX, &[allow()]),
        when(libc::AF_NETLINK, &[allow()]),
        when(libc::AF_ALG, &[allow()]),
        fail(libc::EAFNOSUPPORT),
    ];
    let native = [
        load(NUMBER),
        vec![step(BPF_JMP | BPF_JGE, 0, 1, FIRST_X32_CALL)],
        fail(libc::ENOSYS),
        when(libc::SYS_socket, &by_family),
        when(libc::SYS_connect, &[notify()]),
        when(libc::SYS_listen, &[notify()]),
        when(libc::SYS_sendmsg, &[notify()]),
        when(libc::SYS_sendmmsg, &[notify()]),
        when(libc::SYS_recvmsg, &[notify()]),
        when(libc::SYS_sendto, &if_addressed),
        when(libc::SYS_recvfrom, &if_addressed),
        // A ring could connect with no system call. Runtimes do without one when it is missing.
        when(libc::SYS_io_uring_setup, &[fail(libc::ENOSYS)]),
        allow(),
    ];
    [load(ARCH), when(architecture, &native), fail(libc::ENOSYS)].concat()
}

/// Puts the filter on this thread and all that it starts, for good. Gives the file that reports calls.
pub fn install() -> io::Result<OwnedFd> {
    let architecture = ARCHITECTURE.ok_or_else(|| io::Error::other("it needs x86-64 or Arm"))?;
    let mut steps = program(architecture);
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    let install = |flags: libc::c_ulong| {
        // The second flag spares the program a slow defence that only hostile code calls for.
        let flags =
            flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: `filter` points at `steps`, which outlives the call. The result is a new file.
        unsafe {
            match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter) {
                -1 => Err(io::Error::last_os_error()),
                file => Ok(OwnedFd::from_raw_fd(file as i32)),
            }
        }
    };
    // From Linux 5.19, a signal need not interrupt a call that the drill has begun to deal with.
    install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))
}
