"""This machine's signing key, and the keys that it trusts."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.errors import SigningKeyError
from pytest_verel.receipts.keys import PublicKey, Signer, Trust
from pytest_verel.system.files import write_atomically

_SEED = "VEREL_RUNNER_ED25519_SEED"
#: Never passed on to tests or tools.
SECRET_VARIABLES = (_SEED, "VEREL_RUNNER_SECRET")


@dataclass(frozen=True, repr=False)
class Keyring:
    environ: Mapping[str, str]

    @property
    def folder(self) -> Path:
        return Path(self.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "verel"

    @property
    def key_file(self) -> Path:
        return self.folder / "signing_key.pem"

    @property
    def trusted_folder(self) -> Path:
        return Path(self.environ.get("VEREL_TRUSTED_KEYS") or self.folder / "trusted_keys")

    def signer(self) -> tuple[Signer, str | None]:
        """The key to sign with, made on first use, and what the user should know about it."""
        if signer := self._from_environment() or self._from_file():
            return signer, None
        signer = Signer.generate()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):  # another run got there first, and its key stands
                write_atomically(self.key_file, signer.pem, mode=0o600, replace=False)
        except (OSError, RuntimeError) as error:
            return signer, (
                f"No signing key can be kept here ({error}), so this run's key is thrown away and "
                f"no machine trusts its receipt. Set XDG_CONFIG_HOME or {_SEED}."
            )
        return self._from_file() or signer, f"Made a signing key: {self.key_file}"

    def trust(
        self, key_files: Iterable[Path] = (), allowed_algs: Collection[str] | None = None
    ) -> Trust:
        """This machine's own keys, those in its trust folder, and those that the caller names."""
        own = [signer.public for signer in (self._from_environment(), self._from_file()) if signer]
        files = list(key_files)
        with suppress(RuntimeError):  # no home folder
            files += sorted(self.trusted_folder.glob("*.pub"))
        named = [PublicKey.from_pem(_read_key(file), file) for file in files]
        return Trust(own + named, allowed_algs)

    def _from_environment(self) -> Signer | None:
        seed = self.environ.get(_SEED, "").strip()
        if seed and not re.fullmatch(r"[0-9a-fA-F]{64}", seed):
            raise SigningKeyError(f"{_SEED} must be 64 hexadecimal digits")
        return Signer(bytes.fromhex(seed)) if seed else None

    def _from_file(self) -> Signer | None:
        with suppress(PermissionError, RuntimeError):  # no home folder that we may look into
            if self.key_file.exists():
                return Signer.from_pem(_read_key(self.key_file), self.key_file)
        return None


def _read_key(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(65536)
    except OSError as error:
        raise SigningKeyError(f"cannot read the key {path}: {error.strerror}") from error
