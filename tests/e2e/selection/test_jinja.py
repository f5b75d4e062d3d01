"""Code that Jinja runs once for a template still counts for each test that renders it."""

import pytest
from support.projects import needs
from support.selection import edit, failed, ran, recorded, select

APP = """
    import functools
    {top}
    def once(*given): return "old"
    def always(*given): return "same"
    @functools.cache
    def environment():
        import jinja2, jinja2.ext
        class Extension(jinja2.ext.Extension):
            def preprocess(self, source, *rest): return once() if source == "extended" else source
        pages = {{
            "folded": "{{{{ 0 | once }}}}",
            "extended": "extended",
            "library": "{{% set text = once() %}}",
            "imports": "{{% import 'library' as it %}}{{{{ it.text }}}}",
            "rendered": "{{{{ always() }}}}",
        }}
        made = jinja2.Environment(loader=jinja2.DictLoader(pages), extensions=[Extension], {options})
        made.filters["once"] = made.globals["once"] = once
        made.globals["always"] = always
        return made
    def render(page): return environment().get_template(page).render()
"""
TESTS = """
    from app import render
    def test_a(): render("{page}")
    def test_b(): assert render("{page}") == "{text}"
"""


def project_with(folder, page, text="old", top="import jinja2", options=""):
    needs(module="jinja2")
    app, tests = APP.format(top=top, options=options), TESTS.format(page=page, text=text)
    return recorded(folder, {"app.py": app, "tests/test_it.py": tests})


@pytest.mark.parametrize(
    ("page", "how"),
    [
        ("folded", {}),
        ("folded", {"top": ""}),
        ("extended", {}),
        ("imports", {}),
        ("imports", {"options": "enable_async=True"}),
    ],
)
def test_code_that_runs_only_for_the_first_test(folder, page, how):
    project = edit(project_with(folder, page, **how), {"app.py": ('"old"', '"new"')})
    assert failed(select(project)) == {"test_b"}


def test_code_that_runs_for_each_rendering_affects_only_its_tests(folder):
    project = edit(project_with(folder, "rendered", "same"), {"app.py": ('"same"', '"new"')})
    assert ran(select(project)) == {"test_a": "passed", "test_b": "failed"}
