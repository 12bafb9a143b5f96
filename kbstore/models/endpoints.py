"""Embeddings and query variations from an OpenAI-compatible endpoint."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import openai
from openai.types.chat.chat_completion import ChatCompletion, Choice

from kbstore.core.certificates import tls_context
from kbstore.core.config import LLMConfig
from kbstore.core.proxies import machine_proxy
from kbstore.core.text import one_line, storable
from kbstore.core.urls import without_user_info
from kbstore.errors import ModelError
from kbstore.models.matrices import Matrix, unit_rows

_TEXTS_PER_REQUEST = 64
_RETRIES = 3
# The statuses with which endpoints turn down what a request holds.
_REJECTED = (400, 413, 422)
# A reasoning model's thoughts. A limit on tokens may cut off their end, and a chat template may have sent their start.
_THOUGHTS = re.compile(
    r"\A\s*[<[](think|thinking|thought|reasoning)[]>].*?(?:[<[]/\1[]>]|\Z)|\A.*?^</think>$", re.I | re.S | re.M
)
_LIST_MARKER = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
# A line of a JSON list, or its bracket.
_QUOTED = re.compile(r'\[?\s*"(.*)",?\s*\]?|[][]')


@contextmanager
def _client(config: LLMConfig, *, retries: bool = True) -> Iterator[openai.OpenAI]:
    """Open a client, and turn its errors into ours. They never quote the endpoint's reply, which may echo the key."""
    where = f"{config.model} at {without_user_info(config.url)}"
    try:
        # A key is always given, or the SDK would send OPENAI_API_KEY to whichever endpoint this is.
        key = config.token() or "none"
        verify = tls_context() if config.url.lower().startswith("https:") else True
        http = openai.DefaultHttpxClient(verify=verify, proxy=machine_proxy(config.url), trust_env=False)
        with openai.OpenAI(
            api_key=key, base_url=config.url, timeout=config.timeout, max_retries=_RETRIES * retries, http_client=http
        ) as client:
            yield client
    except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
        raise ModelError(f"{where} refused the API key (HTTP {error.status_code})") from None
    except openai.RateLimitError:
        raise ModelError(f"{where} is rate limiting (HTTP 429); try again later") from None
    except openai.APIStatusError as error:
        raise ModelError(f"{where} answered HTTP {error.status_code}; check the model's name and the URL") from None
    except openai.APITimeoutError:
        raise ModelError(f"{where} did not answer within {config.timeout:g} s") from None
    except openai.APIConnectionError as error:
        is_untrusted = "certificate" in str(error.__cause__).lower()
        cause = ": its TLS certificate is not valid; name a private authority in SSL_CERT_FILE" if is_untrusted else ""
        raise ModelError(f"{where} cannot be reached{cause}") from None
    except (openai.OpenAIError, ValueError, TypeError, AttributeError, LookupError) as error:
        if type(error).__module__.startswith("kbstore"):
            raise
        raise ModelError(f"{where} sent a malformed reply") from None


class EndpointEmbedder:
    def __init__(self, config: LLMConfig) -> None:
        self._config = config
        self.name = f"endpoint:{config.provider}"
        self._batch_size = _TEXTS_PER_REQUEST

    def embed(self, texts: Sequence[str]) -> Matrix:
        if not texts:
            return np.zeros((0, 0), np.float32)
        with _client(self._config) as client:
            rows: list[list[float]] = []
            while batch := [storable(text) for text in texts[len(rows) : len(rows) + self._batch_size]]:
                try:
                    reply = client.embeddings.create(model=self._config.model, input=batch, encoding_format="float")
                except openai.APIStatusError as error:
                    if error.status_code not in _REJECTED or len(batch) == 1:
                        raise
                    # Each endpoint has its own limit on a request's texts, and its own words for it.
                    self._batch_size = len(batch) // 2
                    continue
                # Gemini leaves out an index of 0, and some servers leave out all.
                is_numbered = any(item.index for item in reply.data)
                positions = [item.index or 0 for item in reply.data] if is_numbered else range(len(reply.data))
                by_position = {at: item.embedding for at, item in zip(positions, reply.data, strict=True)}
                rows += [by_position[position] for position in range(len(batch))]
            matrix = np.array(rows, dtype=np.float32)
            if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
                raise ValueError("not vectors")
            return unit_rows(matrix)


def ask_for_variations(config: LLMConfig, query: str, count: int) -> list[str]:
    prompt = (
        f"Write {count} different ways to ask the question below, some in the words that a manual would use. "
        f"Give one on each line, and nothing else.\n\n{query}"
    )
    return ask_for_lines(config, prompt)[:count]


def ask_for_lines(config: LLMConfig, prompt: str, *, retries: bool = True) -> list[str]:
    settings = {"temperature": config.temperature, "max_tokens": config.max_tokens, "top_p": config.top_p}
    with _client(config, retries=retries) as client:
        reply = _complete(client, config, prompt, {name: each for name, each in settings.items() if each is not None})
        lines = map(_bare_line, _THOUGHTS.sub("", reply.message.content or "").split("\n"))
        variations = [one_line(storable(line), 500) for line in lines if line and not line.startswith("```")]
        if not variations and reply.finish_reason == "length":
            raise ModelError(f"{config.model} ran out of tokens before it answered; raise max_tokens")
        if not variations:
            raise ValueError("no variations")
        return variations


def _complete(client: openai.OpenAI, config: LLMConfig, prompt: str, settings: dict[str, Any]) -> Choice:
    try:
        reply: ChatCompletion = client.chat.completions.create(
            model=config.model, messages=[{"role": "user", "content": prompt}], **settings
        )
    except openai.APIStatusError as error:
        rejected = [name for name in settings if error.status_code in _REJECTED and name in error.message]
        if "max_tokens" in rejected:
            # Newer models know this limit only by another name.
            settings["max_completion_tokens"] = settings.pop("max_tokens")
            return _complete(client, config, prompt, settings)
        if rejected:
            name = rejected[0].replace("_completion", "")
            raise ModelError(f"{config.model} rejects this {name}; change it, or leave it unset") from None
        raise
    return reply.choices[0]


def _bare_line(line: str) -> str:
    line = _LIST_MARKER.sub("", line).strip()
    return (quoted[1] or "") if (quoted := _QUOTED.fullmatch(line)) else line
