//! The server's process: what threads need of one that was not written for them, and whose it is.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use pgrx::{pg_guard, pg_sys};

/// Threads that `body` starts inherit a mask that leaves every signal to the main thread.
pub fn without_signals<T>(body: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the set is the one that was saved.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }
    let mut all = MaybeUninit::zeroed();
    let mut before = MaybeUninit::zeroed();
    // SAFETY: each set is filled before it is read.
    let _restore = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        Restore(before.assume_init())
    };
    body()
}

/// Has `hook` run when the process exits, for whatever reason but a crash.
pub fn before_exit(hook: fn()) {
    #[pg_guard]
    unsafe extern "C-unwind" fn run(_status: c_int, hook: pg_sys::Datum) {
        // SAFETY: the datum is the function pointer from below.
        unsafe { std::mem::transmute::<usize, fn()>(hook.value())() }
    }
    // SAFETY: it only records the callback. This list is not the one that others expect to pop in order.
    unsafe { pg_sys::on_shmem_exit(Some(run), (hook as usize).into()) }
}

/// Whether a folder belongs to the server's user, and is not open to all for writing.
pub fn is_ours_alone(folder: &Path) -> bool {
    // SAFETY: it only reads the process's user.
    let user = unsafe { libc::geteuid() };
    folder.metadata().is_ok_and(|folder| folder.uid() == user && folder.mode() & 0o002 == 0)
}
