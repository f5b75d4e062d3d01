"""Decide whose fault it is when a check uses a name that the project lacks.

If the claim's own source asks for the name, the claim is violated. If the model made it up, the
check has no vote, even where that showed as a failed assert on a 404 or an exit status.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pytest_verel.graders.claims.interfaces import Interfaces
from pytest_verel.messages.claims import NO_VOTE, VIOLATED, CheckResult

_NAME, _OWNER = r"(?P<name>[\w.-]+)", r"(?P<owner>[\w.]+)"
#: How Python and the common libraries say that something is not there.
_COMPLAINTS = [
    ("module", rf"No module named '?{_NAME}"),
    ("name", rf"cannot import name '{_NAME}' from '{_OWNER}'"),
    ("name", rf"(?:module|type object) '{_OWNER}' has no attribute '{_NAME}'"),
    ("attribute", rf"'(?!NoneType){_OWNER}' object has no attribute '{_NAME}'"),
    ("parameter", rf"{_OWNER}\(\) got (?:an )?unexpected keyword arguments?:? '{_NAME}'"),
    ("field", rf"'{_NAME}' is an invalid keyword argument for {_OWNER}"),
    ("field", rf"{_OWNER}\"? (?:object )?has no field (?:named )?['\"]{_NAME}"),
    ("field", rf"Cannot resolve keyword '{_NAME}' into field"),
    ("key", rf"^KeyError: '{_NAME}'$"),
    ("option", r"(?:No such option:?|unrecognized arguments:.*?) '?(?P<name>--?\w[\w-]*)"),
    ("command", rf"(?:No such command|Unknown command:|invalid choice:) '{_NAME}'"),
    ("program", r"^FileNotFoundError: .* directory: '(?P<name>[\w-]+)'$"),
    ("route", rf"Reverse for '(?:\w+:)*{_NAME}' not found"),
    ("route", r"^no route for (?P<owner>\w+) (?P<name>/\S*)"),
    ("method", r"^no method for (?P<owner>\w+) (?P<name>/\S*)"),
]
_TOO_MANY = rf"{_OWNER}\(\) takes (?:from \d+ to )?(?P<most>\d+) positional arguments? but"
_NOUNS = "function|class|method|parameter|argument|module|option|flag|(?:sub)?command|field|column"
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]+`")
_ROUTE = re.compile(r"(?:\b(GET|POST|PUT|PATCH|DELETE)\b[ `]*|(?<![\w/]))(/[\w{<:][^\s`'\"?,;)]*)")
_PLACEHOLDER = re.compile(r"[{<:].*|[A-Z_]+|\d+")


@dataclass(frozen=True)
class _Missing:
    kind: str
    name: str
    #: The module, class or function that lacks it, or a route's method.
    owner: str = ""

    def __str__(self) -> str:
        if self.name.startswith("/"):
            return f"the route `{self.owner} {self.name}`"
        return f"the {self.kind} `{self.name}`" + (f" in `{self.owner}`" if self.owner else "")


def settled(result: CheckResult, check: str, asked: str, project: Interfaces) -> CheckResult:
    """`asked` holds a person's words: the ticket or the rule, and never a model's."""
    lacking = [*_missing_in(result.complaints, asked)]
    for missing in lacking:
        if _is_asked_for(missing, asked, project):
            why = f"{missing} is asked for, and the code lacks it"
            seen = result.why if result.vote == VIOLATED else ""
            return replace(result, vote=VIOLATED, why=f"{why}\n{seen}".strip())
    for missing in lacking:
        if result.vote == VIOLATED and _is_a_guess(missing, check, asked, project):
            why = f"it cannot run: it guessed wrong about {missing}, which the claim does not name"
            return replace(result, vote=NO_VOTE, why=why)
    return result


def is_named(name: str, text: str) -> bool:
    """Whether the text has it as a name. A plain word of a sentence is not one."""
    word = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
    if re.search(r"[_.\d-]|[a-z][A-Z]", name):
        return bool(re.search(word, text))
    spelt_as_code = rf"{word}(\(|\.\w|=)|\w\.{word}|['\"]{word}['\"]|\*\*{word}\*\*"
    introduced = (
        rf"\b(an?|new|the) {word} ({_NOUNS})\b|\b(called|named|(an?|new) ({_NOUNS})) {word}"
    )
    is_in_code = any(re.search(word, code) for code in _CODE.findall(text))
    return is_in_code or bool(re.search(f"{spelt_as_code}|{introduced}", text))


def _missing_in(complaints: list[str], asked: str) -> Iterator[_Missing]:
    for said in complaints:
        for kind, pattern in _COMPLAINTS:
            if found := re.search(pattern, said):
                owner = found.groupdict().get("owner", "").removesuffix(".__init__")
                yield _Missing(kind, found["name"], owner)
        if found := re.search(_TOO_MANY, said):
            owner = found["owner"].removesuffix(".__init__")
            most = int(found["most"]) - ("." in found["owner"])  # `self` is counted
            for listed in re.findall(rf"\b{owner.rpartition('.')[2]}\(([^()]*)\)", asked):
                names = re.findall(r"(?:^|,)\s*(?!self\b)([A-Za-z_]\w*)", listed)
                yield from (_Missing("parameter", name, owner) for name in names[most:][:1])


def _is_asked_for(missing: _Missing, asked: str, project: Interfaces) -> bool:
    name, owner = missing.name, missing.owner
    if name.startswith("/"):
        is_guessed = missing.kind == "method" and not re.search(rf"\b{owner}\b", asked)
        return not is_guessed and any(
            _is_route(owner, name, *route) for route in _ROUTE.findall(asked)
        )
    modules = project.modules.names.values()
    if missing.kind == "module":
        last = name.rpartition(".")[2]
        if is_named(f"{name.replace('.', '/')}.py", asked):
            return True
        is_elsewhere = any(last in each.split(".") for each in modules) or _has(last, project)
        return (last != name and is_named(name, asked)) or (
            is_named(last, asked) and not is_elsewhere
        )
    last = owner.rpartition(".")[2]
    is_own = not owner or owner in modules or last in project.classes_and_functions
    if not (is_own and is_named(name, asked)):
        return False
    is_of_a_command = missing.kind in ("option", "command")
    # The project may have it in another place, where the model should have looked.
    is_placed = is_named(last, asked) or (last[:1].isupper() and last.lower() in asked.lower())
    is_a_function = missing.kind in ("name", "attribute") and _is_callable(name, asked)
    has_it = _has_callable(name, project) if is_a_function else _has(name, project)
    return is_of_a_command or not has_it or bool(owner and is_placed)


def _is_callable(name: str, asked: str) -> bool:
    word, noun = re.escape(name), "(function|method|class)"
    return bool(re.search(rf"\b{word}(\(|`? {noun}\b)|\b{noun} `?{word}\b", asked))


def _has_callable(name: str, project: Interfaces) -> bool:
    """Whether the code defines, imports or calls it. A variable or a text of that name is none."""
    word = re.escape(name)
    spellings = rf"(?m)\b{word}\(|^\s*class {word}\b|^{word} *[:=]|^(from|import) .*\b{word}\b"
    return bool(re.search(spellings, _code_of(project)))


def _code_of(project: Interfaces) -> str:
    """A comment or a docstring may only promise a name."""
    return re.sub(r'(?s)""".*?"""|#(?! command:)[^\n]*', "", project.product_text)


def _has(name: str, project: Interfaces) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", _code_of(project)))


def _is_route(method: str, path: str, asked_method: str, asked_path: str) -> bool:
    parts, asked = (each.rstrip(".:").split("/") for each in (path, asked_path))
    if asked_method not in ("", method) or len(parts) != len(asked):
        return False
    return all(a == b or _PLACEHOLDER.fullmatch(b) for a, b in zip(parts, asked, strict=True))


def _is_a_guess(missing: _Missing, check: str, asked: str, project: Interfaces) -> bool:
    """Whether the check brought the name, and not the project's own code."""
    if missing.kind == "method" and re.search(r"== *405\b|NOT_ALLOWED", check):
        return False  # it tries a wrong method on purpose
    if missing.kind != "key":
        return missing.name.startswith("/") or missing.name.rpartition(".")[2] in check
    # The code wanted a key that the check did not give, and the check gave one that nobody knows.
    keys = re.findall(r"""['"](\w+)['"]\s*:""", check)
    is_unknown = (not is_named(key, asked) and not _is_key(key, project) for key in keys)
    return missing.name not in keys and _is_key(missing.name, project) and any(is_unknown)


def _is_key(name: str, project: Interfaces) -> bool:
    return bool(re.search(rf"""['"]{re.escape(name)}['"]""", project.product_text))
