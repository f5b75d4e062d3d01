"""Parsing from several threads."""

import gc
import time

from pytest_verel.system import source
from pytest_verel.system.threads import in_parallel


def test_threads_can_parse_while_a_collection_lets_them_take_turns():
    text = "def f(a):\n    return [(a, [a])]\n" * 300

    def take_turns(*_):
        time.sleep(0.0001)

    gc.callbacks.append(take_turns)
    try:
        modules = in_parallel(source.parse, [text] * 8, 4)
    finally:
        gc.callbacks.remove(take_turns)
    assert [len(module.body) for module in modules] == [300] * 8
