"""How long local recall takes at 100,000 live records, as their history grows. Run it when idle.

Words follow Zipf's law, as in real text, so a query's common words match much of the store.
Each store is measured plain and encrypted.
"""

import base64
import os
import random
import shutil
import statistics
import sys
import time
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from workbench import project, seconds, verdict

from pytest_verel.memory import index_keys
from pytest_verel.memory.embeddings import DIMENSIONS, SETTING
from pytest_verel.memory.records import Record, Status
from pytest_verel.memory.scope_writer import MemoryChange, ScopeWriter
from pytest_verel.memory.stores import ADDRESS, open_store
from verel_hooks import api
from verel_hooks.project.open_memory import memory_environment

TARGET_MS = 20
RECORDS, BATCH, QUERIES = 100_000, 1000, 500
# With the odd 2,000, the index is nearly due to be merged, which is its worst state.
HISTORY = (RECORDS, None), (2000, "102,000"), (RECORDS, None), (RECORDS, None), (RECORDS, "402,000")
RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("bcdfghjklmnpqrtvwxz", k=7)) for _ in range(30_000)]
WEIGHTS = list(accumulate(1 / (rank + 2) for rank in range(len(WORDS))))


def record(writer: ScopeWriter, number: int) -> Record:
    """Its embedding is random: comparing costs the same, and real ones take long to make."""
    return Record(
        scope=writer.scope,
        subject=f"service {number // 4}",
        predicate=("owner", "port", "runtime", "purpose")[number % 4],
        text=" ".join(RANDOM.choices(WORDS, cum_weights=WEIGHTS, k=12)),
        source="benchmark",
        affirmed=time.time() - 86_400,  # so that each recall must write its reachability
        vector=base64.b64encode(RANDOM.randbytes(DIMENSIONS)).decode(),
    )


def give_new_values(writer: ScopeWriter, live: list[Record], slots: int) -> list[Record]:
    values: list[Record] = []
    for start in range(0, slots, BATCH):
        new = [record(writer, number) for number in range(start, start + BATCH)]
        old = [each.retire(Status.SUPERSEDED) for each in live[start : start + BATCH]]
        values += writer.change(lambda both=new + old: MemoryChange("stored", both)).records[:BATCH]
    return values + live[slots:]


def ask(memory, wanted: Record) -> tuple[float, bool]:
    query = f"what is the {wanted.predicate} of {' '.join(RANDOM.sample(wanted.text.split(), 3))}"
    started = time.perf_counter()
    found = memory.recall(query)["records"]
    return 1000 * (time.perf_counter() - started), wanted.id in [each["id"] for each in found]


def measure(root: Path, stores: dict[str, tuple[Path, list[Record]]]) -> list[float]:
    """The stores take turns, so that drift hits all alike."""
    memories = {}
    for name, (file, live) in stores.items():
        os.environ[ADDRESS] = str(file)
        ask(memories.setdefault(name, api.memory(root)), live[0])
    answers = {name: [] for name in stores}
    for _ in range(QUERIES):
        for name, (_, live) in stores.items():
            answers[name].append(ask(memories[name], RANDOM.choice(live)))
    medians = []
    for name, results in answers.items():
        times, hits = zip(*results, strict=True)
        medians.append(statistics.median(times))
        print(
            f"  {name:>26}: median {medians[-1]:4.1f} ms ({medians[-1] / medians[0]:.2f}x), "
            f"95% within {statistics.quantiles(times, n=20)[-1]:4.1f} ms, "
            f"found {sum(hits) / len(hits):.0%}"
        )
    for name in [*stores][-2:]:
        os.environ[ADDRESS] = str(stores[name][0])
        print(
            f"  {name:>26}: the command {seconds(root, 'verel memory recall port', runs=3):.2f} s"
        )
    return medians


def copy_of(file: str, root: Path, name: str, *, encrypted: bool) -> Path:
    copy = Path(shutil.copy(file, root.parent / f"{name}.sqlite3"))
    if encrypted:
        started = time.perf_counter()
        answer = api.memory(root, store=open_store("local", copy)).encrypt()
        print(
            f"encrypting {answer['records']:,} records: {time.perf_counter() - started:.0f} s, "
            f"and the file is {copy.stat().st_size / Path(file).stat().st_size:.2f}x its size"
        )
    return copy


def main() -> int:
    with project({"pyproject.toml": ""}) as root:
        os.environ[SETTING] = "off"
        writer, live, stores = replace(memory_environment(root).writer, embed=list), [], {}
        for slots, retired in ((RECORDS, "0"), *HISTORY):
            live = give_new_values(writer, live, slots)
            for encrypted in (False, True) if retired else ():
                name = f"{retired} retired, {'encrypted' if encrypted else 'plain'}"
                stores[name] = copy_of(writer.store.address, root, name, encrypted=encrypted), live
        os.sync()
        assert len(writer.rows(index_keys.LIVE)) == RECORDS
        print("by words")
        medians = measure(root, stores)
        del os.environ[SETTING]
        if not api.memory(root).embed()["error"]:
            print("by words and meaning")
            medians += measure(root, stores)
    print(verdict(max(medians) < TARGET_MS))
    return max(medians) >= TARGET_MS


if __name__ == "__main__":
    sys.exit(main())
