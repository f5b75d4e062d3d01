"""Virtual environments that have only a few of our packages, made without a network."""

import sys
import sysconfig
import venv
from pathlib import Path

from support.projects import Project

PYTEST = ["pytest", "_pytest", "py.py", "pluggy", "iniconfig", "packaging", "pygments"]
PYTEST += ["exceptiongroup", "tomli", "typing_extensions.py"] * (sys.version_info < (3, 11))
XDIST = ["xdist", "pytest_xdist", "execnet"]


def environment_with(folder, *names):
    """Link these modules and their metadata into a new environment. Return its site-packages."""
    venv.create(folder, symlinks=True)
    Project(folder).write({".gitignore": "*"})
    (packages,) = Path(folder).glob("lib/*/site-packages")
    for found in Path(sysconfig.get_path("purelib")).iterdir():
        if found.name.partition("-")[0] in names:
            (packages / found.name).symlink_to(found)
    return Project(packages)
