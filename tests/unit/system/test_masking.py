"""What counts as a secret, and what stays of the text around it."""

import json
from urllib.parse import quote

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from pytest_verel.system.logs import kept_log
from pytest_verel.system.masking import MASK, Redactor, masked_message, redacted
from pytest_verel.system.masking.ids import id_key, is_masked, is_named

SECRET = "Vk42pmNotReal9"
KEY_LINE = "MIIEvQ" + "NotAKey0" * 7
BEGIN, END = (f"-----{mark} RSA PRIVATE KEY-----" for mark in ("BEGIN", "END"))


@pytest.mark.parametrize(
    "template",
    [
        "no table in postgresql://shop:§@db.invalid:5432/shop?ssl=1",
        "redis://:§@cache/0 refused",
        "smtp://me@example.invalid:§@mail/",
        "mongodb://a:§@one/db,mongodb://b:§@two/db",
        "https://§§@example.invalid/a.git",
        "https://example.invalid/v1?key=§&page=2",
        "https://example.invalid/v1?access_token=§&page=2",
        "HTTP_PROXY=me:§@proxy:8080",
        "host=db user=shop password=§ dbname=shop",
        "Server=db;Uid=shop;Pwd=§;Database=shop",
        "root:§@tcp(db:3306)/shop",
        "jdbc:oracle:thin:scott/§@db:1521",
        "Authorization: Basic §",
        "{'Authorization': 'Bearer §', 'Accept': '*/*'}",
        'headers["authorization"] = "Token §"',
        "X-Api-Key: §",
        "[('PRIVATE-TOKEN', '§')]",
        "PGPASSWORD=§ psql shop",
        "Settings(user='shop', password='§', port=5432)",
        '{\\"client_secret\\": \\"§\\"}',
        'API_TOKEN: Final[str] = "§"',
        'SECRET_KEY = (\n    "§"\n)',
        'password=SecretStr("§")',
        'monkeypatch.setenv("DB_PASSWORD", "§")',
        "get(url, auth=('me', '§'))",
        "stripe_key='§'",
        "<password>§</password>",
        "Command '['tool', '--token', '§', '-v']' returned 1",
        "tool --db-pass § -v",
        "curl -u me:§ example.invalid",
        "mysql -uroot -p§ shop",
        "redis-cli -a § ping",
    ],
)
def test_a_secret_is_known_by_its_place(template):
    expected = template.replace("§§", "§").replace("§", MASK)
    assert redacted(template.replace("§", SECRET), {}) == expected
    assert redacted(expected, {}) == expected


@pytest.mark.parametrize("password", ["p", "p@ss", "a/b", "a/b@c", "a:b", "it's", "12#x", "$x1"])
def test_a_password_in_a_url_need_not_be_escaped(password):
    assert redacted(f"amqp://me:{password}@mq/ is down", {}) == f"amqp://me:{MASK}@mq/ is down"


@pytest.mark.parametrize(
    "token",
    [
        *(p + SECRET * 2 for p in ("ghp_", "github_pat_", "glpat-", "xoxb-1-", "sk-ant-", "hf_")),
        *(p + SECRET * 2 for p in ("sk_live_", "AIza", "npm_", "pypi-", "ya29.", "dckr_pat_")),
        "ghp_" + "x" * 36,
        "ghp_Vk42pm...otReal9",
        "AKIA" + "NOTREAL0" * 2,
        f"eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.{SECRET}",
        f"{BEGIN}\n{KEY_LINE}\n{END}",
    ],
)
def test_a_token_is_known_by_its_shape(token):
    assert redacted(f"'{token}' was refused.", {}) == f"'{MASK}' was refused."


@pytest.mark.parametrize("template", [f"{BEGIN}\nE   §\nE   §\n\nit fails", f"§\n{END}\nit fails"])
def test_half_a_private_key_takes_only_its_own_lines(template):
    assert redacted(template.replace("§", KEY_LINE), {}) == template.replace("§", MASK)


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'password'",
        'password authentication failed for user "shop"',
        "Unexpected token: 'else'",
        "InvalidToken: base64 decoding failed",
        "{'password': 'This field is required.'}",
        "assert ['password', 'username'] == ['token', 'first_name']",
        "assert {'key': 'a1b2c3d4', 'sort_key': 'b2c3d4e5', 'token_type': 'bearer'} == {}",
        "max_tokens=4096 tokenizer='bert-base' PASS=1200 RANDOM_SEED=12345678 PWD=/home/me",
        "def login(password: str = None, token: Token | None = None):",
        "login(password=password, token=self.token, secret=read('prompt'))",
        'print("password: " + typed + "!")',
        'f"postgres://{user}:{password}@db" or "redis://:${PASSWORD}@cache"',
        "http://localhost:8080/users/me@example.invalid",
        "ssh://git@example.invalid:22/a.git@v1 and git@example.invalid:a/b.git",
        "see `http://localhost:8080`...",
        "python:3.12a1-slim@sha256:0a1b2c3d",
        "Bearer token is missing",
        "argument --api-key: expected one argument. Use --token instead",
        "hf_hub_download_to_local_dir_v2 and task-0123456789012345678901234",
        "tests/test_token.py::test_password[a1b2c3d4] failed: assert 1 == 2",
    ],
)
def test_an_ordinary_text_stays_whole(text):
    assert redacted(text, {}) == text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "§") for name in ("PGPASSWORD", "MYSQL_PWD", "DB_PASS", "GH_PAT", "APIKEY")),
        *((name, "§") for name in ("SECRET_KEY_BASE", "npm_config__authToken", "REDISCLI_AUTH")),
        *((name, "§") for name in ("VAULT_SECRET_ID", "JWT", "VEREL_RUNNER_ED25519_SEED")),
        ("DATABASE_URL", "postgres://shop:§@db/shop"),
        ("CONNECTION", "host=db password=§"),
        ("AUTH_HEADER", "Bearer §"),
        ("SLACK_WEBHOOK", "https://example.invalid/hooks/§"),
    ],
)
def test_a_variables_secret_is_masked_wherever_it_stands(name, value):
    environ = {name: value.replace("§", SECRET)}
    assert redacted(f"shop at db refused {SECRET}.", environ) == f"shop at db refused {MASK}."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/srv/a1b2c3d4"),
        ("TOKEN_FILE", "a1b2c3d4"),
        ("SSH_KEY", "/home/me/.ssh/id_ed25519"),
        ("CACHE_KEY", "a1b2c3d4"),
        ("TOKEN_URL", "https://a1b2c3d4.invalid/token"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("API_KEY", "test"),
        ("PYTHON_HASH_SEED", "12345678"),
        ("TOKENIZERS_PARALLELISM", "disallowed"),
    ],
)
def test_other_variables_are_left_alone(name, value):
    assert redacted(f"it has {value}", {name: value}) == f"it has {value}"


