"""Hypothesis strategies that spoil a sound sample, as a crash or another version might."""

import copy

from hypothesis import strategies as st

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("\0/\udcff"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)
_SCRAPS = ["\n", "\r", "\0", "\f", "\\", '"', "'", "#", "=", ":", "[", "]", "{", "(", " ", "\t"]
_SCRAPS += ["\ufeff", "é", "\u2028", "9" * 5000, "[" * 2000, "-1"]


def places(value, path=()):
    """The path to every part of a JSON document."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def altered(document, path, value):
    """A copy with another value at `path`, or with none if the value is `...`."""
    parent = document = copy.deepcopy(document)
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return document


def reshaped(document):
    where = st.sampled_from([*places(document)])
    return st.builds(altered, st.just(document), where, VALUES | st.just(...))


@st.composite
def garbled(draw, text):
    """The text with a few spans cut, repeated or replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.sampled_from([0, 1, 5, 40, len(text)]))
        filling = st.sampled_from(["", text[start:end] * 2, *_SCRAPS]) | st.text(max_size=3)
        text = text[:start] + draw(filling) + text[end:]
    return text
