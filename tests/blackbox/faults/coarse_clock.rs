//! A library for `LD_PRELOAD` that makes every clock advance in steps of 100 ms, so that processes
//! which start together read the same time.

use std::ffi::{c_char, c_int, c_long, c_void};
use std::sync::LazyLock;

const STEP_NANOS: c_long = 100_000_000;
const RTLD_NEXT: isize = -1;

#[repr(C)]
struct Timespec {
    seconds: c_long,
    nanos: c_long,
}

type ClockGettime = extern "C" fn(c_int, &mut Timespec) -> c_int;

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> *const c_void;
}

// SAFETY: this is the signature of the C library's function.
static REAL: LazyLock<ClockGettime> =
    LazyLock::new(|| unsafe { std::mem::transmute(dlsym(RTLD_NEXT, c"clock_gettime".as_ptr())) });

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: c_int, time: &mut Timespec) -> c_int {
    let status = REAL(clock, time);
    time.nanos -= time.nanos % STEP_NANOS;
    status
}
