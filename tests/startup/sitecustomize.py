"""Spares the tests' short-lived Pythons some work that is the same in each of them.

Nearly all that they allocate is imported code, which is never garbage, so the collector seldom
runs, and skips pytest's own code. Dataclass methods and regular expressions are compiled on every
import, so they come from the file that `precompile.py` writes, if they are in it.

It imports no module that Python has not loaded or built in, or it could hide a missing import.
"""

import _sre
import atexit
import gc
import marshal
import os
import sys

COMPILED = f"{os.path.dirname(__file__)}/__pycache__/compiled-{sys.hexversion:x}"
REGEX_COMPILER = "re._compiler" if sys.version_info >= (3, 11) else "sre_compile"


def _precompiled(kind):
    try:
        with open(f"{COMPILED}.{kind}", "rb") as file:
            return marshal.loads(file.read())
    except OSError:
        return {}


def _reuse_methods(dataclasses):
    known = _precompiled("methods")

    def run(source, *namespaces):
        exec(marshal.loads(known[source]) if source in known else source, *namespaces)

    dataclasses.exec = run


def _reuse_patterns(compiler):
    known, compile_anew = _precompiled("patterns"), compiler.compile

    def compile_pattern(pattern, flags=0):
        if found := known.get((pattern, flags)):
            return _sre.compile(pattern, *marshal.loads(found))
        return compile_anew(pattern, flags)

    compiler.compile = compile_pattern


def _skip_vain_searches(pluggy):
    """pytest tries each plugin's name as an entry point first, which reads every package."""
    search = pluggy.PluginManager.load_setuptools_entrypoints

    def load(manager, group, name=None):
        return 0 if name and name.startswith("pytest_verel.") else search(manager, group, name)

    pluggy.PluginManager.load_setuptools_entrypoints = load


class _AfterImport:
    """Calls a function with a module, once that is imported."""

    def __init__(self, name, action):
        self._name, self._action = name, action

    def install(self):
        if self._name in sys.modules:
            self._action(sys.modules[self._name])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name, path=None, target=None):
        if name != self._name:
            return None
        specs = (each.find_spec(name, path, target) for each in sys.meta_path if each is not self)
        if spec := next(filter(None, specs), None):
            self._execute, spec.loader.exec_module = spec.loader.exec_module, self._exec_module
        return spec

    def _exec_module(self, module):
        # A new list, since another import may be going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        self._execute(module)
        self._action(module)


gc.set_threshold(200_000)
atexit.register(gc.freeze)  # the passes at exit are a tenth of a session
_AfterImport("pytest", lambda _: gc.freeze()).install()  # and so are pytest's own, at its end
_AfterImport("pluggy", _skip_vain_searches).install()
_AfterImport("dataclasses", _reuse_methods).install()
_AfterImport(REGEX_COMPILER, _reuse_patterns).install()
