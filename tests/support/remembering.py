"""What the tests of memory share."""

import json
import os
import zlib
from functools import cache

import pytest_verel as verel
from pytest_verel.memory.index_keys import query_terms

DATES = "TypeError: can't compare offset-naive and offset-aware datetimes"
CANARY = "canary-7f3a9c1e5b2d8a40"


def ok(result):
    assert result["error"] is None, result["error"]
    return result


def texts(result):
    return [record["text"] for record in ok(result)["records"]]


def fates(result):
    return [(record["text"], record["status"]) for record in ok(result)["records"]]


def receipt_for(file, *records, verdict="pass"):
    """What a grader of the user's own signs, through the library."""
    report = verel.attest_report(verel.Report(verdict=verdict, grader=verel.GraderKind.TEST))
    facts = {"facts": [record["digest"] for record in records]}
    file.write_text(verel.build_gate_receipt(verdict, [report], subject=facts).model_dump_json())
    return file


def verified(memory, folder, subject, predicate, text, **options):
    record = ok(memory.remember(subject, predicate, text, **options))["record"]
    (ruling,) = ok(memory.verify(receipt_for(folder / "fact.json", record)))["rulings"]
    assert ruling["record"]["trust"] == "verified"
    return ruling["record"]


def cases_file(file, *cases):
    tables = ("".join(f"{k} = {json.dumps(v)}\n" for k, v in case.items()) for case in cases)
    file.write_text("[[case]]\n".join([f'version = 1\ncanary = "{CANARY}"\n', *tables]))
    return file


def fail(memory, fixed_in, *tests, said=DATES):
    for test in tests:
        ok(
            memory.remember_failure(
                f"tests/test_{test}.py::test failed: {said}", fixed_in=[fixed_in]
            )
        )


def steps(result):
    return [(step["action"], step["record"]["subject"]) for step in ok(result)["steps"]]


class _Words:
    """It stands in for mem0's embedding model, and knows one pair of synonyms."""

    def embed(self, text, action=None):
        vector = [0.0] * 512
        for term in query_terms(text.replace("automobile", "car")) or [""]:
            vector[zlib.crc32(term.encode()) % 512] += 1
        return vector


@cache
def mem0_client(folder):
    """An embedded Qdrant lets one client in."""
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
    from mem0 import Memory

    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    vectors = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 512}
    client = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": vectors},
            "history_db_path": f"{folder}/history.db",
            "embedder": unused,
            "llm": unused,
        }
    )
    client.embedding_model = _Words()
    client.vector_store._has_bm25_slot = False  # or it would download a model
    return client


def store_at(backend, address, token=""):
    if backend == "mem0":
        return verel.Mem0Store(mem0_client(address))
    return verel.open_store(backend, address, token=token)


def rulings(result):
    return [(each["outcome"], each["record"]["trust"]) for each in ok(result)["rulings"]]
