"""Real sites, questions, measures and timing, for all of the benchmarks."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import psutil
from project_sites import PROJECTS, assemble

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("KBSTORE_BENCHMARKS") or HERE.parent.parent / ".benchmarks").resolve()
KBSTORE = [str(Path(sys.executable).parent / "kbstore")]
# Peers are installed with their bytecode, so the checkout may write its own.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Site(NamedTuple):
    """`package` is Debian 12's, or starts with `pypi:`, `sdist:` or `npm:`. A tree of code has no start page.

    The sites of `PROJECTS` are put together from several packages.
    """

    package: str
    folder: str
    start: str | None = "index.html"
    # Its answers lie three or more clicks from the start.
    is_deep: bool = False


LANGUAGES = ("de", "fr", "ru")
# A site's folder is under usr/share, and a tree's is in its package.
SITES = {
    "python": Site("python3.11-doc", "doc/python3.11/html"),
    "postgres": Site("postgresql-doc-15", "doc/postgresql-doc-15/html"),
    "git": Site("git-doc", "doc/git-doc"),
    "scrapy": Site("python-scrapy-doc", "doc/python-scrapy-doc/html"),
    "chinese": Site("debian-reference-zh-cn", "debian-reference", "index.zh-cn.html"),
    "django": Site("python-django-doc", "doc/python-django-doc/html"),
    "sqlite": Site("sqlite3-doc", "doc/sqlite3"),
    "celery": Site("python-celery-doc", "doc/python-celery-doc/html"),
    "apache": Site("apache2-doc", "doc/apache2-doc/manual/en"),
    "sqlalchemy": Site("python-sqlalchemy-doc", "doc/python-sqlalchemy-doc/html"),
    "cmake": Site("cmake-doc", "doc/cmake-data/html"),
    "gnuplot": Site("gnuplot-doc", "doc/gnuplot/htmldocs"),
    "postfix": Site("postfix-doc", "doc/postfix/html"),
    "exim": Site("exim4-doc-html", "doc/exim4-doc-html/spec_html"),
    "flask": Site("python-flask-doc", "doc/python-flask-doc/html"),
    "maxima": Site("maxima-doc", "doc/maxima-doc/html", "maxima_toc.html"),
    "racket": Site("racket-doc", "doc/racket", is_deep=True),
    "rust": Site("rust-doc", "doc/rust-doc/html", is_deep=True),
    "wx": Site("wx3.2-doc", "doc/wx3.2-doc/html"),
    "ogre": Site("ogre-1.12-doc", "doc/ogre-1.12-doc/api/html", is_deep=True),
    "visp": Site("libvisp-doc", "doc/libvisp-dev/html", is_deep=True),
    "javafx": Site("libopenjfx-java-doc", "doc/libopenjfx-java/api", is_deep=True),
    "xerces": Site("libxerces-c-doc", "doc/libxerces-c-doc/html", is_deep=True),
    **{name: Site("", name, is_deep=True) for name in PROJECTS},
    "libvirt": Site("libvirt-doc", "doc/libvirt-doc/html"),
    "ghc": Site("ghc-doc", "doc/ghc-doc/html/users_guide"),
    "gtk": Site("libgtk-4-doc", "doc/libgtk-4-doc/gtk4"),
    "jdk": Site("openjdk-17-doc", "doc/openjdk-17-jre-headless/api", is_deep=True),
    "opencv": Site("opencv-doc", "doc/opencv-doc/opencv4/html", is_deep=True),
    "pytest": Site("python-pytest-doc", "doc/python-pytest-doc/html"),
    "qt": Site("qtbase5-doc-html", "qt5/doc/qtcore", "qtcore-index.html"),
    "boost": Site("libboost1.81-doc", "doc/libboost1.81-doc/doc/html", is_deep=True),
    "libstdcxx": Site("libstdc++-12-doc", "doc/gcc-12-base/libstdc++", is_deep=True),
    **{f"faq-{to}": Site(f"debian-faq-{to}", f"doc/debian/FAQ/{to}", f"index.{to}.html") for to in LANGUAGES},
    **{f"maint-{to}": Site(f"maint-guide-{to}", f"doc/maint-guide-{to}/html", f"index.{to}.html") for to in LANGUAGES},
    **{f"install-{to}": Site("installation-guide-amd64", f"doc/installation-guide-amd64/{to}") for to in LANGUAGES},
    "scrapy-src": Site("pypi:scrapy==2.11.2", "scrapy", None),
    "werkzeug-src": Site("pypi:werkzeug==3.0.3", "werkzeug", None),
    "celery-src": Site("pypi:celery==5.3.6", "celery", None),
    "tornado-src": Site("pypi:tornado==6.4.1", "tornado", None),
    "cobra-src": Site("golang-github-spf13-cobra-dev", "usr/share/gocode/src/github.com/spf13/cobra", None),
    "express-src": Site("npm:express@4.21.2", "package", None),
    "regex-src": Site("librust-regex-dev", "usr/share/cargo/registry/regex-1.7.1", None),
    "tokio-src": Site("librust-tokio-dev", "usr/share/cargo/registry/tokio-1.24.2", None),
    "websocket-src": Site(
        "golang-github-gorilla-websocket-dev", "usr/share/gocode/src/github.com/gorilla/websocket", None
    ),
    "flue": Site("npm:@flue/runtime@2.3.0", "package", None),
    "aiharness": Site("npm:@ai-sdk/harness@1.0.122", "package", None),
    "deepagents": Site("pypi:deepagents==0.7.32", "", None),
    "viteplus": Site("npm:vite-plus@1.11.1", "package", None),
    "tscharts": Site("npm:@tanstack/charts@0.16.0", "package", None),
    "plainpg": Site("pypi:plain-postgres==0.123.0", "", None),
    "workflow": Site("npm:workflow@5.1.0", "package", None),
    "pisubagents": Site("npm:pi-subagents@0.88.1", "package", None),
    "mafsandbox": Site("pypi:maf-sandbox==0.51.1", "", None),
    "zod-src": Site("npm:zod@3.25.76", "package/src/v4", None),
}
LAST_RELEASE = "c641337"
# The sets of questions that weights are fitted to. `report` is never one of them.
TUNING = ("dev", "wider", "fresh", "tune")


def folder_of(site):
    """Downloads the site or package on first use."""
    package, inside, start, _ = SITES[site]
    folder = WORK / "sites" / site
    if not start:
        return _unpacked(package, inside, folder)
    if site not in PROJECTS:
        return _unpacked(package, f"usr/share/{inside}", WORK / "sites/root")
    if not folder.exists():
        unfinished = folder.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        assemble(PROJECTS[site], unfinished, file_in_package)
        unfinished.rename(folder)
    return folder


def file_in_package(package, inside):
    return _unpacked(package, f"usr/share/{inside}", WORK / "sites/packages" / package)


def _unpacked(package, inside, root):
    if not (root / inside).exists():
        root.mkdir(parents=True, exist_ok=True)
        _unpack(package, root)
    return root / inside


def _unpack(package, root):
    registry, _, name = package.rpartition(":")
    fetch = {
        "": ["apt-get", "download", "-qq"],
        "pypi": [sys.executable, "-m", "pip", "download", "-q", "--no-deps"],
        "sdist": [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", name.partition("=")[0]],
        "npm": ["npm", "pack", "--silent"],
    }
    with TemporaryDirectory() as download:
        subprocess.run([*fetch[registry], name], cwd=download, check=True, stdout=subprocess.DEVNULL)
        [archive] = Path(download).iterdir()
        if registry:
            shutil.unpack_archive(archive, root, "zip" if registry == "pypi" else "gztar")
        else:
            subprocess.run(["dpkg", "-x", archive, root], check=True)


def start_page(site):
    return SITES[site].start


def last_release():
    """A command that runs Python with release 0.2.0, which it takes from git's history, in place of this checkout."""
    folder = WORK / LAST_RELEASE
    if not folder.exists():
        archive = subprocess.run(
            ["git", "archive", LAST_RELEASE], cwd=HERE.parent.parent, check=True, stdout=subprocess.PIPE
        )
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P"]


