name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 40
    env:
      REVROLL_LAB_CACHE: /var/cache/revroll-lab
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup component add clippy rustfmt
      - uses: Swatinem/rust-cache@v2
      - uses: actions/cache@v4
        with:
          path: ${{ env.REVROLL_LAB_CACHE }}
          key: lab-${{ runner.arch }}-${{ hashFiles('lab/src/host/tools.rs', '.ci/lint-scripts') }}
          restore-keys: lab-${{ runner.arch }}-
      - run: apt-get update && apt-get install -y python3-pip python3-venv
      - run: bash .ci/run
