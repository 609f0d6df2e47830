# On a version tag, builds and checks the program and its packages, and attaches them to a GitHub release.
# It publishes to no registry.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: |
          source packaging/names
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
              echo "the tag is $GITHUB_REF_NAME, but Cargo.toml has version $version" >&2
              exit 1
          fi
      - uses: actions/setup-node@v5
        with:
          node-version: 20
          package-manager-cache: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: packaging/build
      - run: .ci/check-dist
      - run: .ci/check-installs
      - name: Name each file for its platform
        run: |
          source packaging/names
          mkdir release
          cp dist/*.whl release
          cp dist/taskward "release/taskward-$version-$platform"
          cp "dist/taskward-$version.tgz" "release/taskward-$version-$platform.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: release
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum taskward-* >SHA256SUMS
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes taskward-* SHA256SUMS
