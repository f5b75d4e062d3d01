"""The real pip-audit, pointed at a server of our own that answers as OSV does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.projects import found, needs

from pytest_verel.bus.vocabulary import Verdict
from pytest_verel.graders.registry import BUILT_IN

FLAWS = {"flask 1.0.0": ["OLD"], "flask 1.1.0": ["OLD", "NEW"], "six 1.0": ["UNTOUCHED"]}


@pytest.fixture
def audit():
    """Grade a project. `audit.asked` has each release that the server was asked about."""
    needs(module="pip_audit")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            grade.asked.append(release := f"{query['package']['name']} {query['version']}")
            ranges = [{"type": "ECOSYSTEM", "events": [{"fixed": "2.0"}]}]
            affected = [{"package": query["package"], "ranges": ranges}]
            flaws = [{"id": name, "affected": affected} for name in FLAWS.get(release, ())]
            self.send_response(503 if release.startswith("outage") else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"vulns": flaws}).encode())

    def grade(project):
        arguments = ["-s", "osv", f"--osv-url=http://127.0.0.1:{server.server_port}"]
        return project.grade(BUILT_IN["pip-audit"], terms={"args": arguments})

    grade.asked = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield grade
        server.shutdown()


def test_only_changed_packages_are_audited_and_a_flaw_that_stays_is_debt(folder, audit):
    folder.write({"requirements.txt": "Flask==1.0.0\nsix==1.0\n"}).start_branch()
    assert (audit(folder).issues, audit.asked) == ([], [])
    own = '[project]\nname = "shop"\ndependencies = ["pytest>=8"]\n'
    lock = '[[package]]\nname = "shop"\nversion = "1.0"\n'
    folder.write({"requirements.txt": "Flask==1.1.0\nsix==1.0\n"})
    report = audit(folder.write({"pyproject.toml": own, "uv.lock": lock}))
    assert found(report) == [("requirements.txt", None, "NEW")]
    assert found(report, new=False) == [("requirements.txt", None, "OLD")]
    assert report.issues[-1].detail.endswith("upgrade flask to 2.0")
    assert sorted(audit.asked) == ["flask 1.0.0", "flask 1.1.0", f"pytest {pytest.__version__}"]


def test_a_service_that_is_down_is_said_and_does_not_block(folder, audit):
    (issue,) = audit(folder.write({"requirements.txt": "outage==1\n"})).issues
    assert (issue.rule, issue.severity.verdict) == ("not-run", Verdict.WARN)
