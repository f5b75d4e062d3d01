"""Undo a real fix, and see whether heal's first prompt holds the lines that the fix changed.

Each clone is a project of hidden_bugs.toml, and is only read. With --repair, the configured model
tries to repair each bug too. That run goes on where it stopped, unless it is given --again.
"""

import json
import os
import re
import shlex
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from bisect import bisect
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from hidden_bugs import FEWEST_FIXES, FIXES, Fix
from published import HOME, TOOLS, Bench, git_clone
from workbench import GIT, verdict

from pytest_verel.graders.registry import python_tools
from pytest_verel.system.llm import MODEL, default_chat
from verel_hooks import api

#: Where the bug is: in the uncommitted change, or already in the base, with no diff to go by.
PLACES = ("change", "base")
MOST_TOKENS, SHARE = 12_000, 18 / 20
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_VERSION, _JOURNAL = 1, HOME / "repairs.jsonl"
#: Heal runs from this interpreter, apart from the project's.
TOOLS["apart"] = []


class Bug(Fix):
    def heal(self, place: str, rounds: int | None) -> dict[str, Any]:
        """Without `rounds`, no model is asked."""
        self._plant(place)
        wanted = [*self._lines_of_the_fix()]
        text = (self._bench.root / self._source).read_text().split("\n")
        command = [
            sys.executable,
            __file__,
            "--here",
            *[f"--rounds={rounds}", "--repair"] * bool(rounds),
        ]
        result = json.loads(self._run(shlex.join(command)))
        prompt = result["first_prompt"]
        self._log.with_name(f"{self._commit}-{place}.prompt").write_text(prompt)
        shown = dict(_lines_in(prompt, self._source))
        result["holds"] = all(any(shown.get(n) == text[n - 1] for n in one) for one in wanted)
        result["is_right"] = result["healed"] and not self._bench.run(self._other_input).returncode
        return result

    def _plant(self, place: str) -> None:
        """Commit a project with one test file and no static tools, so that a gate is cheap."""
        self._check_out()
        self._run("git clean --force")
        for file in self._bench.root.glob("tests/**/test_*.py"):
            if file != self._bench.root / self._tests:
                file.unlink()
        with (self._bench.root / "pyproject.toml").open("a") as settings:
            settings.write(f"\n[tool.verel]\nskip = {json.dumps([*python_tools()])}\n")
        commit = f"git add --all && {shlex.join(GIT)} commit --quiet --message=base"
        undo = f"git checkout {self._commit}~ -- {self._source}"
        self._run(" && ".join([commit, undo] if place == "change" else [undo, commit]))

    def _lines_of_the_fix(self) -> Iterator[list[int]]:
        """Yield each line that it replaced. Where it only added some, either neighbour will do."""
        diff = self._run(f"git diff -U0 {self._commit}~ {self._commit} -- {self._source}")
        text = (self._bench.root / self._source).read_text().split("\n")
        filled = [number for number, line in enumerate(text, 1) if line.strip()]
        for start, size in re.findall(r"(?m)^@@ -(\d+)(?:,(\d+))?", diff):
            first = int(start)
            if replaced := [n for n in filled if first <= n < first + int(size or 1)]:
                yield from ([number] for number in replaced)
            else:
                after = bisect(filled, first)
                yield filled[max(after - 1, 0) : after + 1]


def _lines_in(prompt: str, path: str) -> Iterator[tuple[int, str]]:
    """Only code counts. The diff would hold an undone fix by definition."""
    tag = rf'(?ms)^<file path="{re.escape(path)}" lines="(\d+)-[^\n]*\n(.*?)\n</file>$'
    for first, text in re.findall(tag, prompt):
        yield from enumerate(text.split("\n"), int(first))


def heal_here(options: Namespace) -> None:
    """Run in the project's folder, with its environment active."""
    model = default_chat(os.environ) if options.repair else lambda messages: '{"edits": []}'
    prompts = []

    def chat(messages: Any) -> str:
        prompts.append("\n".join(message["content"] for message in messages))
        return model(messages)

    result = api.heal(chat=chat, base="HEAD", max_rounds=options.rounds)
    print(json.dumps({**result, "first_prompt": prompts[0] if prompts else ""}))


