"""Each side of the package imports without what only the other side needs."""

import pkgutil
import sys
from importlib import import_module

from support.projects import needs

_IMPORT_ALL = """
import importlib, sys
class Blocker:
    def find_spec(self, name, *_):
        top = name.partition(".")[0]
        if {is_blocked}:
            raise ModuleNotFoundError(f"{{name}} is blocked", name=name)
sys.meta_path.insert(0, Blocker())
for name in {modules!r}:
    importlib.import_module(name)
"""


def import_all(folder, packages, is_blocked):
    found = [import_module(f"pytest_verel.{name}") for name in packages]
    modules = [m.name for p in found for m in pkgutil.walk_packages(p.__path__, f"{p.__name__}.")]
    result = folder.python("-c", _IMPORT_ALL.format(is_blocked=is_blocked, modules=modules))
    return result.status, result.output


def test_the_engine_imports_without_pytest(folder):
    needs(module="mcp")  # and with it, the other extras
    packages = ["engine", "graders", "outputs"]
    assert import_all(folder, packages, "top in ('pytest', '_pytest')") == (0, "")


def test_the_session_imports_with_nothing_but_pytest(folder):
    of_pytest = "pytest _pytest py pluggy iniconfig packaging pygments colorama"
    of_pytest += " exceptiongroup tomli typing_extensions" * (sys.version_info < (3, 11))
    allowed = ["pytest_verel", *of_pytest.split()]
    is_blocked = f"top not in sys.stdlib_module_names and top not in {allowed}"
    assert import_all(folder, ["session", "tracing", "messages", "system.masking"], is_blocked) == (
        0,
        "",
    )
