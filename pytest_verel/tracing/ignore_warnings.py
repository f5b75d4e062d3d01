"""`warnings.catch_warnings(action="ignore")`, which Python 3.10 lacks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ignore_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
