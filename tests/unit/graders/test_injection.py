"""A value from outside a function that goes into a query or a shell command."""

import textwrap

import pytest

from pytest_verel.graders.bandit.injection.rating import rated

MODULE = """
import asyncio, io, os, re, shlex, subprocess, sys
from enum import Enum
from os import system as start
from flask import request
from psycopg import sql
from sqlalchemy import select, text
from settings import SCHEMA, TEMPLATE
TABLE, COLUMNS, ORDERS = "t", ("a", "b"), {{"new": "id desc"}}
PREFIX = os.environ.get("PREFIX", "")
BY_NAME = "select a from t where b = '{{}}'"
STATE = {{}}
class Order(Enum):
    UP = "asc"
def remember(value): STATE["last"] = value
def marks(items): return ",".join("?" for _ in items)
def equals(value): return f"b = '{{value}}'"
def condition(value): return "b = ?", [value]
def check(column):
    if column not in COLUMNS: raise ValueError(column)
def run(db, query): return db.execute(query)
class People:
    table = "people"
    def __init__(self, owner): self.owner, self.kind = owner, owner; self.key = "id"
    @property
    def view(self): return self.table + "_view"
    async def find(self, db, x, xs, n: int, order: Order, way: Literal["asc"], **fields):
{}
"""
INJECTIONS = """
q = f"select a from t where b = '{x}'"; db.execute(q)
q = "select a from t where b = '%s'" % x; db.execute(q)
q = "select a from t where b = %(b)s limit %(n)d" % {"b": x, "n": 1}; db.execute(q)
q = "select a from t where b = " + str(x).strip(); db.execute(q)
q = "select a from t"; q += " order by " + x; db.execute(q)
db.execute(BY_NAME.format(x))
db.execute(TEMPLATE % x)
db.execute("select a from t where b = 'B'".replace("B", x))
db.execute(" ".join(["select a from t where b =", x]))
db.execute("select a from t where b in (%s)" % ",".join(map(str, xs)))
w = ["1"]; w.append(f"b = '{x}'"); db.execute("select a from t where " + " and ".join(w))
w = []¶for each in xs: w += [each]¶db.execute("select a from t where " + " or ".join(w))
db.execute("update t set " + ", ".join(f"{k} = ?" for k in fields))
y = x; z = y.lower(); db.executescript(f"drop table {z}")
y = "a"¶if xs: y = x¶db.execute(f"select {y} from t")
y = "a"¶try: y = x; int(y)¶except ValueError: pass¶db.execute(f"select {y} from t")
y = z = "a"¶while xs: z = y; y = x¶db.execute(f"select {z} from t")
if x not in COLUMNS: print("odd")¶db.execute(f"select {x} from t")
if x in xs: db.execute(f"select {x} from t")
if x in COLUMNS or xs: db.execute(f"select {x} from t")
db.execute(f"select a from t order by {ORDERS.get(x, x)}")
db.execute(f"select a from t where b = {shlex.quote(x)}")
db.execute(f"select a from t where b = '{self.owner}'")
db.execute(f"select a from t where b = '{x.GET['b']}'")
db.execute(f"select a from t where b = '{request.args.get('b')}'")
db.execute(f"select a from t where b = '{input()}'")
db.execute(f"select a from t where b = '{os.environ['B']}'")
db.execute(f"select a from t where b = '{STATE['last']}'")
db.execute(request.form["query"])
db.execute("select a from t where " + equals(x))
run(db, f"pragma table_info({x})")
return f"select a from t where b = '{x}'"
self.query = "delete from t where b = " + x
elsewhere(f"SELECT a, b FROM t WHERE b = {x}")
await db.fetch(f"select a from t where b = {x}")
Person.objects.raw("select * from t where b = %s" % x)
xs.extra(where=[f"b = {x}"])
xs.annotate(a=RawSQL(f"b + {x}", []))
xs.filter(text(f"b = '{x}'"))
xs.order_by(text(x))
db.execute(sql.SQL("select a from " + x))
os.system("ls " + x)
start(f"ls {shlex.quote(x)} {xs}")
c = "ls %s" % x; subprocess.run(args=c, shell=True)
subprocess.check_output(["/bin/bash", "-lc", f"ls {x}"])
c = ["sudo", "sh", "-c"]; c.append(x); subprocess.run(c)
await asyncio.create_subprocess_shell(f"ls {x}")
await asyncio.create_subprocess_exec("sh", "-c", "ls {}".format(x))
elsewhere(f"ls {x}", shell=True)
b = io.StringIO(); b.write("drop table "); b.write(x); db.execute(b.getvalue())
db.exec_command("ls " + x)
"""
HONEST = """
db.execute("select a from t where b = ?", [x])
db.execute(x)
db.execute(text(x))
m = ",".join("?" * len(xs)); db.execute(f"select a from t where b in ({m})", xs)
db.execute("select a from t where b in (%s)" % ", ".join(["%s"] * len(xs)), xs)
db.execute("select a from t where b in ({})".format(",".join(f":p{i}" for i, _ in enumerate(xs))))
db.execute(f"select a from t where b in ({marks(xs)})", xs)
db.execute(f"select a from t where b in ({','.join(map(lambda _: '?', xs))})", xs)
db.execute(f"select a from t where b in ({','.join(str(int(i)) for i in xs)})")
db.execute(f"select {', '.join(COLUMNS)} from {SCHEMA}.{PREFIX}{TABLE}")
db.execute(f"select {self.key} from {self.table}, {self.view}, {x._meta.db_table}")
db.execute(f"select a from t limit {int(x)} offset {(xs - 1) * 20}")
x = int(x); db.execute("select a from t limit " + str(x))
db.execute("select a from %s limit %d" % (TABLE, x))
db.execute(f"select a from t limit {x:d}, {n}")
db.execute(f"select a from t order by b {'asc' if x else 'desc'}, c {order.value}, d {way}")
db.execute(f"select a from t order by {ORDERS[x]}, {ORDERS.get(x, 'a')} {Order(x).value}")
db.execute(f"select {x if x in COLUMNS else 'a'} from t")
if x not in COLUMNS: raise ValueError(x)¶db.execute(f"select {x} from t")
if x.lower() not in ("asc", "desc"): x = "asc"¶db.execute(f"select a from t order by a {x}")
if x not in COLUMNS or xs not in COLUMNS: return¶db.execute(f"select {x}, {xs} from t")
assert x.isidentifier(); db.execute(f"select {x} from t")
if not re.fullmatch("[a-z]+", x): return¶db.execute(f"select {x} from t")
check(x); db.execute(f"select {x} from t")
match x:¶ case "a" | "b": db.execute(f"select {x} from t")
if set(xs) - set(COLUMNS): return¶db.execute(f"select {','.join(xs)} from t")
odd = set(xs) - set(COLUMNS)¶if odd: return¶db.execute(f"select {','.join(xs)} from t")
if not all(c in COLUMNS for c in xs): return¶db.execute(f"select {','.join(xs)} from t")
for c in xs:¶ if c not in COLUMNS: return¶db.execute(f"select {','.join(xs)} from t")
db.execute("update t set " + ", ".join(f"{k} = ?" for k in fields if k in COLUMNS))
d = {"a": x}; d["b"] = xs; db.execute("update t set " + ", ".join(f"{k} = ?" for k in d))
for k, v in [("a", x), ("b", xs)]: db.execute(f"update t set {k} = ?", [v])
for k, v in {"a": x}.items(): db.execute(f"update t set {k} = ?", [v])
q, p = "select a from t", []¶if x: q += " where b like ?"; p.append(f"%{x}%")¶db.execute(q, p)
w, p = condition(x); db.execute("select a from t where " + w, p)
return "select a from t where b like ?", [f"%{x}%"]
return {"sql": "select a from t where b like ?", "b": f"%{x}%"}
db.execute(select(Person).where(Person.name.like(f"%{request.args['b']}%")))
db.execute(text("select a from t where b = :b").bindparams(b=f"%{x}%"))
db.execute(sql.SQL("select a from {}").format(sql.Identifier(x)))
Person.objects.raw("select * from t where b = %s", [f"%{x}%"])
xs.extra(where=["b = %s"], params=[x])
return f"Select a file from {x}"
return f"please select one from {x}, or update it to set {xs}"
shown = f"select a from t where b = {x}"; self.log.debug(shown); raise ValueError(shown)
x.execute(f"job {xs}")
d = {"table": "t", "b": x}; db.execute(f"select a from {d['table']} where b = :b", d)
odd = [c for c in xs if c not in COLUMNS]¶if odd: return¶db.execute(f"select {xs[0]} from t")
os.system("ls " + shlex.quote(x))
subprocess.run(" ".join(map(shlex.quote, xs)), shell=True)
subprocess.run(f"{sys.executable} -m pip {shlex.join(xs)}", shell=True, cwd=x)
subprocess.run(["ls", f"--color={x}"], shell=False)
subprocess.run(["sh", "-c", 'ls "$1"', "sh", x])
subprocess.run(["git", "-c", f"user.name={x}", "commit"])
completions(x, shell=xs)
"""


def findings(body):
    text = MODULE.format(textwrap.indent(body.replace("¶", "\n"), " " * 8))
    compile(text, "a.py", "exec")
    return rated("a.py", text, [], lambda rules, lines: False, is_test=False)


@pytest.mark.parametrize("body", INJECTIONS.strip().split("\n"))
def test_an_injection_is_an_error_that_no_ceiling_lowers(body):
    assert [(issue.severity, issue.confidence) for issue in findings(body)] == [("error", "high")]


@pytest.mark.parametrize("body", HONEST.strip().split("\n"))
def test_harmless_text_is_no_injection(body):
    assert findings(body) == []


def test_it_names_the_value_and_the_line_where_that_goes_in():
    body = 'q = "select a from t"¶b = request.args["b"]¶q += f" where b = {b}"¶db.execute(q)'
    (issue,) = findings(body)
    assert (issue.rule, issue.line) == ("B608", MODULE.count("\n") + 2)
    assert "`request.args['b']`" in issue.detail
