import pytest

OTHER_GRADERS = ["integrity", "smell", "secrets", "migrations", "lock-files"]


@pytest.fixture
def mutate(folder):
    """Gate some new files at `pre-merge`, on top of a project that has only `base`."""

    def run(files, *arguments, base=None, pytest="", verel="", **options):
        if not (folder / ".git").exists():
            folder.configure(pytest=pytest, verel=verel, skip=OTHER_GRADERS)
            folder.write(base or {}).start_branch()
        return folder.write(files).gate("--verel-stage=pre-merge", *arguments, **options)

    return run
