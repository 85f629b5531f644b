name: Test

on:
  push: {branches: [main]}
  pull_request:
  # New advisories appear while nothing here changes.
  schedule: [{cron: "17 4 * * 1"}]
  workflow_call:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  code:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: tests/run --check
      - run: tests/run cargo
      - run: scripts/reference --check
      - run: npm ci && npm run lint
      - run: tests/run console
        env: {CHROMIUM: google-chrome}

  dependencies:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with: {command: check, rust-version: "1.95"}

  shipping:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env: {CARGO_TARGET_DIR: /tmp/target}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: tests/run install
      - run: tests/run archive

  kubernetes:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0} # for the chart of release 0.1
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with: {install_only: true}
      - name: Allow the watches that several nodes on one kernel need
        run: sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
      - run: docker build --tag localhost/sakuin:e2e .
      - run: tests/run chart --image localhost/sakuin:e2e
      - run: tests/run e2e --image localhost/sakuin:e2e
