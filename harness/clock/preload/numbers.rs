//! The number of each system call, on x86-64 and on 64-bit Arm.

use core::ffi::c_long;

macro_rules! numbers {
    ($($name:ident = $x86:literal | $arm:literal,)*) => {
        $(pub const $name: c_long = if cfg!(target_arch = "x86_64") { $x86 } else { $arm };)*
    };
}

numbers! {
    READ = 0 | 63,
    WRITE = 1 | 64,
    CLOSE = 3 | 57,
    FSTAT = 5 | 80,
    MMAP = 9 | 222,
    MUNMAP = 11 | 215,
    SIGPROCMASK = 14 | 135,
    PREAD = 17 | 67,
    READV = 19 | 65,
    WRITEV = 20 | 66,
    NANOSLEEP = 35 | 101,
    SETITIMER = 38 | 103,
    GETPID = 39 | 172,
    SOCKET = 41 | 198,
    CONNECT = 42 | 203,
    SENDTO = 44 | 206,
    RECVFROM = 45 | 207,
    SENDMSG = 46 | 211,
    RECVMSG = 47 | 212,
    SETSOCKOPT = 54 | 208,
    GETSOCKOPT = 55 | 209,
    EXECVE = 59 | 221,
    KILL = 62 | 129,
    FCNTL = 72 | 25,
    GETTIMEOFDAY = 96 | 169,
    SIGTIMEDWAIT = 128 | 137,
    GETTID = 186 | 178,
    FUTEX = 202 | 98,
    TIMER_SETTIME = 223 | 110,
    TIMER_DELETE = 226 | 111,
    CLOCK_GETTIME = 228 | 113,
    CLOCK_NANOSLEEP = 230 | 115,
    OPENAT = 257 | 56,
    FSTATAT = 262 | 79,
    FACCESSAT = 269 | 48,
    PSELECT = 270 | 72,
    PPOLL = 271 | 73,
    EPOLL_PWAIT = 281 | 22,
    TIMERFD_SETTIME = 286 | 86,
    STATX = 332 | 291,
    EPOLL_PWAIT2 = 441 | 441,
    // Arm has only the newer forms of these.
    STAT = 4 | -2,
    LSTAT = 6 | -3,
    POLL = 7 | -4,
    SELECT = 23 | -5,
    ALARM = 37 | -6,
    TIME = 201 | -7,
    EPOLL_WAIT = 232 | -8,
}
