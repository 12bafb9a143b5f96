"""Screening for secrets: alarms and speed on real trees, and time on hostile text.

The trees hold no live secret, so each alarm is a test key, an example or a mistake. `--show` lists them.
"""

import argparse
import subprocess
import sysconfig
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from common import WORK, folder_of, say
from kbstore.text.files import read_file

from kbstore.errors import ContentError
from kbstore.screening.credential_files import has_credentials_name, is_credentials_file
from kbstore.screening.secrets import find_secrets

TEST_FOLDERS = {"test", "tests", "testdata", "idle_test"}


def go_source():
    folder = WORK / "sites/root/usr/share/go-1.19/src"
    if not folder.exists():
        (WORK / "sites").mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as download:
            subprocess.run(["apt-get", "download", "-qq", "golang-1.19-src"], cwd=download, check=True)
            subprocess.run(["dpkg", "-x", next(Path(download).iterdir()), WORK / "sites/root"], check=True)
    return folder


def files_of(root):
    for file in sorted(root.rglob("*")):
        path = file.relative_to(root)
        if file.is_file() and not {"site-packages", "__pycache__"} & set(path.parts) and file.stat().st_size < 2**21:
            with suppress(UnicodeDecodeError):
                if "\0" not in (text := file.read_text("utf-8")):
                    yield path.as_posix(), text


def pages_of(site):
    """As Markdown, which is what a crawl screens."""
    root = folder_of(site)
    for file in sorted(root.rglob("*.html")):
        with suppress(ContentError):
            yield file.relative_to(root).as_posix(), read_file(file.read_bytes(), "html").text


TREES = {
    "stdlib": lambda: files_of(Path(sysconfig.get_path("stdlib"))),
    "go": lambda: files_of(go_source()),
    **{name: lambda name=name: files_of(folder_of(name)) for name in ("celery-src", "scrapy-src", "tornado-src")},
    **{name: lambda name=name: pages_of(name) for name in ("django", "postgres")},
}


def cpu_seconds(texts):
    started = time.process_time()
    for text in texts:
        find_secrets(text)
    return time.process_time() - started


def is_test(path):
    return bool(TEST_FOLDERS & set(path.split("/"))) or path.endswith("_test.go")


def measure(name, show):
    files = dict(TREES[name]())
    left_out = {path for path, text in files.items() if has_credentials_name(path) or is_credentials_file(path, text)}
    alarms = [(path, each) for path, text in files.items() if path not in left_out for each in find_secrets(text)]
    megabytes = sum(len(text.encode()) for text in files.values()) / 1e6
    speed = megabytes / min(cpu_seconds(files.values()) for _ in range(3))
    say(name, f"{len(files)} files, {megabytes:.1f} MB, {speed:.0f} MB/s of CPU")
    say("  files left out", f"{len(left_out)}, {sum(not is_test(path) for path in left_out)} outside tests")
    say("  values masked", f"{len(alarms)}, {sum(not is_test(path) for path, _ in alarms)} outside tests")
    say("  by kind", dict(Counter(each.kind for _, each in alarms).most_common()))
    if show:
        print(*(f"    {path}" for path in sorted(left_out)), sep="\n")
        for path, (start, end, _) in alarms:
            text = files[path]
            print(f"    {path}: {text[max(0, start - 36) : start]!r} {text[start:end][:50]!r}")


def measure_hostile():
    units = ("password=", 'token="', "pwd=a1 ", "://a:", "eyJ", "sk-", "curl ", "bearer ", "PRIVATE KEY-----", "a")
    seconds, unit = max((cpu_seconds([unit * (10**6 // len(unit))]), unit) for unit in units)
    say("slowest hostile megabyte", f"{seconds:.2f} s of CPU, for {unit!r} repeated")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", nargs="*", help=f"of {', '.join(TREES)}; all by default")
    parser.add_argument("--show", action="store_true", help="list each alarm")
    options = parser.parse_args()
    for tree in options.trees or TREES:
        measure(tree, options.show)
    measure_hostile()
