//! Cargo does not see the files that `include_dir!` reads.

fn main() {
    println!("cargo::rerun-if-changed=src/cli/ui/assets");
}
