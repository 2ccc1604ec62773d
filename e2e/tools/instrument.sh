#!/bin/sh
# Cargo runs this in place of rustc for our own crates, so that libFuzzer can see which of their branches an input takes.
# FUZZ_TOOLS is a conda-forge folder with compiler-rt.
set -eu

library=$(find "$FUZZ_TOOLS" -name 'libclang_rt.fuzzer_no_main-*.a')
exec "$@" --cfg fuzzing -C passes=sancov-module \
    -C llvm-args=-sanitizer-coverage-level=3 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters \
    -C llvm-args=-sanitizer-coverage-pc-table \
    -C llvm-args=-sanitizer-coverage-trace-compares \
    -C "link-arg=$library" -C link-arg=-lstdc++
