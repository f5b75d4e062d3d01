"""What a change only declares, tunes or leaves alone gets no mutants. Behaviour beside it does."""

import textwrap

import pytest
from support.projects import Project

from pytest_verel.graders.mutation.project_names import ProjectNames
from pytest_verel.graders.mutation.targets import Targets
from pytest_verel.system.changed_lines import find_written
from pytest_verel.system.product_code import ProductCode

LIBRARIES = """\
import click, dataclasses, enum, os, time, warnings, numpy, sqlalchemy as sa
from datetime import timedelta
from django.contrib import admin
from django.contrib.auth.decorators import login_required, permission_required
from django.conf import settings
from django.db import models
from django.urls import path
from fastapi import Depends, Query, status
from pydantic import BaseModel, Field
from pydantic_settings import BaseSettings
from rest_framework import serializers, viewsets
from shop import core
from .core import Base, MoneyField, Plan, app, limited, retire, tasks
"""
CORE = """
    import celery, fastapi, warnings
    from django.db.models import DecimalField
    from sqlalchemy.orm import declarative_base
    app = fastapi.FastAPI()
    tasks = celery.Celery()
    Base = declarative_base()
    class MoneyField(DecimalField): ...
    class Plan: ...
    def limited(calls): ...
    def retire(text, depth): _warn(text, depth + 1)
    def _warn(text, level): warnings.warn(text, stacklevel=level)
    def pause(seconds):
        time.sleep(seconds)
        return seconds
    def price(order): return order.quantity * order.MOST
"""


@pytest.fixture
def edits(tmp_path):
    """The replacement that each mutant makes."""

    def of(code, before="", path="shop/it.py"):
        old, new = (LIBRARIES + textwrap.dedent(text) for text in (before, code))
        files = {"shop/__init__.py": "", "shop/core.py": textwrap.dedent(CORE), path: new}
        Project(tmp_path).write({path: new})
        names = ProjectNames(ProductCode(files, files.get))
        targets = Targets(tmp_path, find_written({path: old}, {path: new}), names)
        assert not targets.unreadable
        return [mutant.edit.replacement.strip() for mutant in targets.mutants if mutant.edit]

    return of


