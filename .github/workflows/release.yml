# Builds a wheel for each system and the npm package, tries them, and drafts a GitHub release.
# It publishes to no registry.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      # `hallmark init` writes this into the workflows that it drafts.
      HALLMARK_ACTION: ${{ github.repository }}@${{ github.ref_name }}
      RUSTUP_TOOLCHAIN: "1.95.0"
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: packaging/wheel dist
      - run: uvx --from dist/*.whl hallmark certify fixture --no-sandbox --allow-tool '*'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist

  release:
    needs: wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: wheel-*
          path: dist
          merge-multiple: true
      - id: npm
        run: echo "tarball=$PWD/dist/$(packaging/tarball dist)" >>"$GITHUB_OUTPUT"
      - uses: ./
        with:
          package: ${{ steps.npm.outputs.tarball }}
          args: fixture
          upload-sarif: false
      - if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --notes-file CHANGELOG.md dist/*
