name: pytest-verel
description: Gate a Python project with pytest --verel, and upload the signed receipt.

inputs:
  install:
    description: >-
      What to give `pip install` so that the tests can run, as in `-e .[test]`. Split at spaces.
      Leave it out if an earlier step, such as `uv sync`, has installed the project.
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
    description: >-
      The name to upload the results under. If empty, they are not uploaded. In a matrix, the
      default gains the job's name and number.
    default: verel

outputs:
  verdict:
    description: pass, warn or fail.
    value: ${{ steps.gate.outputs.verdict }}
  complete:
    description: true if the run left nothing out.
    value: ${{ steps.gate.outputs.complete }}
  sarif:
    description: The file to give github/codeql-action/upload-sarif. Empty if there was no verdict.
    value: ${{ steps.gate.outputs.sarif }}

# Inputs reach the scripts as variables, so that none is ever read as code.
runs:
  using: composite
  steps:
    - name: Let git read the checkout
      shell: bash
      working-directory: ${{ inputs.repo }}
      run: |
        # In a container another user owns it, and actions/checkout trusts it for its own step only.
        said=$(LC_ALL=C git rev-parse --git-dir 2>&1) && exit
        if [[ $said == *safe.directory* ]]; then
          cd -P .
          until [ -e .git ] || [ "$PWD" = / ]; do cd ..; done
          find "$PWD" -name .git -prune -print0 | while IFS= read -r -d '' each; do
            git config --global --add safe.directory "${each%/.git}"
          done
        else
          echo "::warning title=verel::There is no history, so every finding is new. Install git before actions/checkout."
        fi

    - name: Find the project's Python
      id: project
      shell: bash
      working-directory: ${{ inputs.repo }}
      env:
        INSTALL: ${{ inputs.install }}
      run: |
        found() { for each; do command -v "$each" && return; done; }
        # `uv sync` makes a .venv and does not activate it.
        root=$(git rev-parse --show-toplevel 2>/dev/null || pwd) python=
        for venv in "${VIRTUAL_ENV:-$PWD/.venv}" "$root/.venv"; do
          # One that the change brought could report whatever it likes.
          [ -z "$(git ls-files -- "$venv" 2>/dev/null)" ] || continue
          python=$(found "$venv"/{bin/python,Scripts/python.exe}) && break
        done
        if [ -n "$python" ] && [ -z "$INSTALL" ]; then
          printf '%s\n' "venv=$venv" "tests-python=$python" >>"$GITHUB_OUTPUT"
        elif ! python=$(found python python3 "$python"); then
          echo "::error title=verel::There is no Python. Add actions/setup-python before this step."
          exit 1
        fi
        [ -z "$INSTALL" ] || echo "tests-python=$python" >>"$GITHUB_OUTPUT"
        echo "python=$python" >>"$GITHUB_OUTPUT"

    - name: Fetch the history that holds the base
      shell: bash
      working-directory: ${{ inputs.repo }}
      env:
        PYTHON: ${{ steps.project.outputs.python }}
      run: |
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --no-tags --unshallow origin '+refs/heads/*:refs/remotes/origin/*' ||
            echo "::warning title=verel::The history could not be fetched. Set fetch-depth: 0 on actions/checkout."
        fi
        # No branch leads to what a force push replaced, nor in a fork to the pull request's target.
        for commit in $("$PYTHON" -I - <<'PYTHON'
        import json, os, pathlib, re

        file = os.environ.get("GITHUB_EVENT_PATH")
        event = json.loads(pathlib.Path(file).read_bytes()) if file else {}
        named = [event.get("before"), event.get("pull_request", {}).get("base", {}).get("sha")]
        named.append(event.get("merge_group", {}).get("base_sha"))
        print(*(sha for sha in named if sha and re.fullmatch("0*[1-9a-f][0-9a-f]*", sha)))
        PYTHON
        ); do
          git cat-file -e "$commit" 2>/dev/null || git fetch --quiet --no-tags origin "$commit" || true
          # The old tests need their own data, if the checkout has any from Git LFS.
          if git lfs ls-files 2>/dev/null | grep ' \* ' >/dev/null; then git lfs fetch origin "$commit" || true; fi
        done

    - name: Install
      id: install
      shell: bash
      working-directory: ${{ inputs.repo }}
      env:
        PYTHON: ${{ steps.project.outputs.python }}
        VENV: ${{ steps.project.outputs.venv }}
        INSTALL: ${{ inputs.install }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        # As `python -P -m`, which Python 3.10 lacks: no file of the project may stand in for pip.
        module() {
          "$PYTHON" -c 'import sys; sys.path[:] = filter(None, sys.path); import runpy
        runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)' "$@"
        }
        has_pip() { module pip --version >/dev/null 2>&1; }
        is_pips() { [ "$PYTHON" = "$(command -v python)" ] && has_pip; }

        read -r -d '' -a packages <<<"$INSTALL" || true
        # Where a tool such as uv manages the environment, our packages would upset its pins.
        if [ -n "$VENV" ] && [ -z "$EXTRAS" ] && ! is_pips; then
          cd "$(mktemp -d "$RUNNER_TEMP/verel.XXXXXX")" # where uv reads none of the project's settings
          module venv --without-pip .
          PYTHON=$(command -v "$PWD/bin/python" || command -v "$PWD/Scripts/python.exe")
        fi
        if ! has_pip && command -v uv >/dev/null; then
          install=(uv pip install --python "$PYTHON")
        else
          has_pip || module ensurepip >/dev/null
          install=(module pip install)
        fi
        "${install[@]}" --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}" "${packages[@]}"
        echo "gate-python=$PYTHON" >>"$GITHUB_OUTPUT"

    - name: Gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.repo }}
      env:
        GATE_PYTHON: ${{ steps.install.outputs.gate-python }}
        TESTS_PYTHON: ${{ steps.project.outputs.tests-python }}
        STAGE: ${{ inputs.stage }}
        BASE: ${{ inputs.base }}
        ARGUMENTS: ${{ inputs.pytest-args }}
        ARTIFACT: ${{ inputs.artifact-name }}
        JOB_INDEX: ${{ strategy.job-index }}
        JOB_TOTAL: ${{ strategy.job-total }}
      run: |
        [ -z "$TESTS_PYTHON" ] || export VEREL_PROJECT_PYTHON=${VEREL_PROJECT_PYTHON:-$TESTS_PYTHON}
        "$GATE_PYTHON" - <<'PYTHON'
        import sys

        sys.path[:] = filter(None, sys.path)

        import json, os, pathlib, secrets, shlex, subprocess
        from pytest_verel.system.ci import github_event
        from pytest_verel.system.interpreters import safe_python

        event = github_event(os.environ)
        # Only the run that the label starts, so that a later push needs a new approval.
        label = event.get("label", {}).get("name") if event.get("action") == "labeled" else None
        # A pull request enters the merge queue only once its own run has passed.
        is_approved = label == "verel-approved" or "merge_group" in event

        flags = ["--base=" + os.environ["BASE"]] if os.environ["BASE"] else []
        flags += ["--approve"] if is_approved else []
        check = [*safe_python(), "-m", "verel_hooks", "check", "--stage=" + os.environ["STAGE"]]
        arguments = [*shlex.split(os.environ["ARGUMENTS"]), "--verel-dir=.verel"]
        status = subprocess.call([*check, *flags, "--", *arguments])
        folder, artifact = pathlib.Path(".verel").absolute(), os.environ["ARTIFACT"]
        if artifact == "verel" and int(os.environ["JOB_TOTAL"] or 1) > 1:
            artifact = "verel-{GITHUB_JOB}-{JOB_INDEX}".format_map(os.environ)
        outputs = {"folder": folder, "artifact": artifact, "verdict": "fail", "complete": "false"}
        outputs["other-artifact"] = f"{artifact}-{secrets.token_hex(4)}"
        if status in (0, 1) and (folder / "report.json").exists():  # a crash ends with 1 too
            report = json.loads((folder / "report.json").read_bytes())
            outputs["verdict"] = "fail" if status else report["verdict"]
            outputs["complete"] = json.dumps(report["complete"])
            outputs["sarif"] = folder / "report.sarif"
        with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
            file.writelines(f"{name}={value}\n" for name, value in outputs.items())
        sys.exit(status)
        PYTHON

    - name: Upload the receipt and the reports
      id: upload
      if: ${{ !cancelled() && steps.gate.outputs.artifact != '' }}
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.gate.outputs.artifact }}
        path: ${{ steps.gate.outputs.folder }}
        include-hidden-files: true
        if-no-files-found: warn

    # A name serves once in a run, and no step can tell that another job has taken it.
    - name: Upload them under another name
      if: ${{ !cancelled() && steps.upload.outcome == 'failure' }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.gate.outputs.other-artifact }}
        path: ${{ steps.gate.outputs.folder }}
        include-hidden-files: true
        if-no-files-found: warn