@pytest.mark.parametrize(
    "code",
    [
        "class A(models.Model):\n b = models.BooleanField(default=False, db_index=True)",
        "class A(models.Model):\n status = models.DurationField(default=timedelta(days=2 * 7))",
        "class A(models.Model):\n cost = MoneyField(max_digits=9)",
        "class A(models.Model):\n DRAFT = 'd'\n SIZE_CHOICES = [(1, 'small')]",
        "class A:\n class Meta:\n  abstract = True",
        "class A(models.IntegerChoices):\n MOST = 1, 'Most'",
        "class A(enum.Enum):\n DRAFT = 'd'",
        "SORT_NEWEST = 'newest'",
        "class A(admin.ModelAdmin): ...\nclass B(A):\n list_per_page = 50",
        "admin.site.register(Plan)",
        "class A(serializers.Serializer):\n b = serializers.CharField(required=False)",
        "class A(Base):\n quantity: Mapped[int] = sa.orm.mapped_column(sa.Numeric(9), default=0)",
        "table = sa.Table('a', Base.metadata, sa.Column('b', sa.String(50), nullable=False))",
        "class A(BaseModel):\n b: int = Field(3, max_length=9)\n c: bool = False",
        "class A(BaseSettings):\n quantity: int = 25",
        "LIMIT = int(os.environ.get('LIMIT', 5))",
        "if settings.DEBUG:\n urlpatterns.append(path('a', Plan, {'n': 1}))",
        "@app.get('/', deprecated=True, responses={404: {}})\ndef f(): return",
        "core.app.include_router(Plan, redirect_slashes=False)",
        "def make():\n @api.get('/', include_in_schema=False)\n def f(): return",
        "@tasks.task(bind=True, max_retries=3)\ndef f(): return",
        "tasks.conf.beat_schedule = {'a': {'schedule': 30.0}}",
        "@click.option('--a', is_flag=True, show_default=True)\ndef f(): return",
        "def handle(self): self.stdout.write('done')",
    ],
)
def test_a_declaration_has_no_mutants(edits, code):
    assert edits(code) == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("@app.post('/', status_code=201, deprecated=True)\ndef f(): return", ["202"]),
        ("@app.post('/', status_code=status.HTTP_201_CREATED)\ndef f(): return", ["202"]),
        ("@app.post('/', status_code=HTTPStatus.CREATED)\ndef f(): return", ["202"]),
        ("@app.get('/', dependencies=[Depends(Plan)])\ndef f(): return", ["[]"]),
        ("def f(_: User = Depends(require_admin)): return", ["lambda: None"]),
        ("def f(user: Annotated[User, Security(current_user)]): return", ["lambda: None"]),
        ("def f(user=Depends(current_user), db=Depends(get_db)): x = user", []),
        ("def f(): raise HTTPException(403, 'no')", ["404"]),
        ("def f(): raise Refused(status_code=status.HTTP_409_CONFLICT, detail='no')", ["410"]),
        ("def f(): raise ValueError(404)", []),
        ("class A(viewsets.ViewSet):\n permission_classes = [IsAdminUser]", ["[]"]),
        ("class A(viewsets.ViewSet):\n permission_classes = [AllowAny]", []),
        ("@login_required\n@permission_required('a')\ndef f(): return", ["(lambda view: view)"]),
        ("class A(LoginRequiredMixin, View): ...", ['type("NoGuard", (), {})']),
        ("class A(admin.TabularInline):\n can_delete = False", ["True"]),
        ("class A(viewsets.ViewSet):\n queryset = models.objects.filter(public=True)", ["False"]),
        ("class A(BaseModel):\n b: int = Field(gt=0, max_length=9)", ["1"]),
        ("class A(BaseModel):\n quantity: int = Field(default=1)", ["2"]),
        ("class A(BaseModel):\n quantity: int = 1", ["2"]),
        ("class A(BaseModel):\n b: Annotated[Literal[5], Field(gt=0, max_length=9)]", ["1"]),
        ("def f(a: list[Annotated[int, Query(le=50, deprecated=True)]]): return", ["51"]),
        ("Count = Annotated[int | None, Field(ge=1)]", ["2"]),
        ("class A(models.Model):\n MOST = 10", ["11"]),
        ("class A(models.Model):\n b = models.CharField(default=lambda: a + b)", ["-"]),
        ("class A(models.Model):\n def b(self): return self.c > self.d", [">=", "None"]),
        ("def f(size: int = Query(20, max_length=5)): return", ["21"]),
        ("@click.option('--a', default=3)\ndef f(): return", ["4"]),
        ("@limited(calls=5)\ndef f(): return", ["6"]),
        ("@dataclasses.dataclass(frozen=True)\nclass A:\n b: int = 7", ["False", "8"]),
        ("basic = Plan(price=10)", ["11"]),
        ("grace = timedelta(days=3)", ["4"]),
        ("WEIGHTS = numpy.array([3])", ["4"]),
        ("a = b\nb = a\nc = a(1)", ["2"]),
    ],
)
def test_behaviour_among_declarations_has_them(edits, code, expected):
    assert edits(code) == expected


@pytest.mark.parametrize(
    ("path", "more", "expected"),
    [
        *((f"shop/{name}.py", "", ["9"]) for name in ["settings", "settings/prod", "wsgi"]),
        ("shop/production.py", "ALLOWED_HOSTS = []", ["9"]),
        ("shop/mail.py", "", ["588", "9"]),
    ],
)
def test_of_a_settings_module_only_the_functions_are_mutated(edits, path, more, expected):
    assert edits(f"PORT = 587\ndef f(): return 8\n{more}", path=path) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def f(): retire('old', 2)", ["pass"]),
        ("def f(): core.retire('old', depth=2)", ["pass"]),
        ("def f(level=2):\n level += 1\n warnings.warn('old', Warning, level)", []),
        ("class A:\n def a(self, n): time.sleep(n)\n def b(self): self.a(2)", ["pass"]),
        ("WAIT = 5\ndef f():\n log.info(WAIT)\n x = get(timeout=WAIT * 2)", []),
        ("MOST = 5\ndef f(): x = get(timeout=MOST)", ["6"]),
        ("def f(): core.pause(2)", ["pass", "3"]),
        ("def f(age, timeout=30): x = age > timeout", ["31", ">="]),
        ("def f(n): f(n + 1)", ["pass", "-", "2"]),
    ],
)
def test_a_value_is_tuning_only_if_that_is_all_that_it_is_used_for(edits, code, expected):
    assert edits(code) == expected


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ("def f(a=20): return", "def f(a=20, b=0, *, c=None, d=None): return", ["1"]),
        ("def f(a=20): return", "def f(a=50): return", ["51"]),
        ("def f(a=1, b=2): return", "def f(b=2): return", []),
        ("def f(a=1, b=2): return", "def f(a=2, b=1): return", ["3", "2"]),
        ("x = f(a, size=3)", "x = f(b, size=3)", []),
        ("x = f(a, size=3)", "x = f(a, count=3)", ["4"]),
        ("x = {'a': 1, 'b': 2}", "x = {'a': 1, 'c': 5, 'b': 2}", ["6"]),
        ("x = a > 1", "x = a > 1 and b < 7", ["or", "<=", "8"]),
        ("x = a >= 18 or b == 3", "x = a >= 21 or b == 3", ["and", ">", "22"]),
        ("x = datetime.utcnow() + days(1)", "x = utc_now() + days(1)", []),
        ("x = now(a) + days(1)", "x = now(b) + days(1)", ["-"]),
        ("x = [-5, 1, 1]", "x = [5, 1, 2]", ["6", "3"]),
        ("LOW = 5\nHIGH = 9", "LOW = 9\nHIGH = 5", ["10", "6"]),
        ("x = f(a, 3)", "y = f(c, 3)\nx = f(b, 3)", ["4"]),
        ("if a > 1: pass", "while a > 1: pass", [">=", "not (a > 1)", "2"]),
    ],
)
def test_only_what_was_edited_on_a_line_is_mutated(edits, before, now, expected):
    assert sorted(edits(now, before)) == sorted(expected)


