# Builds the image in both ways, for both architectures. It publishes nothing.
name: Image

on:
  pull_request:
    paths: [Dockerfile, .dockerignore, Makefile, "image/**", .github/workflows/image.yaml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  archive:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare
        with:
          cache: image
      - run: make image
      - uses: actions/upload-artifact@v4
        with:
          name: tidegate-${{ runner.arch }}
          path: target/image/tidegate.tar
          compression-level: 0

  dockerfile:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --tag tidegate .
      - run: docker run --rm --read-only --tmpfs /tmp tidegate tidegate render /usr/share/tidegate/charts/tidegate-agent
