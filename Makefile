PYTHON ?= python3
# One more than the cores, since a test often waits for a process.
WORKERS = -n $(shell $(PYTHON) -c 'import os; print(os.cpu_count() + 1)') --dist worksteal

.PHONY: demo test test-quick test-on fuzz bench benchmark history no_harm hidden_bugs repairs adoption selection scanners format hooks clean

# The others are heal, gateway, memory, fleet and registry: make demo DEMO=heal
DEMO = demo
FOR_DEMO = $(if $(filter fleet registry,$(DEMO)),.venv-extras,.venv-demo)
demo: $(FOR_DEMO)/installed
	$(FOR_DEMO)/bin/python examples/$(DEMO).py

# The last line is our own gate on ourselves, which also runs mypy and bandit on every file.
# It signs with a key of its own, not with yours.
test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-logo
	.venv/bin/python tests/startup/precompile.py
	XDG_CONFIG_HOME="$(CURDIR)/.venv/config" .venv/bin/pytest --verel $(WORKERS) -q

# The tests that start no process.
test-quick: .venv/installed
	.venv/bin/pytest -q tests/unit

# The tests on other versions: VERSIONS is oldest, pytest-8 or pytest-9.
VERSIONS = oldest
OTHER = .venv-$(notdir $(PYTHON))-$(VERSIONS)
test-on: $(OTHER)/installed
	$(OTHER)/bin/python tests/startup/precompile.py
	$(OTHER)/bin/pytest $(WORKERS) -q $(TESTS)

# The fuzzers at length, from a new seed.
fuzz: .venv/installed
	.venv/bin/pytest -n auto -q --hypothesis-profile=long tests/*/*/test_fuzz_*.py

# About an hour, on an idle machine. `make bench ONLY=overhead` runs one.
ONLY = overhead mutants premerge confinement agreement scale verify reuse agent_hooks recall fleet false_greens stress
bench benchmark: .venv-bench/installed
	.venv-bench/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --force-reinstall .
	for name in $(ONLY); do .venv-bench/bin/python benchmarks/$$name.py || exit; done

# About an hour: make history CLONES="../humanize ../boltons ../click"
# With OPTIONS=--no-timing it only counts the blocks, which is quicker.
# It also takes clones of the projects in benchmarks/applications.toml, in about as long.
# hidden_bugs and repairs take the same clones, and some minutes.
# no_harm takes clones of djangopackages and full-stack-fastapi-template, and half an hour.
# For adoption, name clones of the projects in benchmarks/adopters.toml.
# selection takes any clones, with OPTIONS such as --rounds=3, --commits=40 or --mutants=1000.
# scanners takes clones of bridgecrewio/terragoat and madhuakula/kubernetes-goat.
history no_harm hidden_bugs repairs adoption selection scanners: .venv-bench/installed
	.venv-bench/bin/python benchmarks/$@.py $(CLONES) $(OPTIONS)

format: .venv/installed
	.venv/bin/ruff check --fix-only .
	.venv/bin/ruff format .

hooks: .venv/installed
	.venv/bin/pre-commit install --hook-type pre-commit --hook-type pre-merge-commit

clean:
	rm -rf .venv .venv-* .bench .verel

.venv-demo/installed: PACKAGES = --editable .
.venv-extras/installed: PACKAGES = --editable ".[fleet,sandbox]"
# Compiling every module of the heavy extras would take a minute, and few are ever imported.
.venv/installed: PACKAGES = --no-compile --editable ".[all]" --group dev
.venv-bench/installed: PACKAGES = ".[embeddings,fleet,llm]" uv pytest-testmon
# The MCP SDK needs a newer pydantic than the oldest that we take.
$(OTHER)/installed: EXTRAS = $(if $(filter oldest,$(VERSIONS)),mutmut,all)
$(OTHER)/installed: PACKAGES = --editable ".[$(EXTRAS)]" --group dev --group $(VERSIONS)

%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --disable-pip-version-check "pip>=25.1"
	$*/bin/python -m pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@
