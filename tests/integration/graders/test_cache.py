"""Static results are kept by content, and never outlive what they depend on."""

import os

import pytest
from support.projects import BANDIT, MYPY, RUFF, Project, found

CASES = {
    "ruff": (RUFF, "x = abs(1)\n", "x = abz(1)\n"),
    "mypy": (MYPY, "x: int = 111\n", "x: int = '1'\n"),
    "bandit": (BANDIT, "repr(input())\n", "eval(input())\n"),
}


@pytest.mark.usefixtures("warm_mypy")
@pytest.mark.parametrize("tool", CASES)
def test_a_result_is_reused_until_the_content_changes_whatever_the_file_times_say(folder, tool):
    adapter, clean, faulty = CASES[tool]
    folder.write({"a.py": clean, "b.py": faulty, "notes.txt": "not ( python"}).commit()
    first, second = folder.grade(adapter), folder.grade(adapter)
    assert (first.notes, second.notes) == ([], ["2 unchanged files from the cache"])
    assert (second.issues, second.scanned) == (first.issues, ["a.py", "b.py"])

    before = (folder / "a.py").stat()
    folder.write({"a.py": faulty, "notes.txt": "still ( not"})
    os.utime(folder / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    third = folder.grade(adapter)

    assert [path for path, *_ in found(third)] == ["a.py", "b.py"]
    assert third.notes == ([] if tool == "mypy" else ["1 unchanged file from the cache"])

    (folder.root.parent / "cache" / tool / "results.json").write_text('{"key": ')
    assert folder.grade(adapter).issues == third.issues


@pytest.mark.usefixtures("warm_mypy")
@pytest.mark.parametrize(
    ("adapter", "before", "after"),
    [
        (RUFF, {}, {"ruff.toml": "lint.select = ['S']"}),
        (
            RUFF,
            {"ruff.toml": "extend = 'x.toml'", "x.toml": ""},
            {"x.toml": "lint.select = ['S']"},
        ),
        (RUFF, {".gitignore": "ruff.toml"}, {"ruff.toml": "lint.select = ['S']"}),
        (BANDIT, {".bandit": "[bandit]\nskips = B307"}, {".bandit": "[bandit]"}),
        (MYPY, {}, {"mypy.ini": "[mypy]\nstrict = True"}),
        (MYPY, {".gitignore": "made.py", "made.py": "X = 1"}, {"made.py": "Y = 1"}),
    ],
)
def test_what_a_result_depends_on_besides_its_file_counts_too(folder, adapter, before, after):
    code = "from made import X\n\n\ndef f():\n    return eval(X)\n"
    folder.write({"a.py": code, "ruff.toml": "lint.select = ['F']"} | before)
    folder.commit()
    was = found(folder.grade(adapter))
    assert set(found(folder.write(after).grade(adapter))) > set(was)


@pytest.mark.usefixtures("warm_mypy")
@pytest.mark.parametrize("path", ["made.py", "made/__init__.py"])
def test_mypy_sees_an_ignored_module_that_was_made_again_within_the_second(folder, path):
    folder.write({"a.py": "from made import X\n", ".gitignore": "made*"}).commit()
    for text, number in [("X = 1", 0), ("Y = 1", 1)]:
        os.utime(folder.write({path: text}) / path, (10**9, 10**9))
        assert len(found(folder.grade(MYPY))) == number


def test_mypy_keeps_nothing_when_it_reads_files_that_we_do_not_hash(
    folder, warm_mypy_for, tmp_path
):
    warm_mypy_for()
    settings = "[mypy]\nfiles = tool, a.py\nscripts_are_modules = True"
    folder.write({"mypy.ini": settings, "tool": "x = 1", "a.py": ""}).commit()
    folder.grade(MYPY)
    assert found(folder.write({"tool": "x: str = 1"}).grade(MYPY)) == [("tool", 1, "assignment")]

    outside = Project(tmp_path / "outside").write({"__init__.py": "X = 1"})
    folder.write({"mypy.ini": "[mypy]", "a.py": "from shared import X"})
    (folder / "shared").symlink_to(outside.root)
    folder.grade(MYPY)
    outside.write({"__init__.py": "OTHER = 1"})
    assert found(folder.grade(MYPY)) == [("a.py", 1, "attr-defined")]


def test_a_finding_that_quotes_a_secret_is_not_kept(folder):
    folder.write({"a.py": "print(Vk42pmNotReal9)\n", "b.py": "print(missing)\n"}).commit()
    first, second = (folder.grade(RUFF, env={"API_TOKEN": "Vk42pmNotReal9"}) for _ in range(2))

    assert (second.issues, len(first.issues)) == (first.issues, 2)
    assert "NotReal" not in (folder.root.parent / "cache/ruff/results.json").read_text()
