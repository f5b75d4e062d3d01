"""The work behind the `verel_sight` and `verel_memory` fixtures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_verel.engine.project_folder import checkout_of
from pytest_verel.engine.settings import read_settings

if TYPE_CHECKING:
    from pytest_verel.bus.models import Issue
    from pytest_verel.memory.library import Memory


def look_at_page(page: dict[str, Any], rootdir: Path) -> "tuple[list[Issue], list[dict[str, Any]]]":
    from pytest_verel.bus.optional_graders import SIGHT
    from pytest_verel.graders.registry import PAGE
    from pytest_verel.graders.sight.pages import address_of, look_at
    from pytest_verel.graders.workspace import time_limit

    PAGE.check_keys(page, "verel_sight")
    checkout = checkout_of(rootdir)
    policy = read_settings(checkout.upwards()).policy(None)
    page = page | {"url": address_of(page["url"], checkout.folder)}
    table, check_deadline = policy._tables.get(SIGHT, {}), time_limit(policy.timeout)
    looks = look_at([page], checkout.root, table, check_deadline)[0]
    return [issue for look in looks for issue in look.issues()], [k.model_dump() for k in looks]


def scratch_memory(rootdir: Path, folder: Path) -> "Memory":
    """Make a memory with its own store and key, so that no test depends on the real one."""
    from pytest_verel.memory.encryption import unlocked
    from pytest_verel.memory.environment import MemoryEnvironment
    from pytest_verel.memory.library import Memory
    from pytest_verel.memory.scope_writer import ScopeWriter
    from pytest_verel.memory.slots import Slots
    from pytest_verel.memory.stores.local import LocalStore
    from pytest_verel.receipts.keyring import Keyring

    store, keyring = (
        LocalStore(str(folder / "memory.sqlite3")),
        Keyring({"XDG_CONFIG_HOME": str(folder)}),
    )
    writer = ScopeWriter(unlocked(store, keyring.environ), "test", keyring)
    return Memory(
        lambda: MemoryEnvironment(
            writer, Slots(read_settings([rootdir]).memory_with_slots()["slots"])
        )
    )
