name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages, and the binary needs a glibc as new as its builder's.
    container:
      image: rust:1.95-bookworm
      options: --init --shm-size=1g
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Add what the image lacks
        run: |
          rustup component add clippy rustfmt
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends python3-venv
      - name: Install the tests' programs, and run make test
        run: .ci/run
      - name: Build the extension repository and the wheel
        run: make package
      - uses: actions/upload-artifact@v4
        with:
          name: lakeledger-linux-amd64
          path: dist/
          if-no-files-found: error
