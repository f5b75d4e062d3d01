"""Where records are kept. `protocol.py` is all that a store must do."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from pytest_verel.errors import SettingsError
from pytest_verel.memory.database import has_anything_to_recall
from pytest_verel.memory.stores.local import LocalStore
from pytest_verel.memory.stores.protocol import Store
from pytest_verel.messages.text import unknown
from pytest_verel.system.paths import typed

BACKEND, ADDRESS = "VEREL_MEMORY_BACKEND", "VEREL_MEMORY_STORE"
URL, TOKEN = "VEREL_BRAIN_URL", "VEREL_BRAIN_TOKEN"
#: Each is a module here. Those that name a driver have an extra of their own name.
_DRIVERS = {
    "local": None,
    "postgres": "psycopg",
    "redis": "redis",
    "lancedb": "lancedb",
    "remote": None,
}


def open_store(backend: str, address: str | Path, *, token: str = "") -> Store:
    """A store by its name, at a path or a URL. Nothing is opened until it is used."""
    if backend == "mem0":
        raise SettingsError("mem0 is constructed in code: pytest_verel.Mem0Store(client)")
    if backend not in _DRIVERS:
        raise SettingsError(unknown("memory backend", backend, _DRIVERS))
    if (driver := _DRIVERS[backend]) and not find_spec(driver):
        raise SettingsError(f"this store needs an extra: install pytest-verel[{backend}]")
    if not address:
        variable = URL if backend == "remote" else ADDRESS
        raise SettingsError(f"the {backend} store needs an address: set {variable}")
    kind = getattr(import_module(f"{__name__}.{backend}"), f"{backend.title()}Store")
    store: Store = kind(str(address), token) if backend == "remote" else kind(str(address))
    return store


def configured_store(environ: Mapping[str, str], project: Path, own_file: Path) -> Store:
    backend, address = _chosen(environ, project)
    if backend == "local" and not address:
        return LocalStore(str(own_file), is_own=True)
    return open_store(backend, address, token=environ.get(TOKEN, "").strip())


def may_hold_anything(environ: Mapping[str, str], project: Path, own_file: Path) -> bool:
    """Tell without loading a driver, or making a store by opening it."""
    backend, address = _chosen(environ, project)
    if isinstance(address, Path):
        return address.exists() or (backend == "local" and has_anything_to_recall(own_file))
    return bool(backend != "local" or address) or has_anything_to_recall(own_file)


def _chosen(environ: Mapping[str, str], project: Path) -> tuple[str, str | Path]:
    backend = environ.get(BACKEND, "").strip().lower() or "local"
    address = environ.get(URL if backend == "remote" else ADDRESS, "").strip()
    if backend in ("local", "lancedb") and address and "://" not in address:
        return backend, project / typed(address)  # the same from any subfolder
    return backend, address
