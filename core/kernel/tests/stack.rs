//! No call leaves anything on the stack, however deep its backend goes.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;

use psi_kernel::{FixedBase, Kernel, Scalar, Scalars};

/// Well past what the kernel wipes.
const DEPTH: usize = 256 * 1024;

/// The frames above the wiped one, and those that read the stack back.
const SHALLOW: usize = 1024;

/// The wipe's own calls leave their return addresses below it.
const STRAY_WORDS: usize = 4;

#[test]
fn every_call_wipes_all_the_stack_that_it_used() {
    let scalars = [-Scalar::from(7u8); 9];
    let each = Scalars::Each(&scalars);
    let inputs = [[0x5a; 32]; 9];
    let mut points = [[0; 32]; 9];
    let mut out = [[0; 32]; 9];
    let mut tags = [[0; 64]; 9];
    for kernel in Kernel::available() {
        let check = |name: &str, call: &mut dyn FnMut()| {
            let words = words_left_by(call);
            assert!(words <= STRAY_WORDS, "{name} on {} left {words} words", kernel.name());
        };
        check("multiply_generator", &mut || kernel.multiply_generator(&scalars, &mut points));
        check("hash_and_multiply", &mut || kernel.hash_and_multiply(b"stack", &inputs, each, &mut out));
        check("multiply", &mut || kernel.multiply(&points, each, &mut out).unwrap());
        let base = FixedBase::new(kernel, &points[0]).unwrap();
        check("hash_and_add", &mut || base.hash_and_add(b"stack", &inputs, &scalars, &mut out));
        check("add", &mut || base.add(&points, &scalars, &mut out).unwrap());
        check("finalize", &mut || kernel.finalize(&inputs, &points, &mut tags));
        check("map_and_multiply", &mut || kernel.map_and_multiply(&tags, each, &mut out));
    }
}

#[test]
fn what_lies_below_the_wipe_is_seen() {
    let too_deep = &mut || psi_kernel::with_stack_wiped(|| _ = black_box(&mut [1u8; DEPTH / 2]));
    assert!(words_left_by(too_deep) > 1000);
}

/// Zeroes the stack below this frame, makes the call, and counts the words that are no longer zero.
fn words_left_by(call: &mut dyn FnMut()) -> usize {
    #[inline(never)]
    fn zeroed_stack() -> u64 {
        black_box(&mut [0u64; DEPTH / 8]).as_ptr() as u64
    }
    let memory = File::open("/proc/self/mem").unwrap();
    let mut stack = vec![0; DEPTH - SHALLOW];
    let bottom = zeroed_stack();
    black_box(call)();
    memory.read_exact_at(&mut stack, bottom).unwrap();
    stack.chunks(8).filter(|word| *word != [0; 8]).count()
}
