# A uv project on two Pythons, with its findings in code scanning. Make `verel` the required check.
# Replace OWNER and COMMIT with where you keep pytest-verel.
name: verel
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.14"]
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          python-version: ${{ matrix.python }}
      - run: uv sync --locked
      - uses: OWNER/pytest-verel@COMMIT
        id: gate
      # A private repository needs GitHub Code Security for this step, and `actions: read`.
      - uses: github/codeql-action/upload-sarif@v4
        # The merge queue deletes its branch, which may be gone before the upload.
        if: ${{ !cancelled() && steps.gate.outputs.sarif != '' && github.event_name != 'merge_group' }}
        with:
          sarif_file: ${{ steps.gate.outputs.sarif }}
          category: verel-${{ matrix.python }}

  # One name for the whole matrix. It always runs, since GitHub counts a skipped job as a pass.
  verel:
    needs: test
    if: ${{ always() }}
    runs-on: ubuntu-latest
    steps:
      - run: test "$RESULT" = success
        env:
          RESULT: ${{ needs.test.result }}