def peer(program):
    """A program in the peers' own environment: `scrapy`, or `python` with Crawl4AI. Each is installed on first use."""
    package, script = ("scrapy==2.19.*", "scrapy") if program == "scrapy" else ("crawl4ai==0.9.5", "crwl")
    if not (WORK / "peers/bin" / script).exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / "peers"], check=True)
        subprocess.run([WORK / "peers/bin/pip", "install", "-q", package], check=True)
    return str(WORK / "peers/bin" / program)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, port=None):
    """A background process, once its port answers."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600 if port else 0):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


@contextmanager
def nginx(site):
    """Yield the site's start URL."""
    with serving_folder(folder_of(site), free_port()) as origin:
        yield f"{origin}/{start_page(site)}"


@contextmanager
def serving_folder(root, port):
    with TemporaryDirectory() as folder:
        paths = " ".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        Path(folder, "conf").write_text(
            f"daemon off; master_process off; pid {folder}/pid; error_log /dev/null; events {{}} http {{ {paths}"
            "include /etc/nginx/mime.types; access_log off; sendfile on;"
            f"server {{ listen 127.0.0.1:{port}; root {root}; }} }}"
        )
        with running(["nginx", "-c", f"{folder}/conf"], port):
            yield f"http://127.0.0.1:{port}"


