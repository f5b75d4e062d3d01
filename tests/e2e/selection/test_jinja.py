"""Code that Jinja runs once for a template still counts for each test that renders it."""

import pytest
from support.projects import needs
from support.selection import edit, failed, ran, recorded, select

FILES = {
    "app.py": """
        def once(*given): return "old"
        def always(): return "same"
        def render(page):
            import pages
            return pages.environment.get_template(page).render()
    """,
    "pages.py": """
        import jinja2, jinja2.ext, app
        class Extension(jinja2.ext.Extension):
            def preprocess(self, text, *rest): return app.once() if text == "extended" else text
        loader = jinja2.DictLoader({
            "folded": "{{ 0 | once }}",
            "extended": "extended",
            "library": "{% set text = once() %}",
            "imports": "{% import 'library' as it %}{{ it.text }}",
            "rendered": "{{ always() }}",
        })
        environment = jinja2.Environment(loader=loader, extensions=[Extension], enable_async=False)
        environment.filters["once"] = environment.globals["once"] = app.once
        environment.globals["always"] = app.always
    """,
}
TESTS = """
    import app{more}
    def test_a(): app.render("{page}")
    def test_b(): assert app.render("{page}") == "{text}"
"""


def project_with(folder, page, text="old", *, is_lazy=False, is_async=False):
    needs(module="jinja2")
    tests = TESTS.format(page=page, text=text, more="" if is_lazy else ", pages")
    pages = FILES["pages.py"].replace("False", str(is_async))
    return recorded(folder, FILES | {"pages.py": pages, "tests/test_it.py": tests})


@pytest.mark.parametrize(
    ("page", "how"),
    [
        ("folded", {}),
        ("folded", {"is_lazy": True}),
        ("extended", {}),
        ("imports", {}),
        ("imports", {"is_async": True}),
    ],
)
def test_code_that_runs_only_for_the_first_test(folder, page, how):
    project = edit(project_with(folder, page, **how), {"app.py": ('"old"', '"new"')})
    assert failed(select(project)) == {"test_b"}


def test_a_file_that_a_filter_read_for_the_first_test(folder):
    needs(module="jinja2")
    app = FILES["app.py"].replace('"old"', 'pathlib.Path("word").read_text()')
    app = app.replace("def once", "import pathlib\n        def once")
    tests = TESTS.format(page="folded", text="old", more="")
    project = recorded(folder, FILES | {"app.py": app, "word": "old", "tests/test_it.py": tests})

    assert failed(select(project.write({"word": "new"}))) == {"test_b"}


def test_code_that_runs_for_each_rendering_affects_only_its_tests(folder):
    project = edit(project_with(folder, "rendered", "same"), {"app.py": ('"same"', '"new"')})
    assert ran(select(project)) == {"test_a": "passed", "test_b": "failed"}
