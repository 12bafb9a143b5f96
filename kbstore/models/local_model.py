"""A sentence model on onnxruntime."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from kbstore.core.config import DEFAULT_MODEL
from kbstore.core.text import storable
from kbstore.core.workers import core_count
from kbstore.errors import ModelError
from kbstore.models.matrices import Matrix, unit_rows

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MOST_TOKENS = 256


def _hub_name(model: str) -> str:
    # The Xenova organisation publishes the sentence-transformers models as ONNX.
    model = model.removeprefix("sentence-transformers/") if model.endswith(DEFAULT_MODEL) else model
    return model if "/" in model else f"Xenova/{model}"


def _files_in_folder(folder: Path) -> tuple[str, str]:
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not (folder / "tokenizer.json").is_file():
        raise ModelError(f"the model folder {folder} needs tokenizer.json and model.onnx")
    return str(weights), str(folder / "tokenizer.json")


def _files_from_hub(repository: str, download: bool) -> tuple[str, str]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    cause = "it has no ONNX weights" if download else "it is not on this machine"
    try:
        # `local_files_only` would not do for the first look: the hub's client makes a request even then.
        for name in _WEIGHTS:
            weights, tokenizer = (try_to_load_from_cache(repository, each) for each in (name, "tokenizer.json"))
            if isinstance(weights, str) and isinstance(tokenizer, str):
                return weights, tokenizer
        for name in _WEIGHTS if download else ():
            with suppress(RemoteEntryNotFoundError):
                return hf_hub_download(repository, name), hf_hub_download(repository, "tokenizer.json")
    except Exception as error:
        cause = f"it could not be downloaded ({type(error).__name__})"
    raise ModelError(
        f"the model {repository} is not available: {cause}. Give a hub name with ONNX weights, or a folder"
    )


class LocalEmbedder:
    def __init__(self, model: str, *, download: bool) -> None:
        folder = Path(os.path.expanduser(model))
        if folder.is_dir():
            weights, tokenizer = _files_in_folder(folder)
            with open(weights, "rb") as file:
                # The weights' hash names the model, since a folder's name says nothing about what is in it.
                self.name = f"folder:{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
        elif model.startswith(("/", ".", "~")):
            raise ModelError(f"the model folder {model} does not exist")
        else:
            self.name = _hub_name(model)
            weights, tokenizer = _files_from_hub(self.name, download)
        options = onnxruntime.SessionOptions()
        # Texts run side by side, which scales better than threads within one.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(tokenizer).compile()
        except Exception as error:
            raise ModelError(f"the model {model} cannot be loaded: {error}") from None
        self._inputs = [each.name for each in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> Matrix:
        if not texts:
            return np.zeros((0, 0), np.float32)
        # A quantised model scales by the whole batch, so texts are embedded singly to keep their vectors stable.
        with ThreadPoolExecutor(core_count()) as threads:
            return unit_rows(np.stack(list(threads.map(self._embed_one, texts))))

    def _embed_one(self, text: str) -> Matrix:
        ids = self._tokenizer.encode(storable(text), padding=None, truncation=None).ids
        tokens = np.array([ids if len(ids) <= _MOST_TOKENS else [*ids[: _MOST_TOKENS - 1], ids[-1]]], dtype=np.int64)
        feed = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector: Matrix = output.mean(axis=0) if output.ndim == 2 else output
        return vector
