name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: "0"

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-ui, test-install, test-versions]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare
        with:
          cache: ${{ matrix.target }}
      # The runner comes with containerd, runc and the other programs that test-install needs, and with Chrome and Firefox.
      - run: make ${{ matrix.target }} SUDO=sudo VERSIONS=1.29/1.29
