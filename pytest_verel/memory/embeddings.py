"""Recall by meaning, where fastembed is installed.

A record carries its own embedding, as 384 signed bytes, so that every store can hold it. They are
compared here, in a table that is read once and then follows the journal.
"""

import base64
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_verel.errors import ModelError, SettingsError
from pytest_verel.memory.records import DAY, Record, Status
from pytest_verel.messages.text import clip
from pytest_verel.system.files import cache_home
from pytest_verel.system.paths import typed

if TYPE_CHECKING:
    from fastembed import TextEmbedding

SETTING = "VEREL_MEMORY_EMBEDDINGS"
MODEL, DIMENSIONS = "Xenova/all-MiniLM-L6-v2", 384
#: Our own name for it, since fastembed refuses to register one twice.
_ALIAS = "pytest-verel/minilm"
_WEIGHTS = "onnx/model_quantized.onnx"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
_loading = threading.Lock()


@dataclass(frozen=True)
class Embedder:
    folder: Path

    @classmethod
    def configured_in(cls, environ: Mapping[str, str]) -> "Embedder | None":
        chosen = environ.get(SETTING, "").strip()
        if chosen.lower() == "off" or not (chosen or find_spec("fastembed")):
            return None
        if not chosen:
            return cls(cache_home(environ) / "verel/models" / MODEL)
        if not find_spec("fastembed"):
            raise SettingsError(f"{SETTING} needs an extra: install pytest-verel[embeddings]")
        if not (own := cls(typed(chosen))).is_at_hand:
            raise SettingsError(f"{SETTING} must be `off`, or a folder with a copy of {MODEL}")
        return own

    @property
    def is_at_hand(self) -> bool:
        return all((self.folder / name).is_file() for name in (*_FILES, _WEIGHTS))

    def fetch(self, *, insist: bool = False) -> None:
        """Download the model. After a failure, wait a day, or each recall would wait for it."""
        if self.is_at_hand:
            return
        failed = self.folder / "failed"
        if not insist and failed.exists() and time.time() - failed.stat().st_mtime < DAY:
            raise ModelError(f"{MODEL} could not be downloaded. `verel memory embed` tries again")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            failed.touch()
            from huggingface_hub import hf_hub_download
            from huggingface_hub.utils.tqdm import disable_progress_bars

            disable_progress_bars()
            for name in (*_FILES, _WEIGHTS):
                hf_hub_download(MODEL, name, local_dir=self.folder)  # nosec B615
            failed.unlink(missing_ok=True)
        except Exception as error:  # the hub's errors have no common base
            raise ModelError(clip(f"{MODEL} could not be downloaded: {error}", 200)) from error

    def vectors(self, texts: Sequence[str]) -> list[bytes]:
        with _loading:
            model = _model(self.folder)
        scaled = (127 * vector / abs(vector).max() for vector in model.embed(texts))
        return [vector.round().astype("int8").tobytes() for vector in scaled]

    def embedded(self, records: Sequence[Record]) -> Sequence[Record]:
        """Add embeddings if the model is on disk and works. A write never fails for lack of it."""
        wanted = [record for record in records if record.status is Status.LIVE]
        try:
            vectors = self.vectors([r.gist for r in wanted]) if wanted and self.is_at_hand else []
        except ModelError:
            return records
        spelt = {r.id: base64.b64encode(v).decode() for r, v in zip(wanted, vectors, strict=False)}
        return [record.but(vector=spelt.get(record.id)) for record in records]


@cache
def _model(folder: Path) -> "TextEmbedding":
    try:
        from fastembed import TextEmbedding

        _register(TextEmbedding)
        return TextEmbedding(
            _ALIAS, cache_dir=str(folder), specific_model_path=str(folder), threads=1
        )
    except Exception as error:  # nor have onnxruntime's
        raise ModelError(clip(f"the model in {folder} cannot be loaded: {error}", 300)) from error


@cache
def _register(embedding: Any) -> None:
    from fastembed.common.model_description import ModelSource, PoolingType

    source = ModelSource(hf=MODEL)
    embedding.add_custom_model(_ALIAS, PoolingType.MEAN, True, source, DIMENSIONS, _WEIGHTS)
