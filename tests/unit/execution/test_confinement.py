"""Allowances, advice and profiles, with nothing run under them."""

import pytest

from pytest_verel.errors import SettingsError
from pytest_verel.execution import sandbox_exec
from pytest_verel.execution.allowances import Allowances, Refusal, explain, is_allowance
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.ports import ports_in_netstat

pytestmark = pytest.mark.usefixtures("home")


def test_the_advice_names_entries_that_work(tmp_path):
    refusals = [Refusal("path", f"{tmp_path}/gone/lock"), Refusal("server", "db:5432\0dev")]
    assert f'add "{tmp_path}", "database:dev" to `allow`' in explain(refusals)


def test_a_misspelt_means_is_an_error(tmp_path):
    with pytest.raises(SettingsError, match="landlock"):
        Confinement(tmp_path, [], Allowances(), {"VEREL_CONFINEMENT": "landlok"})


@pytest.mark.parametrize(
    ("entry", "is_valid"),
    {
        **dict.fromkeys(
            ["~/data", "/run/db.sock", "db:5432", "[::1]:80", "program:git", "database:shop"], True
        ),
        **dict.fromkeys(["", "5432", ":5432", "db:port", "redis://db:6379", 7], False),
    }.items(),
)
def test_what_may_stand_in_allow(entry, is_valid):
    assert is_allowance(entry) is is_valid


def test_servers_are_read_from_the_tables_of_macos_and_windows():
    table = """
        tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
        tcp4       0      0  127.0.0.1.50001        127.0.0.1.5432         ESTABLISHED
        TCP    0.0.0.0:6379           0.0.0.0:0              LISTENING
        TCP    [::]:8000              [::]:0                 LISTENING
    """
    assert ports_in_netstat(table) == {5432, 6379, 8000}


def test_the_profile_for_macos_quotes_paths_and_denies_before_it_allows(tmp_path):
    confinement = Confinement(tmp_path, [], Allowances(servers=["db:5432"]), {})
    with confinement.run([tmp_path / 'a "b"']) as run:
        lines = sandbox_exec.profile(run.rules).split("\n")
    assert f'(subpath "{tmp_path}/a \\"b\\"")' in lines[lines.index("(deny file-write*)") + 1]
    assert lines.index("(deny network-outbound)") < lines.index(
        '(allow network-outbound (remote ip "*:5432"))'
    )
