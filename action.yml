name: pytest-verel
description: Gate a Python project with pytest --verel, and upload the signed receipt.

inputs:
  install:
    description: What to give `pip install` so that the tests can run, as in `-e .[test]`. Split at spaces.
    default: ""
  extras:
    description: Extras of pytest-verel to install, as in `mutmut`.
    default: ""
  repo:
    description: The project's folder.
    default: .
  stage:
    description: inner-loop, pre-commit, pre-merge or post-merge.
    default: pre-merge
  base:
    description: What the change is measured against. By default, what the event names.
    default: ""
  pytest-args:
    description: More arguments for pytest, quoted as in a shell but never run by one.
    default: ""
  artifact-name:
    description: The name to upload the results under. If empty, they are not uploaded.
    default: verel

outputs:
  verdict:
    description: pass, warn or fail.
    value: ${{ steps.gate.outputs.verdict }}
  complete:
    description: true if the run left nothing out.
    value: ${{ steps.gate.outputs.complete }}

# Inputs reach the scripts as variables, so that none is ever read as code.
runs:
  using: composite
  steps:
    - name: Fetch the history that holds the base
      shell: bash
      working-directory: ${{ inputs.repo }}
      run: |
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --no-tags --unshallow origin '+refs/heads/*:refs/remotes/origin/*' ||
            echo "::warning title=verel::The history could not be fetched. Set fetch-depth: 0 on actions/checkout."
        fi
        # No branch leads to what a force push replaced, nor in a fork to the pull request's target.
        for commit in $(python -P - <<'PYTHON'
        import json, os, pathlib, re

        file = os.environ.get("GITHUB_EVENT_PATH")
        event = json.loads(pathlib.Path(file).read_bytes()) if file else {}
        named = [event.get("before"), event.get("pull_request", {}).get("base", {}).get("sha")]
        print(*(sha for sha in named if sha and re.fullmatch("0*[1-9a-f][0-9a-f]*", sha)))
        PYTHON
        ); do
          git cat-file -e "$commit" 2>/dev/null || git fetch --quiet --no-tags origin "$commit" || true
          # The old tests need their own data, if the checkout has any from Git LFS.
          if git lfs ls-files 2>/dev/null | grep ' \* ' >/dev/null; then git lfs fetch origin "$commit" || true; fi
        done

    - name: Install
      shell: bash
      working-directory: ${{ inputs.repo }}
      env:
        INSTALL: ${{ inputs.install }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        read -r -d '' -a packages <<<"$INSTALL" || true
        python -P -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}" "${packages[@]}"

    - name: Gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.repo }}
      env:
        STAGE: ${{ inputs.stage }}
        BASE: ${{ inputs.base }}
        ARGUMENTS: ${{ inputs.pytest-args }}
      run: |
        python -P - <<'PYTHON'
        import json, os, pathlib, shlex, subprocess, sys

        file = os.environ.get("GITHUB_EVENT_PATH")
        event = json.loads(pathlib.Path(file).read_bytes()) if file else {}
        # Only the run that the label starts, so that a later push needs a new approval.
        label = event.get("label", {}).get("name") if event.get("action") == "labeled" else None
        # A pull request enters the merge queue only once its own run has passed.
        is_approved = label == "verel-approved" or "merge_group" in event

        flags = ["--base=" + os.environ["BASE"]] if os.environ["BASE"] else []
        flags += ["--approve"] if is_approved else []
        check = [sys.executable, "-P", "-m", "verel_hooks", "check", "--stage=" + os.environ["STAGE"]]
        arguments = [*shlex.split(os.environ["ARGUMENTS"]), "--verel-dir=.verel"]
        status = subprocess.call([*check, *flags, "--", *arguments])
        report = {"verdict": "fail", "complete": False}
        if status in (0, 1):
            report = json.loads(pathlib.Path(".verel/report.json").read_bytes())
        with open(os.environ["GITHUB_OUTPUT"], "a") as output:
            print(f"folder={os.path.abspath('.verel')}", file=output)
            print(f"verdict={report['verdict']}", file=output)
            print(f"complete={json.dumps(report['complete'])}", file=output)
        sys.exit(status)
        PYTHON

    - name: Upload the receipt and the reports
      if: ${{ !cancelled() && inputs.artifact-name != '' && steps.gate.outputs.folder != '' }}
      uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.gate.outputs.folder }}
        include-hidden-files: true
        if-no-files-found: warn
