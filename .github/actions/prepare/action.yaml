name: Prepare
description: Installs the Rust that Cargo.toml names, and restores downloads and builds

inputs:
  cache:
    description: Jobs that give the same name share a cache
    required: true

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
        rustup default "$version"
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cache/tidegate
          ~/.cargo/registry
          target/debug
          target/release
        key: ${{ inputs.cache }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'Cargo.toml', 'Makefile') }}
