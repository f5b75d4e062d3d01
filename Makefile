PYTHON ?= python3

.PHONY: demo test test-oldest bench benchmark history format hooks clean

demo: .venv-demo/installed
	.venv-demo/bin/python examples/demo.py

# The last line is our own gate on ourselves. It signs with a key of its own, not with yours.
test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict
	.venv/bin/lint-imports --no-logo
	XDG_CONFIG_HOME="$(CURDIR)/.venv/config" .venv/bin/pytest --verel -n auto -q

# The tests that depend on how pytest and the tools behave, on the oldest versions we support.
test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest -n auto -q tests/session/test_outcomes.py tests/session/test_selection.py \
		tests/graders/test_ruff.py tests/graders/test_mypy.py tests/graders/test_bandit.py \
		tests/memory/test_waivers.py

# About an hour, on an idle machine. `make bench ONLY=overhead` runs one.
ONLY = overhead mutants agreement scale verify reuse false_greens
bench benchmark: .venv-bench/installed
	.venv-bench/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --force-reinstall .
	for name in $(ONLY); do .venv-bench/bin/python benchmarks/$$name.py || exit; done

# About an hour: make history CLONES="../humanize ../boltons ../click"
history: .venv-bench/installed
	.venv-bench/bin/python benchmarks/history.py $(CLONES)

format: .venv/installed
	.venv/bin/ruff check --fix-only .
	.venv/bin/ruff format .

hooks: .venv/installed
	.venv/bin/pre-commit install --hook-type pre-commit --hook-type pre-merge-commit

clean:
	rm -rf .venv .venv-demo .venv-oldest .venv-bench .bench .verel

.venv-demo/installed: PACKAGES = --editable .
.venv/installed: PACKAGES = --editable ".[all]" --group dev
.venv-bench/installed: PACKAGES = . uv
.venv-oldest/installed: PACKAGES = --editable . --group oldest

%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --disable-pip-version-check "pip>=25.1"
	$*/bin/python -m pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@
