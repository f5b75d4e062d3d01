from pathlib import Path

import pytest

from pytest_verel.graders.migrations.discover import targets
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.inputs import Checkout

ENV, MANAGE = "context.run_migrations()", "execute_from_command_line()"


def ini(location):
    return f"[alembic]\nscript_location = {location}\n[loggers]\nkeys = root\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"env.py": "DEBUG = 1", "manage.py": "cli()"}, []),
        ({"tests/manage.py": MANAGE, "{{ name }}/manage.py": MANAGE, "docs/db/env.py": ENV}, []),
        ({"src/manage.py": MANAGE}, [("django", "src", None)]),
        ({"db/env.py": ENV}, [("alembic", ".", None)]),
        ({"db/env.py": f"current_app {ENV}"}, [("flask", ".", None)]),
        ({"a/db/env.py": ENV, "alembic.ini": ini("a:db")}, [("alembic", ".", "alembic.ini")]),
        ({"src/a/db/env.py": ENV, "x.ini": ini("a:db")}, [("alembic", "src", "x.ini")]),
        ({"a/db/env.py": ENV, "a/x.ini": ini("%(here)s/db")}, [("alembic", "a", "a/x.ini")]),
        ({"a/db/env.py": ENV, "a/x.ini": ini("a/db")}, [("alembic", ".", "a/x.ini")]),
        (
            {"db/env.py": ENV, "alembic.ci.ini": ini("db"), "alembic.ini": ini("db")},
            [("alembic", ".", "alembic.ini")],
        ),
        (
            {"a/db/env.py": ENV, "b/db/env.py": ENV, "a/x.ini": ini("db"), "b/x.ini": ini("db")},
            [("alembic", "a", "a/x.ini"), ("alembic", "b", "b/x.ini")],
        ),
        (
            {"a/db/env.py": ENV, "alembic.ini": ini("db"), "a/x.ini": ini("db")},
            [("alembic", "a", "a/x.ini")],
        ),
        (
            {"db/env.py": ENV, "pyproject.toml": "[tool.alembic]\nscript_location = 'db'"},
            [("alembic", ".", "pyproject.toml")],
        ),
    ],
)
def test_what_is_found(folder, files, expected):
    checkout = Checkout(folder.write(files).root, folder.root, None)
    workspace = Workspace(checkout, checkout, files, (), None, {}, Path(), Path(), 1)
    found = targets(workspace, has_django_settings=False)
    assert [(each.kind, each.folder, each.toml or each.ini) for each in found] == expected
