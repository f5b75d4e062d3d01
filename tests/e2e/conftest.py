from functools import cache

import pytest
from support.projects import Project


@pytest.fixture(scope="session")
def keep_bytecode(tmp_path_factory):
    """Import libraries once, outside any confinement.

    They are installed without bytecode, and a confined or sandboxed Python cannot write any. So it
    would compile them at every start.
    """
    anywhere = Project(tmp_path_factory.mktemp("bytecode"))
    return cache(lambda modules: anywhere.python("-c", f"import {modules}"))
