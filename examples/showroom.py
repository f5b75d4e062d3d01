"""What the demos share: a copy of an example, and a signing key, that are thrown away."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
GIT = ["git", "-c", "user.name=demo", "-c", "user.email=demo@example.invalid"]
PROGRAMS = {"pytest": "pytest", "verel": "verel_hooks"}


def show(story: str, command: str, *, expected_status: int) -> None:
    print(f"\n# {story}\n$ {command}", flush=True)
    program, *arguments = shlex.split(command)
    status = subprocess.run([sys.executable, "-m", PROGRAMS[program], *arguments]).returncode
    if status != expected_status:
        sys.exit(f"The demo expected exit status {expected_status}, and got {status}.")


def git(*arguments: str | Path) -> None:
    subprocess.run([*GIT, *arguments], check=True, stdout=subprocess.DEVNULL)


def commit(title: str) -> None:
    git("add", "--all")
    git("commit", f"--message={title}")


@contextmanager
def copy_of(example: str, branch: str) -> Iterator[None]:
    """Work in a new repository that holds an example, on a branch."""
    # The user's git settings and CI's word on the base are about some other repository.
    for name in [name for name in os.environ if name.startswith(("GIT", "CI", "VEREL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="verel-demo-") as scratch:
        os.environ.update(XDG_CONFIG_HOME=scratch, GIT_CONFIG_GLOBAL=os.devnull)
        os.environ["VEREL_MEMORY_EMBEDDINGS"] = "off"  # a demo downloads nothing
        with chdir(shutil.copytree(HERE / example, Path(scratch, example))):
            git("init", "--quiet", "--initial-branch=main")
            commit(f"Open the {example}")
            git("checkout", "--quiet", "-b", branch)
            yield


@contextmanager
def careless_change() -> Iterator[None]:
    """Work in the shop, with an uncommitted change that fails four graders."""
    with copy_of("shop", "coupons"):
        git("apply", HERE / "careless.patch")
        yield
