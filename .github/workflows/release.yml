# A tag such as v1.2.3 makes a draft release. A run that is started by hand only builds and tests.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      TARGET: ${{ matrix.target }}
      BINARY: dist/reprise-${{ matrix.target }}${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - run: deno install --frozen
      - run: deno task compile --target "$TARGET" --output "$BINARY"
      - name: Check that the tag names the binary's version
        if: github.ref_type == 'tag'
        run: test "v$("$BINARY" --version)" = "$GITHUB_REF_NAME"
      - name: Run the end-to-end tests on the binary
        run: |
          REPRISE_BIN=$(deno eval 'console.log(JSON.stringify([Deno.realPathSync(Deno.args[0])]))' "$BINARY")
          export REPRISE_BIN
          deno test -A --no-check --parallel "$TESTS"
        env:
          # The other files rely on POSIX signals and process groups.
          TESTS: ${{ runner.os == 'Windows' && 'tests/e2e/coroutine_test.ts' || 'tests/e2e/' }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum reprise-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes reprise-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
