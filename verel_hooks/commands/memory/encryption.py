"""The actions that encrypt and decrypt a store. A docstring is its line in the help."""

from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from pytest_verel.messages.text import count
from pytest_verel.receipts.secret_variables import MEMORY_KEY
from verel_hooks.commands._common import Reply

if TYPE_CHECKING:
    from pytest_verel import Memory


def add_actions(action: Callable[..., Callable[..., object]]) -> None:
    action(encrypt)("--new-key", action="store_true", help="replace the store's key")
    action(decrypt)


def encrypt(memory: "Memory", options: Namespace) -> Reply:
    """encrypt the records of every scope in the store"""
    answer = memory.encrypt(new_key=options.new_key)
    if answer["error"]:
        return Reply.of(answer)
    done = f"encrypted {count(answer['records'], 'record')}"
    lines = [
        f"{done if answer['changed'] else 'already encrypted'}: {answer['store']}",
        f"key {answer['key_id']}: {answer['key_file'] or MEMORY_KEY}",
        "Keep a copy of the key elsewhere. Without it, nobody can read the records.",
        "The gate's failure memory is not encrypted.",
    ]
    return Reply.of(answer, "\n".join(lines))


def decrypt(memory: "Memory", options: Namespace) -> Reply:
    """turn an encrypted store back into a plain one"""
    answer = memory.decrypt()
    if answer["error"]:
        return Reply.of(answer)
    done = f"decrypted {count(answer['records'], 'record')}"
    return Reply.of(answer, f"{done if answer['changed'] else 'not encrypted'}: {answer['store']}")
