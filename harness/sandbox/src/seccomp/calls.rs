//! A system call that the filter has stopped, and the answer to it. See seccomp_unotify(2).

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

/// The file on which a filter reports.
pub struct Calls(pub OwnedFd);

pub struct Call {
    id: u64,
    pub thread: u32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Answer {
    /// The kernel makes the call as it is.
    Proceed,
    Return(i64),
    Fail(Errno),
}

impl Call {
    /// The first argument of every call here but `socket`.
    pub fn file(&self) -> RawFd {
        self.arguments[0] as RawFd
    }
}

impl Calls {
    /// # Safety
    ///
    /// `T` must be the structure that `request` takes.
    unsafe fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<i32> {
        // SAFETY: the caller's contract.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result),
        }
    }

    /// The next call. None if it was given up in the meantime, as when its thread is killed.
    pub fn next(&self) -> io::Result<Option<Call>> {
        // To receive would wait, whatever the file's flags.
        let mut files = [PollFd::new(&self.0, PollFlags::IN)];
        rustix::event::poll(&mut files, Some(&Timespec::default()))?;
        if !files[0].revents().contains(PollFlags::IN) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        // SAFETY: the structure is all integers, and the kernel requires that they be zero.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: that is the structure of this request.
        match unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
            Ok(_) => Ok(Some(Call {
                id: call.id,
                thread: call.pid,
                number: call.data.nr.into(),
                arguments: call.data.args,
            })),
        }
    }

    /// Says whether the thread was still waiting.
    pub fn answer(&self, call: &Call, answer: Answer) -> bool {
        let mut reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match answer {
            Answer::Proceed => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Return(value) => reply.val = value,
            Answer::Fail(error) => reply.error = -error.raw_os_error(),
        }
        // SAFETY: that is the structure of this request.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply) }.is_ok()
    }

    /// Gives the caller a copy of `file`, and tells its number there.
    pub fn give(
        &self,
        call: &Call,
        file: BorrowedFd<'_>,
        close_on_exec: bool,
    ) -> io::Result<RawFd> {
        let mut request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: that is the structure of this request.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request) }
    }

    /// Whether the kernel can give a caller a file, which came in Linux 5.9.
    pub fn can_give(&self) -> bool {
        use std::os::fd::AsFd;
        let none = Call { id: 0, thread: 0, number: 0, arguments: [0; 6] };
        self.give(&none, self.0.as_fd(), true).is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
    }
}
