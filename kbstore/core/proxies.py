"""Which proxy a request goes through. The variables are read as curl reads them."""

from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from kbstore.errors import UsageError

_THIS_MACHINE = "localhost,127.0.0.0/8,::1"


def proxy_url(text: str, setting: str) -> str:
    """Check a proxy setting and return its URL. Errors do not quote the text, since it may hold a password."""
    url = text.strip() if "://" in text else f"http://{text.strip()}"
    if url.lower().startswith("socks"):
        raise UsageError(f"{setting} names a SOCKS proxy, and kbstore can use only http:// and https:// ones")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise UsageError(f"{setting} must be HOST:PORT, or an http:// or https:// URL")


def machine_proxy(url: str) -> str | None:
    """The proxy that the environment names for a URL, or else the one in the settings of macOS or Windows."""
    from urllib.request import getproxies, getproxies_environment, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    kind = parts.scheme if parts.scheme in proxies else "all"
    if kind not in proxies:
        return None
    host, port = (parts.hostname or "").rstrip("."), parts.port or (443 if parts.scheme == "https" else 80)
    exceptions = f"{_THIS_MACHINE},{proxies.get('no', '')}".lower().replace(",", " ").split()
    if any(_covers(exception, host, port) for exception in exceptions):
        return None
    if not getproxies_environment() and proxy_bypass(parts.netloc):
        return None
    return proxy_url(proxies[kind], f"{kind}_proxy")


def _covers(exception: str, host: str, port: int) -> bool:
    """An exception is `*`, a domain with all beneath it, an address or a network, and may name a port."""
    if "]:" in exception or exception.count(":") == 1:
        exception = exception.removesuffix(f":{port}")
    name = exception.lstrip("*").strip(".[]")
    try:
        return exception == "*" or ip_address(host) in ip_network(name, strict=False)
    except ValueError:
        # A name is never resolved, and `1` is no suffix of `10.0.0.1`.
        return f".{host}".endswith(f".{name}") and not host.replace(".", "").isdecimal()
