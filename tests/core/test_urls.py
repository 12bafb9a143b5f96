import pytest

from kbstore.core import urls
from kbstore.core.urls import split_location, with_route


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("c?utm_source=x&id=%7e#top", "http://site.test/a/c?id=~"),
        ("HTTP://user:pw@Site.Test:80/x;jsessionid=1/../y z", "http://site.test/y%20z"),
        ("?PHPSESSID=1", "http://site.test/a/b"),
        ("mailto:a@b", None),
        ("http://[", None),
    ],
)
def test_url_spelling(reference, expected):
    assert urls.resolve("http://site.test/a/b", reference) == expected


@pytest.mark.parametrize(
    ("fragment", "route"),
    [
        ("#/a b", "#/a%20b"),
        ("#!/a?id=top", "#!/a"),
        ("#/a?id=7#top", "#/a?id=7"),
        ("#/", ""),
        ("#/?id=top", ""),
        ("#a", ""),
    ],
)
def test_only_a_hash_route_stays_in_an_address(fragment, route):
    assert with_route("http://a.test/", fragment) == f"http://a.test/{route}"
    assert split_location(f"http://a.test/{route}#top") == (f"http://a.test/{route}", "top")