@pytest.mark.parametrize("spell", [str, repr, ascii, json.dumps, quote, lambda s: repr(s.encode())])
def test_a_secret_is_found_however_it_is_escaped(spell):
    secret = 'pä "ss\\w&rd'
    assert redacted(spell(secret), {"PASSWORD": secret}).strip("b'\"") == MASK


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("assert 'Vk42pm...eal9' == 'x'", "assert '§...§' == 'x'"),
        ("+ 42pmNotReal9", "+ §"),
        ("Vk42 is not Real9", "Vk42 is not Real9"),
        ("'sesame', sesame_oil and sesame/seed.py", "'§', sesame_oil and sesame/seed.py"),
    ],
)
def test_a_part_of_a_secret_is_masked_unless_it_may_be_chance(text, expected):
    assert redacted(text, {"TOKEN": SECRET, "PASSWORD": "sesame"}) == expected.replace("§", MASK)


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("--api-key § -x", "--api-key ... -x"),
        ("--db-pwd=§", "--db-pwd=..."),
        ("--dsn=postgres://shop:§@db/shop", f"--dsn=postgres://shop:{MASK}@db/shop"),
        ("-o password=§", f"-o password={MASK}"),
        ("--env=API_TOKEN=§ --again §", f"--env=API_TOKEN={MASK} --again {MASK}"),
    ],
)
def test_an_arguments_secret_is_masked_there_and_in_messages(arguments, shown):
    arguments = arguments.replace("§", SECRET).split()
    redactor = Redactor.of(arguments=arguments)
    assert redactor.arguments(arguments) == redactor.arguments(shown.split()) == shown.split()
    assert redactor.text(f"refused {SECRET}") == f"refused {MASK}"


def test_the_arguments_that_repeat_a_run_stay():
    arguments = ["-k", "test_token", "--randomly-seed=12345678", "--no-auth", "tests/test_key.py"]
    assert Redactor.of(arguments=arguments).arguments(arguments) == arguments


@pytest.mark.parametrize("template", ["a.py::test[x-§]", "a.py::T::test[§]@group", "a.js::it § ok"])
def test_a_masked_id_still_names_its_own_test(template):
    one, other = (template.replace("§", f"redis://:{each}@cache") for each in (SECRET, "other"))
    shown = Redactor().test_id(one)

    assert (SECRET in shown, is_masked(shown), is_masked(one)) == (False, True, False)
    assert (id_key(shown), Redactor().test_id(shown)) == (id_key(one), shown)
    assert (is_named(one, shown), is_named(other, shown)) == (True, False)
    assert shown != Redactor().test_id(other)


PIECES = [BEGIN, END, KEY_LINE, SECRET, "token", "://", "...", "ghp_", "--", *"\n\\\"'=:@[] (/"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_a_source_loses_its_secret_and_keeps_its_lines(text):
    shown = Redactor.of({"TOKEN": SECRET}).source(text)
    assert (SECRET in shown, shown.count("\n")) == (False, text.count("\n"))


LINES = [*PIECES, "\n" * 60, "password = (\n", f'"{SECRET}x"\n', "x" * 100 + "\n"]


@given(st.lists(st.sampled_from(LINES), max_size=30).map("".join), st.integers(0, 99))
@example(f'password = (\n{chr(10) * 98}"{SECRET[::-1]}")', 99)
def test_an_excerpt_is_masked_as_within_its_file(text, start):
    redactor, lines = Redactor.of({"TOKEN": SECRET, "KEY": f"{KEY_LINE}\nend"}), text.split("\n")
    start %= len(lines)
    assume(redactor.is_line_by_line(text))
    whole = redactor.source(text).split("\n")
    assert redactor.excerpt(lines, start, start + 2) == whole[start : start + 2]


def test_what_fingerprints_are_made_from_gains_no_new_rule():
    text = f"PGPASSWORD=abcd, {SECRET} and pwd=a1b2c3d4"
    shown = masked_message(text, {"API_TOKEN": SECRET})
    assert shown == f"PGPASSWORD={MASK} {MASK} and pwd=a1b2c3d4"


def test_a_kept_log_is_private_at_once_and_masked_however_it_ends(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    file = tmp_path / "log"

    def write_and_be_interrupted():
        with kept_log(file) as log:
            log.write(b"\xff sent " + SECRET.encode() + b"\r\ndone")
            assert file.stat().st_mode & 0o077 == 0
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_be_interrupted()

    assert file.read_bytes() == b"\xff sent " + MASK.encode() + b"\r\ndone"
    assert file.stat().st_mode & 0o077 == 0
