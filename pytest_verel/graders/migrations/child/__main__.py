"""Given a folder with a request, write the findings there."""

import re
import sys
import traceback
from pathlib import Path

from pytest_verel.messages.json_files import ResultFile, read_request

from .messages import BROKEN, CRASH, DONE, FAILED, RESULTS, Finding, Request

#: What a database says of a step that does not fit the schema, on any machine.
_MISFIT = re.compile(
    r"duplicate column|no such (table|column)"
    r"|(table|relation|column|index) .*(already exists|does not exist)"
)


def _is_the_projects_fault(error: BaseException) -> bool:
    """A missing package, variable or server may be only this machine's."""
    if isinstance(error, ImportError):
        package = sys.modules.get((error.name or "").partition(".")[0])
        places = [*getattr(package, "__path__", ()), getattr(package, "__file__", None) or ""]
        return any(place.startswith(str(Path.cwd())) for place in places)
    of_the_graph = ("NodeNotFoundError", "CircularDependencyError", "BadMigrationError")
    return isinstance(error, SyntaxError | NameError) or type(error).__name__ in of_the_graph


def _crashed_revision(error: BaseException, words: str) -> str | None:
    """Return the file of the Alembic revision that is at fault, if one is."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    files = (f.f_code.co_filename for f in frames if "down_revision" in f.f_globals)
    is_its_own = isinstance(error, TypeError | AttributeError) or _MISFIT.search(words)
    return next(files, None) if is_its_own else None


def main(folder: Path) -> None:
    request, results = read_request(folder, Request), ResultFile(folder / RESULTS)
    sys.path[:0] = [str(Path.cwd()), *request.import_roots]
    try:
        if request.target.kind == "django":
            from .django_check import check

            check(request, results.append)
        else:
            from .alembic_check import check as check_alembic

            check_alembic(request, folder, results.append)
    except (Exception, SystemExit) as error:
        words = traceback.format_exception_only(error)[-1].strip()
        if file := _crashed_revision(error, words):
            results.append(Finding(CRASH, words.partition("\n")[0], file=file))
        results.append(Finding(BROKEN if _is_the_projects_fault(error) else FAILED, words))
    else:
        results.append(Finding(DONE))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
