import pytest

from pytest_verel.graders.secrets import passwords
from pytest_verel.graders.secrets.secret import Secret

#: Split, so that no scanner takes this file for a leak.
RANDOM = "q7Rk2" + "vXp9Lm4Tz8Wc1Bn"
HEX = "9f8a7c3e" + "51b0d24e6a9c7f03b8d1e5a2"


@pytest.mark.parametrize(
    ("path", "line", "is_real"),
    [
        ("settings.py", f'SECRET_KEY = "{RANDOM}"', True),
        ("settings.py", f"api_key: str = '{HEX}'", True),
        ("settings.py", f'KEY = env("SECRET_KEY", default="{RANDOM}")', True),
        (".env", f"DB_PASSWORD={RANDOM}  # live", True),
        ("deploy/app.json", f'{{"client_secret": "{RANDOM}"}}', True),
        ("contest/app.yml", f"token: {HEX}", True),
        ("settings.py", f'SECRET_KEY = os.environ.get("SECRET_KEY") or "{RANDOM}"', True),
        ("settings.py", f'SECRET_KEY = (\n    "{RANDOM}"\n)', True),
        ("settings.py", f'secret_key: str | None = Field(default="{RANDOM}")', True),
        ("settings.py", f'DATABASES = {{"PASSWORD": "{RANDOM[:14]}"}}', True),
        (".env.production", f"SECRET_KEY=a!{RANDOM}#(b", True),
        ("Dockerfile", f"ENV SECRET_KEY {RANDOM}", True),
        ("alembic.ini", f"url = postgresql+psycopg://app:{RANDOM}@db.shop.io/app", True),
        ("app.js", "token = getToken2(a1,b2,c3);", False),
        ("views.py", f'token = read(file, "{HEX}")', False),
        ("tests/test_login.py", f'password = "{RANDOM}"', False),
        (".env.example", f"SECRET_KEY={RANDOM}", False),
        (".github/workflows/check.yml", f"SECRET_KEY: {RANDOM}", False),
        ("settings.py", f'SECRET_KEY = "django-insecure-{RANDOM}"', False),
        ("settings.py", 'SECRET_KEY = "only-for-local-development-1"', False),
        ("settings.py", 'password = "CorrectHorseBatteryStaple"', False),
        ("settings.py", "token = oauth2_access_from_v2_header", False),
        ("settings.py", f'sha256 = "{HEX}"', False),
        ("users.json", f'"password": "pbkdf2_sha256$870000${RANDOM}"', False),
        ("compose.yml", 'PASSWORD: "${DB_V2_LOGIN?Not-Set}"', False),
        ("setup.cfg", "key = AKIA" + "IOSFODNN7EXAMPLE", False),
        ("tests/a.py", 'key = "AKIA' + 'Q7RK2VXP5LM4TZ6W"', True),
    ],
)
def test_what_a_name_gives_away(path, line, is_real):
    assert any(passwords.is_real(each, line) for each in passwords.find(path, line)) is is_real


@pytest.mark.parametrize(
    ("path", "password", "host", "is_real"),
    [
        (".env", RANDOM, "db", True),
        ("README.md", RANDOM, "db.shop.io", True),
        ("README.md", RANDOM, "localhost", False),
        ("tests/a.py", RANDOM, "db.example.com", False),
        (".env", "changethis", "db.shop.io", False),
        (".env", "testpass12345678", "db.shop.io", False),
    ],
)
def test_a_password_in_a_url(path, password, host, is_real):
    secret = Secret(path, 1, "generic-credential-uri", password)
    assert passwords.is_real(secret, f"URL=postgres://app:{password}@{host}/app") is is_real
