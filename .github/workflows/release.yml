# Builds a wheel and a binary for each platform, tries each wheel as a user would, and on a tag
# attaches them to a draft release.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Linux builds use glibc, since a static binary carries no clock library. The runner's
        # version of it is the oldest on which they run.
        include:
          - { runner: ubuntu-22.04, platform: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, platform: linux-aarch64 }
          - { runner: macos-15, platform: macos-aarch64 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: pip install 'maturin>=1.8,<2' && maturin build --out dist
      - run: npm install --global esbuild
      - run: ci/check-install dist/*.whl
      - name: Pack the wheel's binary by itself
        run: |
          unzip -j dist/*.whl '*/scripts/dlq-drill'
          tar -czf "dist/dlq-drill-$PLATFORM.tar.gz" dlq-drill LICENSE-*
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          sha256sum -- * >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
