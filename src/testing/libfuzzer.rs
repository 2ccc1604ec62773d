//! Has libFuzzer choose the inputs by the code that they reach. `make fuzz` builds this, and links that library.
#![expect(unsafe_code, reason = "libFuzzer is a C library")]

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};
use std::path::PathBuf;
use std::{fs, ptr, slice};

use tidegate_model::base::names::sha256_hex;

type Check<'a> = &'a dyn Fn(&str) -> bool;

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *const *const c_char,
        callback: extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

thread_local! {
    /// Points to a [`Check`], as the callback can carry no data.
    static CHECK: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

extern "C" fn try_input(data: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer passes a buffer of that length, and `fuzz` keeps the check alive until its process ends.
    let (bytes, check) = unsafe { (slice::from_raw_parts(data, length), *CHECK.get().cast::<Check>()) };
    check(&String::from_utf8_lossy(bytes));
    0
}

/// Runs `check` for `FUZZ_SECONDS`. The inputs worth keeping stay below `FUZZ_FOLDER` for the next run, as does one that fails.
pub fn fuzz(examples: &[&str], check: impl Fn(&str) -> bool) {
    let setting = |name| std::env::var(name).expect("`make fuzz` sets it");
    let folder = PathBuf::from(setting("FUZZ_FOLDER")).join(&sha256_hex(examples.concat())[..12]);
    fs::create_dir_all(&folder).unwrap();
    for (index, example) in examples.iter().enumerate() {
        fs::write(folder.join(format!("example-{index}")), example).unwrap();
    }
    let arguments = [
        "fuzz".to_owned(),
        format!("-max_total_time={}", setting("FUZZ_SECONDS")),
        format!("-artifact_prefix={}-", folder.display()),
        "-timeout=10".into(),
        "-verbosity=0".into(),
        "-print_funcs=0".into(),
        "-print_final_stats=1".into(),
        folder.display().to_string(),
    ]
    .map(|argument| CString::new(argument).unwrap());
    let pointers = arguments.each_ref().map(|argument| argument.as_ptr());
    let check: Check = &check;
    CHECK.set(ptr::from_ref(&check).cast());

    // libFuzzer ends the process when it is done, and a test may fuzz several things, so each gets a child.
    let mut status = -1;
    // SAFETY: the tests run one at a time, so no other thread holds a lock. The arguments outlive the call.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(LLVMFuzzerRunDriver(&mut (pointers.len() as c_int), &mut pointers.as_ptr(), try_input)),
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!(status, 0, "the input that failed is in {}-*", folder.display());
}
