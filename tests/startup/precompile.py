"""Compile once what each of the tests' Pythons would compile again. `make test` runs this first.

The tests pass without it, and a stale result is harmless: each entry is found by its source.
"""

import compileall
import dataclasses
import marshal
import pkgutil
import re
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from io import StringIO
from pathlib import Path
from unittest import mock

REPOSITORY = Path(__file__).parents[2]
PACKAGES = ("pytest_verel", "verel_hooks")
#: Programs, and modules whose libraries are slow to load and seldom used.
NOT_IMPORTED = re.compile(r"__main__|_script$|\.child\.|\.stores\.|\.fleet\.|\.servers\.")
COMPILED = Path(__file__).parent / "__pycache__" / f"compiled-{sys.hexversion:x}"
REGEX_COMPILER = "re._compiler" if sys.version_info >= (3, 11) else "sre_compile"


def write_bytecode():
    """A confined run cannot keep any, not even that of the plugins whose asserts it rewrites."""
    sys.dont_write_bytecode = False
    for package in PACKAGES:
        compileall.compile_dir(REPOSITORY / package, quiet=1)
    plugins = map(str, (REPOSITORY / "pytest_verel/session/plugins").glob("[a-z]*.py"))
    with redirect_stdout(StringIO()):
        import_module("pytest").main(["--collect-only", "-o", "python_classes=", *plugins])


def import_our_modules():
    for package in map(import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not NOT_IMPORTED.search(module.name):
                with suppress(ImportError):  # it needs an extra, or another system
                    import_module(module.name)


def program_of(compiler, pattern, flags):
    """Return what `_sre.compile` takes after the pattern, as plain data."""
    with mock.patch("_sre.compile") as finish:
        compiler.compile(pattern, flags)
    _, flags, code, *groups = finish.call_args.args
    return int(flags), [*map(int, code)], *groups


def save(kind, entries):
    file = COMPILED.with_suffix(f".{kind}")
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(marshal.dumps({key: marshal.dumps(value) for key, value in entries.items()}))


if __name__ == "__main__":
    compiler = import_module(REGEX_COMPILER)
    with (
        mock.patch.object(dataclasses, "exec", wraps=exec) as methods,
        mock.patch.object(compiler, "compile", wraps=compiler.compile) as patterns,
    ):
        write_bytecode()
        import_our_modules()
    sources = {call.args[0] for call in methods.call_args_list}
    save("methods", {source: compile(source, "<string>", "exec") for source in sources})
    keys = {call.args for call in patterns.call_args_list if type(call.args[0]) in (str, bytes)}
    save("patterns", {key: program_of(compiler, *key) for key in keys})