def results(options: Namespace, tokens_in: Callable[[str], int]) -> Iterator[dict[str, Any]]:
    model = os.environ.get(MODEL, "the default model") if options.repair else None
    rounds = options.rounds if options.repair else None
    run = {"version": _VERSION, "model": model, "rounds": rounds}
    kept = {} if options.again else _finished(run)
    for clone in options.clones:
        bench = None
        for commit, place in product(_commits(clone, options), options.places):
            if not (row := kept.get((name := f"{clone.name} {commit}", place))):
                bench = bench or Bench.of_clone(clone, f"repairs-{clone.name}", "apart")
                result = Bug(bench, commit).heal(place, rounds)
                tokens = tokens_in(result.pop("first_prompt"))
                row = {**run, "fix": name, "place": place, "tokens": tokens, **result}
                if options.repair and not row["error"]:  # an outage is no result
                    with _JOURNAL.open("a") as file:
                        file.write(f"\n{json.dumps(row)}\n")
            _show(row)
            yield row


def _commits(clone: Path, options: Namespace) -> list[str]:
    return [each for each in FIXES[clone.name] if not options.commits or each in options.commits]


def _finished(run: dict[str, Any]) -> dict[tuple[str, str], Any]:
    """Return the repairs of earlier runs like this one. A kill may have cut a line short."""
    lines = re.findall(r"(?m)^\{.*\}\n", _JOURNAL.read_text()) if _JOURNAL.exists() else []
    rows = (row for row in map(json.loads, lines) if run.items() <= row.items())
    return {(row["fix"], row["place"]): row for row in rows}


def _show(row: dict[str, Any]) -> None:
    held = "holds the fix's lines" if row["holds"] else "LACKS the fix's lines"
    ending = row["error"] or (row["terminated_on"] if row["model"] else "")
    print(
        f"{row['fix']:17} {row['place']:7} {row['tokens']:6,} tokens, {held} {ending}", flush=True
    )


def summarize(rows: list[dict[str, Any]], place: str) -> bool:
    held = sum(row["holds"] and row["tokens"] <= MOST_TOKENS for row in rows)
    most = max(row["tokens"] for row in rows)
    print(
        f"In the {place}: {held} of {len(rows)} prompts hold the lines. The longest has {most:,}."
    )
    if model := rows[0]["model"]:
        healed, right = (sum(row[key] for row in rows) for key in ("healed", "is_right"))
        calls, errors = sum(r["usage"]["calls"] for r in rows), sum(bool(r["error"]) for r in rows)
        print(f"  {model} healed {healed}, of which {right} are right for an untested input too")
        print(f"  {calls} model calls, and {errors} cases that ended in an error")
    return held >= SHARE * len(rows)


def main(options: Namespace) -> int:
    from tokenizers import Tokenizer

    if strangers := [clone for clone in options.clones if clone.name not in FIXES]:
        sys.exit(f"{strangers[0].name} is not in hidden_bugs.toml")
    tokenizer = Tokenizer.from_pretrained(options.tokenizer)
    rows = [*results(options, lambda text: len(tokenizer.encode(text).ids))]
    if not rows:
        sys.exit("hidden_bugs.toml names no such fix of these clones")
    holds = [summarize([r for r in rows if r["place"] == p], p) for p in options.places]
    is_enough = len(rows) >= FEWEST_FIXES * len(options.places)
    print(
        verdict(all(holds)) + ("" if is_enough else " on these cases, which are too few to count")
    )
    print(f"Each first prompt is in {HOME}/repairs-*/")
    return not all(holds)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("clones", metavar="CLONE", nargs="*", type=git_clone)
    add("--commits", metavar="COMMIT", nargs="+", help="only these fixes")
    add("--places", nargs="+", choices=PLACES, default=PLACES, help="where the bug is")
    add("--repair", action="store_true", help="let the configured model repair each bug")
    add("--rounds", type=int, default=1, metavar="N", help="the most for each repair. Default: 1")
    add("--again", action="store_true", help="repeat the repairs that an earlier run finished")
    add("--tokenizer", default=TOKENIZER, metavar="NAME", help="a model on Hugging Face")
    add("--here", action="store_true", help=SUPPRESS)
    given = parser.parse_args()
    sys.exit(heal_here(given) if given.here else main(given))
