import pytest


@pytest.fixture
def change(folder):
    """Gate a change to a project that has only `base`. A text of None deletes the file."""

    def run(base, files, *arguments, graders=(), pytest="", verel="", **options):
        folder.configure(*graders, pytest=pytest, verel=verel).write(base).start_branch()
        for path in (path for path, text in files.items() if text is None):
            (folder / path).unlink()
        folder.write({path: text for path, text in files.items() if text is not None})
        return folder.gate(*arguments, **options)

    return run
