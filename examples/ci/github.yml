# Two jobs: the first runs the project's code and has no secret, the second has the key and runs
# none. Replace OWNER and COMMIT with where you keep pytest-verel.
name: verel
on:
  pull_request:
    # Adding the label `verel-approved` starts a run in which the change's own waivers count.
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: OWNER/pytest-verel@COMMIT
        with:
          install: -e .

  sign:
    needs: test
    # A pull request runs its own copy of this file. Keep the secret in an environment that only
    # `main` may use, and none can reach it.
    if: github.event_name == 'push'
    environment: signing
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v8
        with:
          name: verel
          path: ${{ runner.temp }}/tested
      - run: pip install "git+https://github.com/OWNER/pytest-verel@COMMIT"
      - run: verel attest "$RUNNER_TEMP/tested" --stage pre-merge
        env:
          VEREL_RUNNER_ED25519_SEED: ${{ secrets.VEREL_RUNNER_ED25519_SEED }}
      - uses: actions/upload-artifact@v7
        with:
          name: verel-signed
          path: .verel
          include-hidden-files: true
