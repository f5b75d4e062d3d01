"""What the files that a run leaves behind are called."""

from pathlib import Path

DEFAULT_FOLDER = ".verel"

RECEIPT = "receipt.json"
REPORT = "report.json"
MANIFEST = "inputs.sha256"
PUBLIC_KEY = "signer.pub"
HTML = "report.html"
SARIF = "report.sarif"
CODE_QUALITY = "gl-code-quality.json"

#: In the order of writing. The receipt is last, so that it never vouches for half a result.
ARTIFACTS = (REPORT, MANIFEST, PUBLIC_KEY, HTML, SARIF, CODE_QUALITY, RECEIPT)


def screenshot(sha256: str) -> str:
    return f"screenshots/{sha256}.png"


def artifacts_in(folder: Path) -> list[Path]:
    report, *others = (folder / name for name in ARTIFACTS)
    return [report, *sorted(folder.glob(screenshot("[0-9a-f]" * 64))), *others]
