"""Which files are the product."""

import pytest

from pytest_verel.system.product_code import ProductCode

PROGRAM = "def run(): ...\nif __name__ == '__main__':\n    run()\n"
REVISION = "revision = 'b2'\ndown_revision: str = 'a1'\ndef upgrade(): ...\n"
PACKAGE = {"shop/__init__.py": "", "shop/cart.py": "", "tests/test_cart.py": "import shop.cart"}


def is_product(files, prefix):
    """Judge the first of the files, in a project that has a package too."""
    start = "" if prefix == "." else f"{prefix}/"
    files = {start + path: text for path, text in {**files, **PACKAGE, **files}.items()}
    return next(iter(files)) in ProductCode(files, files.get, prefix)


@pytest.mark.parametrize("prefix", [".", "examples/shop"])
@pytest.mark.parametrize(
    "files",
    [
        {"e2e/pages.py": "", "e2e/__init__.py": ""},
        {"load_tests/users.py": ""},
        {"acceptance/pages.py": "", "acceptance/test_login.py": "import acceptance.pages"},
        {"shop/tests/factories.py": ""},
        {"shop/tests_e2e/helpers.py": "", "shop/tests_e2e/e2e_test_login.py": ""},
        {"backend/benchmarks/speed.py": "", "backend/benchmarks/__init__.py": ""},
        {"scripts/seed.py": "", "tests/test_seed.py": "from scripts import seed"},
        {"tools/common.py": "", "tools/release.py": "from tools import common"},
        {"tools/release.py": "", "shop/cart.py": "from langchain.tools import tool"},
        {"performance/users.py": ""},
        {"chores/backfill.py": PROGRAM},
        {"chores/sync-users.py": ""},
        {"swarm/users.py": "from locust import HttpUser"},
        {"release.py": PROGRAM},
        {"backend/manage.py": PROGRAM},
        {"load_tests/__init__.py": "", "load_tests/locustfile.py": ""},
        {".github/label.py": ""},
        {"shop/migrations/0002_note.py": ""},
        {"shop/schema/first.py": "class Migration(migrations.Migration): ..."},
        {"shop/db/versions/b2_label.py": REVISION},
        {"shop/db/env.py": "context.run_migrations()"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_tests_scripts_and_migrations_are_not_the_product(files, prefix):
    assert not is_product(files, prefix)


@pytest.mark.parametrize("prefix", [".", "examples/shop"])
@pytest.mark.parametrize(
    "files",
    [
        *({f"shop/{name}/a.py": ""} for name in ["scripts", "build", "env", "e2e", "migrations"]),
        {"shop/testing/client.py": "", "shop/testing/tests/test_client.py": ""},
        {"shop/manage.py": PROGRAM},
        {"app/performance/reviews.py": "", "tests/test_app.py": "from app.main import app"},
        {"tools/search.py": "", "tools/__init__.py": ""},
        {"tools/search.py": "", "tests/test_search.py": "from tools.search import find"},
        {"scripts/fees.py": "", "shop/cart.py": "from scripts import (\n    fees,\n)"},
        {"lab_tests/models.py": "", "lab_tests/apps.py": "", "lab_tests/tests.py": ""},
        {"speed_test/probe.py": "", "speed_test/__init__.py": ""},
        {"billing/invoice.py": ""},
        {"loose.py": ""},
        {"main.py": PROGRAM},
        {"src/tools/report.py": PROGRAM},
        {"report.py": PROGRAM, "tests/test_report.py": "import os, report"},
        {"api/worker.py": PROGRAM, "api/crud.py": "", "tests/test_crud.py": "import crud"},
        {"shop/fees.py": REVISION, "shop/cart.py": "from . import fees"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_what_lies_in_a_package_or_is_imported_is_the_product(files, prefix):
    assert is_product(files, prefix)


def test_with_no_package_a_program_at_the_top_is_the_product():
    assert "report.py" in ProductCode(["report.py"], lambda _: PROGRAM)
