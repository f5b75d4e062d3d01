"""The variables that hold a signing key, or memory's key. Most commands need only their names."""

from collections.abc import Mapping

SEED, SECRET = "VEREL_RUNNER_ED25519_SEED", "VEREL_RUNNER_SECRET"
MEMORY_KEY = "VEREL_MEMORY_KEY"
#: Never passed on to tests or tools.
SECRET_VARIABLES = (SEED, SECRET, MEMORY_KEY)


def without_secrets(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in SECRET_VARIABLES}
