"""What the gate adds to pytest after an edit, and what the plugin adds when it is off."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from published import Release
from workbench import alternate, ratio, verdict

MOST_OVERHEAD, MOST_IDLE_MS = 1.10, 10
EDITS = {
    Release("humanize", "4.16.0"): "src/humanize/time.py",
    Release("click", "8.5.0"): "src/click/core.py",
}


def gate(release: Release, edited: str) -> None:
    ours, peer = release.bench("ours"), release.bench("verel")
    tools = ["pytest -q", "ruff check --no-fix .", "mypy src", "bandit -qr src"]
    commands = {
        "pytest": (ours, "pytest -q", " passed"),
        "pytest --verel": (ours, "pytest -q --verel", "verel: "),
        "the four tools in turn": (ours, "; ".join(tools), " passed"),
        "the four side by side": (ours, " & ".join([*tools, "wait"]), " passed"),
        "verel 1.13": (peer, "verel-ci check --repo .", "verdict"),
    }
    contenders = {
        name: partial(bench.timed, command, proof, edited)
        for name, (bench, command, proof) in commands.items()
    }
    times = alternate(contenders, rounds=5)
    print(f"\n{release.name} {release.version}")
    for name, seconds in times.items():
        share = ratio(seconds, times["pytest"])
        note = verdict(share <= MOST_OVERHEAD) if name == "pytest --verel" else ""
        print(f"  {name:24} {median(seconds):6.2f} s  {share:5.2f}x  {note}")


def idle(release: Release) -> None:
    """Against the same environment, with our metadata moved out of pytest's sight."""
    bench = release.bench("ours")
    (metadata,) = bench.environment.glob("lib/*/site-packages/pytest_verel-*.dist-info")
    with tempfile.TemporaryDirectory(dir=bench.root.parent) as folder:
        Path(folder, "test_it.py").write_text("def test(): pass\n")
        command = f"cd {folder} && pytest -q -c /dev/null -p no:cacheprovider test_it.py"
        run = partial(bench.timed, command, "1 passed", "pyproject.toml")

        def without() -> float:
            hidden = metadata.rename(Path(folder, "hidden"))
            try:
                return run()
            finally:
                hidden.rename(metadata)

        times = alternate({"with": run, "without": without}, rounds=60)
    extra = 1000 * median(a - b for a, b in zip(*times.values(), strict=True))
    print(
        f"\nplain pytest with us installed: {extra:+.1f} ms, {ratio(*times.values()):.3f}x", end=""
    )
    print(f"  {verdict(extra <= MOST_IDLE_MS)}")


if __name__ == "__main__":
    for release, edited in EDITS.items():
        gate(release, edited)
    idle(release)
