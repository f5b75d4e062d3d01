# The suite in two shards, joined into one verdict. To sign that, add the `sign` job of github.yml.
name: verel
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        group: [1, 2]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: OWNER/pytest-verel@COMMIT
        with:
          install: -e . pytest-split
          pytest-args: --splits 2 --group ${{ matrix.group }}
          artifact-name: shard-${{ matrix.group }}

  test:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - run: pip install -e . "git+https://github.com/OWNER/pytest-verel@COMMIT"
      - run: verel merge "$RUNNER_TEMP"/shards/*
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: verel
          path: .verel
          include-hidden-files: true