@pytest.mark.parametrize("use", ["", "def fits(text): return len(text) < LONGEST"])
def test_a_constant_is_a_declaration_if_each_use_of_it_is(edits, use):
    code = "LONGEST = 80\nclass Note(models.Model):\n a = models.CharField(max_length=LONGEST)\n"
    assert any("81" in str(edit) for edit in edits(code + use)) is bool(use)


ON_A_MISS = "a = cache.get(key)\n if a is None:\n  a = {}\n  cache.set(key, a)\n return a"


@pytest.mark.parametrize(
    ("code", "is_dropped"),
    [
        (ON_A_MISS.format("load()"), False),
        ("a = cache.get(k)\n if a: return a\n b = load()\n cache.set(k, b)\n return b", False),
        (ON_A_MISS.format("secrets.token_hex()"), True),
        (ON_A_MISS.format("True"), True),
        (ON_A_MISS.format("load()").replace("get(key)", "get(other)"), True),
        (ON_A_MISS.format("load()").replace("return a", "return"), True),
        (ON_A_MISS.format("load()").replace("cache", "store"), True),
        ("a = cache.get(k)\n a = add_one(a)\n cache.set(k, a)\n return a", True),
        ("cache.delete(key)", True),
    ],
)
def test_filling_a_cache_needs_no_test_but_storing_in_one_does(edits, code, is_dropped):
    assert ("pass" in edits(f"def f():\n {code}")) is is_dropped


@pytest.mark.parametrize(
    ("before", "now", "dropped"),
    [
        ("pass", "a.b = c; db.add(a); db.commit(); db.refresh(a)", 1),
        ("pass", "a.b = c; db.add(a); await db.commit(); await db.refresh(a)", 1),
        ("pass", "a = Plan(); a.b = c; db.add(a); db.commit()", 2),
        ("pass", "db.add(a); db.commit()", 2),
        ("pass", "a.b = c; seen.add(a); db.commit()", 2),
        ("pass", "db.refresh(a)", 1),
        ("db.commit()", "a.b = c; db.add(a); db.commit()", 1),
    ],
)
def test_a_new_commit_stands_for_the_upkeep_around_it(edits, before, now, dropped):
    was, code = ("async def f(a):\n " + text.replace("; ", "\n ") for text in (before, now))
    assert edits(code, was) == ["pass"] * dropped


@pytest.mark.parametrize(
    ("now", "optional"),
    [
        ("link(f'{host}/new', 'a')", True),
        ("link(f'{host}/old', 'b')", True),
        ("link(f'{other}/old', 'a')", False),
        ("link(f'{host}/old', 'a', 'b')", False),
        ("unlink(f'{host}/old', 'a')", False),
    ],
)
def test_old_code_need_not_be_reached_for_an_edit_of_its_text(tmp_path, now, optional):
    old, new = ({"it.py": f"def f(): {body}"} for body in ["link(f'{host}/old', 'a')", now])
    Project(tmp_path).write(new)
    targets = Targets(tmp_path, find_written(old, new), ProjectNames(ProductCode(new, new.get)))
    assert {mutant.optional for mutant in targets.mutants} == {optional}
