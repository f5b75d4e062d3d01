"""Rank the functions that failing tests ran."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pytest_verel.messages.failing_tests import SeenTest
from pytest_verel.system.paths import is_test
from verel_hooks.healing.project_files import Piece, ProjectFiles


def most_suspect_first(
    files: ProjectFiles, failing: Sequence[SeenTest], passing: Sequence[SeenTest]
) -> list[Piece]:
    """Ochiai's measure favours what many failing tests ran, and few passing ones.

    In a large library that leaves many ties, so a name that shares words with the test counts more.
    """
    failed, passed = _calls(files, failing), _calls(files, passing)
    said = _stems(word for piece in failed if is_test(piece.path) for word in files.words(piece))

    def score(piece: Piece) -> float:
        ochiai = failed[piece] / math.sqrt(len(failing) * (failed[piece] + passed[piece]))
        name = _stems([piece.name])
        return ochiai * (1 + len(name & said) / (len(name) or 1))

    return sorted(failed, key=score, reverse=True)


def _calls(files: ProjectFiles, tests: Sequence[SeenTest]) -> Counter[Piece]:
    places = ((files.get(path), line) for test in tests for path, line in test.called)
    return Counter(filter(None, (file.function_at(line) for file, line in places if file)))


def _stems(names: Iterable[str]) -> set[str]:
    words = (word for name in names for word in re.findall(r"[A-Z]?[a-z]{3,}", name))
    return {word.lower()[:5] for word in words}
