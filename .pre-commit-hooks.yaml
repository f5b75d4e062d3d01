# `script`, since an environment that pre-commit made would lack the project's dependencies.
# `always_run`, or a commit that only deletes would pass unchecked. `verbose` shows warnings.
- id: verel-precommit
  name: verel (what is staged)
  description: Gate the staged content on tests, ruff, mypy and bandit, and sign a receipt.
  entry: verel_hooks/commits/launch.sh precommit
  language: script
  stages: [pre-commit, pre-merge-commit]
  always_run: true
  pass_filenames: false
  require_serial: true
  verbose: true
  minimum_pre_commit_version: 3.2.0

- id: verel-prepush
  name: verel (what is pushed)
  description: Gate the pushed commit at the pre-merge stage, and sign a receipt.
  entry: verel_hooks/commits/launch.sh prepush
  language: script
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  require_serial: true
  verbose: true
  minimum_pre_commit_version: 3.2.0
