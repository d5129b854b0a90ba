# Builds the packages of a release and keeps them with the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install build "cibuildwheel>=4.4,<5"
      - run: PYAAN_OPS=0 python -m build --sdist # which spares it torch
      # From the sdist, so that a file which it lacks fails here. pyproject.toml has the settings.
      - run: cibuildwheel dist/*.tar.gz --output-dir dist
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist
