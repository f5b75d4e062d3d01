"""`verel doctor`'s check of the environment that will run the tests."""

import sys
from collections.abc import Mapping
from importlib import metadata

from pytest_verel.system.inputs import Checkout
from pytest_verel.system.project_interpreter import project_interpreter
from verel_hooks.gate.environment import check_can_run_tests, with_project_python
from verel_hooks.manage.doctor_status import FAIL, OK, WARN, CheckResult


def check_pytest(project: Checkout, environ: Mapping[str, str]) -> CheckResult:
    environ = with_project_python(project, environ)
    check_can_run_tests(environ)
    found = project_interpreter(environ)
    if found.is_ours and not metadata.entry_points(group="pytest11", name="verel"):
        return FAIL, f"pytest-verel is not installed as a plugin for {sys.executable}"
    if environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
        return WARN, "PYTEST_DISABLE_PLUGIN_AUTOLOAD is set, so pytest needs `-p verel`"
    version = found.version_of("pytest")
    if found.has("pytest_verel"):
        return OK, f"{version}, with the plugin, for {found.executable}"
    return OK, f"{version}, for {found.executable}; verel runs apart, in {sys.prefix}"
