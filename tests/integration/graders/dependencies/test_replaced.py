"""A finding that another version of a package or a generated module may have caused is new."""

import os

import pytest
from support.projects import MYPY, Project, found, needs

from pytest_verel.graders.dependencies import python
from pytest_verel.graders.dependencies.changed_files import ChangedFiles
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.system.inputs import Checkout


def package(name, files, requires=""):
    """Version 2.0, as an installer leaves it."""
    about = f"{name.replace('-', '_')}-2.0.dist-info"
    return files | {
        f"{about}/METADATA": f"Name: {name}\nVersion: 2.0\n{requires}",
        f"{about}/RECORD": "".join(f"{path},,\n" for path in files),
    }


@pytest.fixture
def site(tmp_path, monkeypatch):
    rates = {"fx/py.typed": "", "fx/__init__.py": "", "fx/api.py": "class Rate:\n    cents = 0"}
    files = {
        **package("money-rates", rates, "Requires-Dist: units\nRequires-Dist: plain; extra == 'x'"),
        **package("units", {"units/py.typed": "", "units/__init__.py": "def one() -> int: ..."}),
        **package("plain", {"plain/__init__.py": ""}),
        **package("types-plain", {"plain-stubs/__init__.pyi": ""}),
    }
    folder = Project(tmp_path / "site").write(files).root
    monkeypatch.syspath_prepend(folder)
    return {"PYTHONPATH": str(folder)}


def replaced(folder, change):
    checkout = Checkout.at(folder.write(change).root, os.environ)
    return python.placeholders(ChangedFiles(checkout, checkout.inputs(), "main", [*change])).names


@pytest.mark.usefixtures("site")
@pytest.mark.parametrize(
    ("before", "now", "names"),
    [
        ("money-rates==1.0", "money-rates==2.0", ["money-rates", "units"]),
        ("money-rates<2\nunits==2.0", "money-rates\nunits==2.0", ["money-rates"]),
        ("plain", "plain\ntypes-plain", ["types-plain"]),
        ("types-gone", "", ["types-gone"]),
        ("money-rates==2.0", "money-rates>=2", []),
        ("money-rates>=1\nunits", "units\n# for invoices\nMoney_Rates >= 1", []),
        ("plain==1.0\nabsent==1.0", "plain==2.0\nabsent==2.0\nunits", []),
    ],
)
def test_which_packages_the_base_had_in_another_version(folder, before, now, names):
    folder.write({"requirements.txt": before}).start_branch()
    assert replaced(folder, {"requirements.txt": now}) == names


@pytest.mark.usefixtures("site")
def test_a_first_lock_file_and_a_pin_that_moves_replace_nothing(folder):
    folder.write({"requirements.txt": "units>=1"}).start_branch()
    change = {
        "requirements.txt": "",
        "pyproject.toml": 'project.dependencies = ["units>=1"]',
        "uv.lock": '[[package]]\nname = "units"\nversion = "2.0"',
    }
    assert replaced(folder, change) == []


@pytest.mark.usefixtures("warm_mypy")
def test_only_the_findings_that_depend_on_what_was_replaced_are_new(folder, site):
    use = """
        import made, units
        from prices import rate
        rate().amount
        made.Order().amount
        units.one()  # type: ignore
        limit: int = "ten"
        both: int = [rate()]
    """
    files = {
        ".gitignore": "made.py",
        "made.py": "class Order:\n    cents = 0",
        "order.json": '{"Order": ["amount"]}',
        "prices.py": "from fx.api import Rate\ndef rate() -> Rate:\n    return Rate()",
        "requirements.txt": "money-rates==1.0",
        "use.py": "# mypy: warn-unused-ignores\n" + use.replace("\n        ", "\n").strip(),
    }
    change = {"requirements.txt": "money-rates==2.0", "order.json": '{"Order": ["cents"]}'}

    report = folder.write(files).start_branch().write(change).grade(MYPY, env=site)

    assert [line for _, line, _ in found(report)] == [4, 5, 6]
    assert [line for _, line, _ in found(report, new=False)] == [7, 8]
    assert "depends on made.py, money-rates, units" in report.issues[-1].detail
    assert (folder / "made.py").read_text() == files["made.py"]


def test_which_ignored_modules_a_change_regenerates(folder):
    folder.write(
        {
            ".gitignore": "*_pb2.py\n*_gen.py\nclient/\n_version.py\nlocal.py",
            "order_pb2.py": "# source: protos/sales.proto\nclass Order: ...",
            "tax_gen.py": "RATE = 1",
            "fee_gen.py": "FEE = 1",
            "client/models/pet.py": "class Pet:\n    nick_name: str",
            "_version.py": "version = '1'",
            "local.py": "DEBUG = True",
            "Makefile": "tax:\n\tpython tools/tax.py > tax_gen.py\n\nrun:\n\tpython app.py",
            "tools/fees.py": "import tables\nopen('fee_gen.py', 'w')",
            "app.py": "import tax_gen  # see tax_gen.py",
        }
    ).start_branch()
    changes = {
        ("protos/sales.proto", "syntax"): ["order_pb2.py"],
        ("order.proto", "syntax"): ["order_pb2.py"],
        ("api.yaml", "Pet:\n  nickName: string"): ["client"],
        ("tools/tax.py", "print(1)"): ["tax_gen.py"],
        ("tables.py", "FEE = 2"): ["fee_gen.py"],
        ("tools/all.py", "open(f'{name}_gen.py')"): ["fee_gen.py", "tax_gen.py"],
        ("app.py", "import tax_gen, client  # see tax_gen.py"): [],
        ("other.py", "class Order: ..."): [],
        ("README.md", "Order, tax_gen.py"): [],
        ("pyproject.toml", "version = '2'\nexclude = ['_version.py', 'tax_gen.py']"): [],
        ("page.html", "<p>Welcome to the shop</p>"): [],
    }
    assert {change: replaced(folder, dict([change])) for change in changes} == changes


def test_tsc_has_a_package_of_another_version(folder):
    needs(program="tsc")
    files = {
        ".gitignore": "node_modules/",
        "tsconfig.json": '{"compilerOptions": {"lib": ["es5"], "types": [], "skipLibCheck": true}}',
        "package.json": '{"dependencies": {"rates": "1"}}',
        "node_modules/rates/index.d.ts": "export function convert(amount: string): void",
        "use.ts": 'import { convert } from "rates"\nconvert(1)\nconst limit: number = "ten"',
    }
    folder.write(files).start_branch().write({"package.json": '{"dependencies": {"rates": "2"}}'})
    report = folder.grade(BUILT_IN["tsc"])
    assert (found(report), len(report.issues)) == ([("use.ts", 2, "TS2345")], 2)
    assert "convert" in (folder / "node_modules/rates/index.d.ts").read_text()
