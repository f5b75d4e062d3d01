"""Step in around one plugin's implementation of a hook, which pluggy has no way to ask for."""

from collections.abc import Callable, Generator
from functools import partial, wraps
from typing import Any

__tracebackhide__ = True
Step = Callable[[], Any]


def run_each_step_in(around: Callable[[Step], Any], implementation: Any) -> None:
    """`around` runs a step and returns its result. A wrapper has one on each side of `yield`."""
    function = implementation.function

    def plain(*arguments: Any, **named: Any) -> Any:
        return around(partial(function, *arguments, **named))

    def wrapper(*arguments: Any, **named: Any) -> Generator[Any, Any, Any]:
        steps = function(*arguments, **named)
        step = partial(next, steps)
        while True:
            try:
                yielded = around(step)
            except StopIteration as end:
                return end.value
            try:
                step = partial(steps.send, (yield yielded))
            except BaseException as error:
                step = partial(steps.throw, error)

    is_wrapper = implementation.wrapper or implementation.hookwrapper
    implementation.function = wraps(function)(wrapper if is_wrapper else plain)
