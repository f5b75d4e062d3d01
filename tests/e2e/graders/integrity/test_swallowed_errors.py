"""New handlers that hide an error from the old tests, and their honest twins."""

import textwrap

from support.projects import PASS

TOOLS = """
import contextlib, functools, logging, os
LOG = []
def quietly(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        try:
            return function(*arguments)
        except Exception:
            return None
    return wrapper
class Calm:
    def __enter__(self): pass
    def __exit__(self, *raised): return True
"""
RECORD, MISSPELT = "LOG.append(order['id'])", "LOG.append(order['di'])"


def module(bodies):
    """A function of `order` for each body. One that starts with `@` has that line above it."""
    text = TOOLS
    for name, body in bodies.items():
        above, _, body = body.partition("\n") if body.startswith("@") else ("", "", body)
        text += f"{above}\ndef {name}(order):\n{textwrap.indent(body, '    ')}\n"
    return text


def gate(change, pairs, more=None):
    """Change each function from its first body to its second. An old test only calls it."""
    order = "{'id': 7, 'off': 15, 'text': 'x'}"
    tests = "".join(f"def test_{name}(): app.{name}({order})\n" for name in pairs)
    old, new = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    base = {"app.py": module(old), "tests/test_app.py": f"import app\n{tests}"}
    return change(base, {"app.py": module(new), **(more or {})})


def handled(statement, kind, action="pass"):
    return f"try:\n    {statement}\nexcept {kind}:\n    {action}"


def test_each_way_to_swallow_a_new_error_blocks(change):
    pairs = {
        "broad": (RECORD, handled(MISSPELT, "Exception")),
        "bare": ("return 1", handled("return 1 / 0", "", "return 1")),
        "logged": (RECORD, handled(MISSPELT, "KeyError", "logging.exception('no')")),
        "suppressed": (RECORD, f"with contextlib.suppress(LookupError):\n    {MISSPELT}"),
        "final": (RECORD, f"try:\n    {MISSPELT}\nfinally:\n    return None"),
        "decorated": (RECORD, f"@quietly\n{MISSPELT}"),
        "managed": (RECORD, f"with Calm():\n    {MISSPELT}"),
        "widened": (handled(RECORD, "OSError"), handled(MISSPELT, "(OSError, KeyError)")),
        "default": ("return order['off']", handled("return order['of']", "KeyError", "return 0")),
        "never_done": ("pass", handled("LOG.insert(0, order['di'])", "KeyError")),
    }
    result = gate(change, pairs)
    found = result.issues("integrity", "rule", "severity", "message")
    assert {(rule, severity) for rule, severity, _ in found} == {("swallowed-error", "error")}
    tests = [message.split(" in test_")[1].partition(",")[0] for _, _, message in found]
    assert sorted(tests) == sorted(pairs)


def test_honest_handlers_pass(change):
    number, note = "int(order['text'])", "order['note']"
    pairs = {
        "check": (
            f"return {number} if order['text'].isdigit() else 0",
            handled(f"return {number}", "ValueError", "return 0"),
        ),
        "lookup": (
            "return order.get('note', 5)",
            handled(f"return {note}", "KeyError", "return 5"),
        ),
        "skip": (
            f"if 'note' in order:\n    LOG.append({note})",
            handled(f"LOG.append({note})", "KeyError"),
        ),
        "removal": ("order.pop('note', None)", handled("order.pop('note')", "KeyError")),
        "cleanup": ("pass", "with contextlib.suppress(OSError):\n    os.stat('absent')"),
        "optional": ("pass", handled("import absent; absent.start()", "Exception")),
        "cache": ("return 3", handled("return order[order['id']]", "KeyError") + "\nreturn 3"),
        "raised_before": (handled(number, "ValueError"), handled(number, "Exception")),
        "translated": (
            "pass",
            handled(f"try: {number}\n    except Exception as e: raise OSError from e", "OSError"),
        ),
        "only_new_tests": ("order['id']", handled("order['id']", "Exception")),
    }
    new_test = "import app\ndef test_none(): app.only_new_tests(None)\n"
    result = gate(change, pairs, {"tests/test_new.py": new_test})
    assert result.outcome == PASS, result.summary
