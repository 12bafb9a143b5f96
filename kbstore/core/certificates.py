"""Which certificate authorities are trusted."""

import os
import ssl
import sys
from functools import cache

from kbstore.errors import UsageError

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def tls_context(extra_bundle: str | None = None, client_certificate: str | None = None) -> ssl.SSLContext:
    """Trust the system's authorities, and those in the bundles that the environment names. The context is shared."""
    bundles = {name: os.getenv(name) for name in _BUNDLE_VARIABLES} | {"the setting `cert`": extra_bundle}
    return _context(tuple((name, os.path.abspath(path)) for name, path in bundles.items() if path), client_certificate)


@cache
def _context(bundles: tuple[tuple[str, str], ...], client_certificate: str | None) -> ssl.SSLContext:
    # Since Python 3.13, `create_default_context` is so strict that it rejects many companies' own authorities.
    context: ssl.SSLContext
    loaded = set()
    if sys.platform == "linux" and (roots := ssl.get_default_verify_paths().cafile):
        # truststore would take the same file, but parse it again for each connection.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        loaded.add(roots if context.cert_store_stats()["x509"] else "")
    else:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # Some servers refuse a client that names no protocol.
    context.set_alpn_protocols(["http/1.1"])
    for variable, path in bundles:
        if path not in loaded:
            _load(context, variable, path)
            loaded.add(path)
    if client_certificate:
        context.load_cert_chain(client_certificate)
    return context


def _load(context: ssl.SSLContext, variable: str, path: str) -> None:
    try:
        context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path, None)))
    except ssl.SSLError:
        raise UsageError(f"{variable} names {path}, which holds no certificate in PEM form") from None
    except OSError as error:
        raise UsageError(f"{variable} names {path}, which cannot be read: {error.strerror}") from None