@dataclass
class Run:
    seconds: float
    output: str
    # The peak of the largest process, and the CPU time of the first one alone.
    megabytes: float
    own_cpu: float


def timed(*command, watch=False):
    """A whole process. Watching its memory takes a little of the machine."""
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        peak = cpu = 0
        while watch and process.poll() is None:
            with suppress(psutil.Error):
                first = psutil.Process(process.pid)
                peak = max(peak, *(each.memory_info().rss for each in (first, *first.children(recursive=True))))
                cpu = sum(first.cpu_times()[:2])
            time.sleep(0.1)
        status = process.wait()
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        assert status == 0, errors.read()
        return Run(seconds, output.read(), peak / 1e6, cpu)


def new_database(name):
    (WORK / "db").mkdir(parents=True, exist_ok=True)
    for file in (WORK / "db").glob(f"{name}.db*"):
        file.unlink()
    return WORK / "db" / f"{name}.db"


def store_whole(site, name=None, *options, program=KBSTORE):
    """Crawl or snapshot a site into a new file."""
    path = new_database(name or site)
    if not start_page(site):
        package, inside, *_ = SITES[site]
        # A whole package is stored as a user would, under its real name and version. The first release cannot do so.
        is_named = package.startswith(("pypi:", "npm:")) and inside in ("", "package") and program == KBSTORE
        return timed(*program, "snapshot", package if is_named else folder_of(site), "--db", path, watch=True)
    with nginx(site) as url:
        return timed(*program, "crawl", url, "--concurrency", 16, "--json", "--db", path, *options, watch=True)


def database_of(site, *, is_old=False):
    """Kept between runs. Delete the folder after a change to how text is stored. An old one is release 0.2.0's."""
    name = f"{site}-{LAST_RELEASE}" if is_old else site
    path = WORK / "db" / f"{name}.db"
    if not path.exists():
        program = [*last_release(), "-m", "kbstore"] if is_old else KBSTORE
        store_whole(site, f"{name}-unfinished", "--render", "never", program=program)
        path.with_stem(f"{name}-unfinished").rename(path)
    return path


def questions(name):
    return [json.loads(line) for line in (HERE / "questions" / f"{name}.jsonl").read_text().splitlines()]


def answerable(name):
    return [question for question in questions(name) if question.get("evidence")]


def wordings_of(group):
    """By a question's id: `keywords` and `expected` as a caller who knows the product gives them, and `plain`."""
    return {row["id"]: row for row in questions(f"{group}-wordings")}


def first_calls(group):
    """Questions, each with the arguments of a model's first `ask` about it under `call`."""
    calls = questions(f"{group}-agent")
    if group == "tune":
        given = wordings_of(group)
        asked = (each for kind in ("docs", "code") for each in questions(f"tune-{kind}") if each["id"] in given)
        keys = ("query", "keywords", "expected")
        calls += [{"evidence": [], **each, "call": {key: given[each["id"]][key] for key in keys}} for each in asked]
    return calls


def wordings_in(question):
    return [question["call"][key] for key in ("keywords", "expected") if question["call"].get(key)]


def letters_of(text):
    return re.sub(r"[\W_]+", "", text.lower())


def holds_evidence(question, texts):
    return any(letters_of(phrase) in text for text in map(letters_of, texts) for phrase in question["evidence"])


def report_hits(label, asked, replies):
    texts = ([passage["text"] for passage in reply["passages"]] for reply in replies)
    hits = [(question["kind"], holds_evidence(question, shown)) for question, shown in zip(asked, texts, strict=True)]
    kinds = ", ".join(f"{kind} {mean(hit for each, hit in hits if each == kind):.2f}" for kind in sorted(dict(hits)))
    say(label, f"hit {mean(hit for _, hit in hits):.2f} of {len(hits)} ({kinds})")


def times_of(function, inputs):
    """In milliseconds."""
    times = []
    for each in inputs:
        started = time.perf_counter()
        function(each)
        times.append(1000 * (time.perf_counter() - started))
    return times


def say(label, result):
    print(f"{label:<44} {result}", flush=True)
