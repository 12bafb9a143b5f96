"""Embeddings and query variations from an OpenAI-compatible endpoint."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import openai

from kbstore.core.certificates import tls_context
from kbstore.core.config import LLMConfig
from kbstore.core.proxies import machine_proxy
from kbstore.core.text import one_line, storable
from kbstore.core.urls import without_user_info
from kbstore.errors import ModelError
from kbstore.models.matrices import Matrix, unit_rows

_TEXTS_PER_REQUEST = 64
_RETRIES = 3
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

    def embed(self, texts: Sequence[str]) -> Matrix:
        if not texts:
            return np.zeros((0, 0), np.float32)
        with _client(self._config) as client:
            rows = []
            for start in range(0, len(texts), _TEXTS_PER_REQUEST):
                batch = [storable(text) for text in texts[start : start + _TEXTS_PER_REQUEST]]
                reply = client.embeddings.create(model=self._config.model, input=batch, encoding_format="float")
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
    with _client(config, retries=retries) as client:
        reply = client.chat.completions.create(
            model=config.model,
            messages=[{"role": "user", "content": prompt}],
            temperature=openai.omit if config.temperature is None else config.temperature,
            max_tokens=openai.omit if config.max_tokens is None else config.max_tokens,
            top_p=openai.omit if config.top_p is None else config.top_p,
        )
        lines = map(_bare_line, (reply.choices[0].message.content or "").split("\n"))
        variations = [one_line(storable(line), 500) for line in lines if line and not line.startswith("```")]
        if not variations:
            raise ValueError("no variations")
        return variations


def _bare_line(line: str) -> str:
    line = _LIST_MARKER.sub("", line).strip()
    return (quoted[1] or "") if (quoted := _QUOTED.fullmatch(line)) else line
