"""Which certificate authorities are believed."""

import os
import ssl
import sys
from functools import cache

import truststore

from kbstore.errors import UsageError

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def tls_context() -> ssl.SSLContext:
    """For any HTTPS client: the system's authorities, and those in the bundles that the environment names."""
    return _context(tuple((name, os.path.abspath(path)) for name in _BUNDLE_VARIABLES if (path := os.getenv(name))))


@cache
def _context(bundles: tuple[tuple[str, str], ...]) -> ssl.SSLContext:
    # Not `create_default_context`: since Python 3.13 it rejects many a company's authority on points of form.
    context: ssl.SSLContext
    loaded = set()
    if sys.platform == "linux" and (roots := ssl.get_default_verify_paths().cafile):
        # truststore would take the same file, but parse it again for each connection.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        loaded.add(roots if context.cert_store_stats()["x509"] else "")
    else:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    for variable, path in bundles:
        if path not in loaded:
            _load(context, variable, path)
            loaded.add(path)
    return context


def _load(context: ssl.SSLContext, variable: str, path: str) -> None:
    try:
        context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path, None)))
    except ssl.SSLError:
        raise UsageError(f"{variable} names {path}, which holds no certificate in PEM form") from None
    except OSError as error:
        raise UsageError(f"{variable} names {path}, which cannot be read: {error.strerror}") from None
