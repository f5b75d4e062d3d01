"""Gate a careless change to `shop`, then its repair, and check the receipt.

It works on a copy, with a signing key that is thrown away afterwards.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

HERE = Path(__file__).resolve().parent
GIT = ["git", "-c", "user.name=demo", "-c", "user.email=demo@example.invalid"]
PROGRAMS = {"pytest": "pytest", "verel": "verel_hooks"}


def show(story: str, command: str, *, expected_status: int) -> None:
    print(f"\n# {story}\n$ {command}", flush=True)
    program, *arguments = command.split()
    status = subprocess.run([sys.executable, "-m", PROGRAMS[program], *arguments]).returncode
    if status != expected_status:
        sys.exit(f"The demo expected exit status {expected_status}, and got {status}.")


def git(*arguments: str | Path) -> None:
    subprocess.run([*GIT, *arguments], check=True, stdout=subprocess.DEVNULL)


def tell_the_story() -> None:
    git("init", "--quiet", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--message=Open the shop")
    git("checkout", "--quiet", "-b", "coupons")

    git("apply", HERE / "careless.patch")
    show("A change adds coupons, in a hurry.", "pytest --verel -q --tb=no", expected_status=1)
    git("apply", HERE / "repair.patch")
    show("All four findings are mended.", "pytest --verel -q", expected_status=0)
    show("The receipt holds for exactly these files.", "verel verify", expected_status=0)


def main() -> None:
    # The user's git settings and CI's word on the base are about some other repository.
    for name in [name for name in os.environ if name.startswith(("GIT", "CI_", "VEREL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="verel-demo-") as scratch:
        os.environ.update(XDG_CONFIG_HOME=scratch, GIT_CONFIG_GLOBAL=os.devnull)
        with chdir(shutil.copytree(HERE / "shop", Path(scratch, "shop"))):
            tell_the_story()


if __name__ == "__main__":
    main()
