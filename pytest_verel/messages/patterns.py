"""Regular expressions that are compiled on first use. Most runs use few of a module's."""

from re import Pattern, compile


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):  # as `copy` and `pickle` ask, before `__init__` has run
            raise AttributeError(name)
        vars(self)[name] = found = getattr(compile(self.pattern, self._flags), name)
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> Pattern[str]:
    """As `re.compile`. Use the result's methods: the functions of `re` do not accept it."""
    return _Lazy(pattern, flags)  # type: ignore[return-value]
