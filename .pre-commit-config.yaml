# Our own hook, from this checkout. `make hooks` switches it on.
repos:
  - repo: local
    hooks:
      - id: verel-precommit
        name: verel (what is staged)
        entry: verel_hooks/commits/launch.sh precommit
        args: [--, -n, auto]
        language: script
        stages: [pre-commit, pre-merge-commit]
        always_run: true
        pass_filenames: false
        require_serial: true
        verbose: true
