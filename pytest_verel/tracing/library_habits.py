"""What certain libraries do while tests run that looks like a dependency, and is none."""

from types import FrameType

#: These functions import a module by its name, and look at nothing in it.
_IMPORT_FOR_EFFECT = (
    ("django.apps.config", "import_models"),
    ("django.utils.module_loading", "autodiscover_modules"),
)
#: FastAPI reads each endpoint's file, only to say in its errors where the endpoint is.
_READ_FOR_A_LINE_NUMBER = (("fastapi.routing", "_extract_endpoint_context"),)
_RENEWED_BY_UNITTEST = {"_class_cleanups", "tearDown_exceptions"}
_RENEWED_BY_DJANGO = {"client", "async_client", "atomics", "cls_atomics", "_pre_setup_ran_eagerly"}


def imports_for_effect(frame: FrameType) -> bool:
    return _is_one_of(frame, _IMPORT_FOR_EFFECT)


def wants_a_line_number(frame: FrameType) -> bool:
    return _is_one_of(frame, _READ_FOR_A_LINE_NUMBER)


def renewed_on(test_case: type) -> set[str]:
    """Return what is put on that class anew for each test."""
    is_djangos = any(base.__module__ == "django.test.testcases" for base in test_case.__mro__)
    return _RENEWED_BY_UNITTEST | (_RENEWED_BY_DJANGO if is_djangos else set())


def is_djangos_settings(kind: type) -> bool:
    """That object holds only those that were read since the last `override_settings`."""
    return (kind.__module__, kind.__name__) == ("django.conf", "LazySettings")


def _is_one_of(frame: FrameType, functions: tuple[tuple[str, str], ...]) -> bool:
    """The module comes first, since asking a frame for its code calls every audit hook."""
    module = frame.f_globals.get("__name__")
    return any(module == home and frame.f_code.co_name == name for home, name in functions)
