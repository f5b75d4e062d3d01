"""What selection takes a name to mean: those of Python, of common libraries and of custom."""

import re

from pytest_verel.selection import outline as traits
from pytest_verel.selection.outline import QUIET_PACKAGE

#: Calling these changes nothing that another test could see.
QUIET = frozenset(
    {"pytest", "_pytest", "typing_extensions", "attr", "attrs", "hypothesis", QUIET_PACKAGE}
)
#: These plugins may put a new test anywhere, although all so far have run in the order of paths.
REORDERING = frozenset({"pytest_django.plugin", "pytest_order", "pytest_ordering"})
#: The functions of the standard library that change the whole process.
FOR_THE_PROCESS = re.compile(
    r"set(?!default$|attr$|ter$)\w+|(un)?register\w*|add(_type|[A-Z]\w+)|\w*(Config|filter(warnings)?)"
    r"|install\w*|chdir|putenv|unsetenv|umask|seed|signal|tzset|patch|start|disable|enable|getcontext"
)
MUTATES = re.compile(
    r"_*(append|extend|insert|update|add|pop|remove|discard|clear|sort|reverse|put|push|set"
    r"|register|unregister|store|reset|load|configure|connect|subscribe|cache_clear)\w*"
)
REMOVES = frozenset({"clear", "pop", "remove", "discard", "reset", "unregister", "disconnect"})
CACHING = re.compile(r"(?<!never_)cache(?!_control)|memo|lazy|once|singleton", re.IGNORECASE)
#: A function that calls one of these does its work only the first time, as a cache does.
SETS_UP_LOGGING = re.compile(r"add(Handler|Filter)|setLevel|(basic|dict|file)Config")
#: With one of these, a statement of a test file is for pytest, and registers nothing elsewhere.
FOR_PYTEST = re.compile(r"^_*test|Test(?![a-z]{2})|fixture|^setUp")
#: pytest or unittest applies what has such a name to the tests around it.
AROUND_TESTS = re.compile(r"pytest\w*|(set_?up|tear_?down)\w*|load_tests|__\w+__|\*", re.IGNORECASE)
#: A class that extends one of these is registered with its library.
OF_MODELS = re.compile(r"(Model|Base|Document)$")
#: To call or extend one of these registers nothing with its library.
REGISTERS_NOTHING = re.compile(
    r"(pydantic|django\.(forms|http|views|core\.(signing|validators|exceptions|management\.base)"
    r"|contrib\.auth\.(decorators|forms|mixins)|utils\.(decorators|functional|translation\.\w+_lazy)"
    r"|test\.(\w*TestCase|Client|RequestFactory))"
    r"|rest_framework\.(serializers|views|generics|viewsets|permissions|decorators|response))\b"
)
#: A string that may name code or a file, as `shop.views:index` and `data/rates.xml` do.
NAMING = re.compile(r"[\w.:/-]{1,200}")
#: Unlike a sentence, it has a space only beside a comma or a bar.
TYPE_LIKE = re.compile(r"[\w.\[\]'\"]+( ?[,|] ?[\w.\[\]'\"]+)*")
SECRET_LIKE = re.compile(r"\d.*\d.*\d|\d[A-Za-z]+\d|^\d")
PLAIN_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "setter", "deleter", "overload", "override"}
    | {"abstractmethod", "final"}
)
TRAITS_OF_NAMES = {
    **dict.fromkeys(["globals", "locals", "vars", "eval", "exec"], traits.REFLECTS),
    "__import__": traits.REFLECTS_ANYWHERE,
}
TRAITS_OF_ATTRIBUTES = {
    **dict.fromkeys(["__subclasses__", "f_globals", "__globals__"], traits.REFLECTS_ANYWHERE),
    **dict.fromkeys(["lineno", "f_lineno", "tb_lineno", "co_firstlineno"], traits.READS_LINES),
    **dict.fromkeys(["model_rebuild", "update_forward_refs"], traits.REFLECTS),  # pydantic's
}
MAKES_AN_OBJECT = re.compile(r"_?[A-Z]|(__new__|cls|copy)$")
BY_STRING = frozenset({"getattr", "hasattr", "setattr", "vars", "__dict__", "attrgetter"})
NEVER_ON_IMPORT = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'")
CONVERSIONS = ("list", "dict", "set", "tuple", "str", "int", "float", "bool", "sorted")
