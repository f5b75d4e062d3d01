"""Mutation testing against its peers: on small real changes, and for each mutant of a file."""

import argparse
import json
import re
import sys
from functools import partial
from statistics import median

from published import Bench, Release
from workbench import alternate, ratio, verdict

LEAST_SPEED_UP = 4
#: Of mutmut's time for each mutant.
MOST_SHARE = 0.35
#: Each change is one published release, on top of the one before.
CHANGES = [
    Release("humanize", "4.12.3", after="4.12.2"),
    Release("humanize", "4.15.0", after="4.14.0"),
    Release("itsdangerous", "2.2.0", after="2.1.2"),
]
FILES = {
    Release("humanize", "4.16.0"): "src/humanize/time.py",
    Release("itsdangerous", "2.2.0"): "src/itsdangerous/timed.py",
}
#: For each peer: its command, what it prints when it is done, and how many mutants it ran.
PEERS = {
    "pytest-gremlins": (
        "pytest -q -W default --gremlins --gremlin-parallel --gremlin-targets={}",
        r"(?:Zapped|Survived|Timeout): (\d+) gremlins",
    ),
    "pytest-leela": ("pytest -q --leela --target={}", r"Overall: \d+/(\d+) killed"),
    "irradiate": ("irradiate run --no-cache {}", r"(?:Killed|Survived|Timeout): +(\d+)"),
}
#: The gate finds these in the two projects' settings.
_OWN_TOOLS = ("pyright", "black", "ruff-format")
_RAN = ("killed", "stopped", "survived")


def set_up_mutmut(release: Release, files: list[str]) -> Bench:
    bench = release.bench("mutmut")
    settings: dict[str, object] = {"source_paths": [f"src/{release.name}"], "only_mutate": files}
    if release.name == "humanize":  # whose tests cannot run twice, and whose ids are not ASCII
        raw_ids = "disable_test_id_escaping_and_forfeit_all_rights_to_community_support=true"
        settings |= {"pytest_add_cli_args": ["-o", raw_ids], "process_isolation": "forkserver"}
    with (bench.root / "pyproject.toml").open("a") as file:
        file.write("\n[tool.mutmut]\n")
        file.writelines(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    return bench


def mutants_of(bench: Bench) -> list[dict]:
    return json.loads((bench.root / ".verel/report.json").read_bytes())["mutants"]


def run_by_mutmut(bench: Bench) -> int:
    metas = (json.loads(file.read_bytes()) for file in bench.root.glob("mutants/**/*.py.meta"))
    return sum(code not in (None, 33) for m in metas for code in m["exit_code_by_key"].values())


def small_change(release: Release) -> None:
    ours, gate = release.bench("ours"), "pytest -q --verel-stage=pre-merge"
    ours.run(gate)
    changed = [mutant for mutant in mutants_of(ours) if mutant["scope"]]
    files = sorted({mutant["path"] for mutant in changed})
    peer = set_up_mutmut(release, files)
    names = {("x_{}", "xǁ{}")["." in m["scope"]].format(m["scope"]) for m in changed}
    globs = " ".join(f"'*.{name.replace('.', 'ǁ')}__mutmut_*'" for name in sorted(names))
    times = alternate(
        {
            "mutmut": partial(peer.timed, f"mutmut run {globs}", "mutations/second", files[0]),
            "ours": partial(ours.timed, gate, " killed", files[0]),
        },
        rounds=3,
    )
    speed_up, tried = ratio(*times.values()), sum(m["fate"] in _RAN for m in mutants_of(ours))
    print(
        f"{release.name} {release.version}: mutmut {median(times['mutmut']):.1f} s for "
        f"{run_by_mutmut(peer)} mutants, the whole gate {median(times['ours']):.1f} s for {tried}: "
        f"{speed_up:.1f}x faster  {verdict(speed_up >= LEAST_SPEED_UP)}"
    )


def per_mutant(release: Release, file: str, *, all_peers: bool) -> None:
    """The whole command's time over the mutants that it ran. We skip the tools that peers lack."""
    ours, mutmut = release.bench("ours"), set_up_mutmut(release, [file])
    skips = " ".join(f"--verel-skip={tool}" for tool in ("ruff", "mypy", "bandit", *_OWN_TOOLS))

    def with_ours() -> float:
        seconds = ours.timed(f"pytest -q --verel-mutate={file} {skips}", " killed", file)
        return seconds / sum(mutant["fate"] in _RAN for mutant in mutants_of(ours))

    def with_mutmut() -> float:
        return mutmut.timed("mutmut run '*'", "mutations/second", file) / run_by_mutmut(mutmut)

    def with_peer(name: str) -> float:
        bench, (command, counts) = release.bench(name), PEERS[name]
        seconds = bench.timed(f"{command.format(file)} > ../log 2>&1", "", file)
        number = sum(map(int, re.findall(counts, (bench.root.parent / "log").read_text())))
        return seconds / number if number else float("nan")

    contenders = {"ours": with_ours, "mutmut": with_mutmut}
    if (
        all_peers and release.name == "itsdangerous"
    ):  # on the larger file, each would take many minutes
        contenders |= {name: partial(with_peer, name) for name in PEERS}
    if sys.version_info < (3, 12) and contenders.pop("pytest-leela", None):
        print("pytest-leela needs Python 3.12: make clean bench PYTHON=python3.12")
    for tool in contenders:
        release.bench(tool).run("pytest")  # for the bytecode
    times = alternate(contenders, rounds=1, warm_up=0)
    print(f"\n{release.name} {release.version}, {file}")
    for name, seconds in times.items():
        share = ratio(times["ours"], seconds)
        note = verdict(share <= (MOST_SHARE if name == "mutmut" else 1))
        note = "it ran no mutant" if share != share else note * (name != "ours")
        print(f"  {name:16} {1000 * median(seconds):6.0f} ms  ours is {share:.2f} of it  {note}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--per-mutant",
        nargs="*",
        choices=[release.name for release in FILES],
        help="only the time for each mutant against mutmut, on these projects or on all",
    )
    only = parser.parse_args().per_mutant
    for change in CHANGES if only is None else ():
        small_change(change)
    for release, file in FILES.items():
        if not only or release.name in only:
            per_mutant(release, file, all_peers=only is None)
