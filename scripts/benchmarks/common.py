"""Real sites, questions, measures and timing, for all of the benchmarks."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("KBSTORE_BENCHMARKS") or HERE.parent.parent / ".benchmarks").resolve()
KBSTORE = [str(Path(sys.executable).parent / "kbstore")]
# Peers are installed with their bytecode, so the checkout may write its own.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Debian 12 packages, and the site's folder under usr/share.
SITES = {
    "python": ("python3.11-doc", "doc/python3.11/html"),
    "postgres": ("postgresql-doc-15", "doc/postgresql-doc-15/html"),
    "git": ("git-doc", "doc/git-doc"),
    "scrapy": ("python-scrapy-doc", "doc/python-scrapy-doc/html"),
    "large": ("rust-doc", "doc/rust-doc/html"),
    "chinese": ("debian-reference-zh-cn", "debian-reference"),
    "django": ("python-django-doc", "doc/python-django-doc/html"),
    "sqlite": ("sqlite3-doc", "doc/sqlite3"),
    "celery": ("python-celery-doc", "doc/python-celery-doc/html"),
    "apache": ("apache2-doc", "doc/apache2-doc/manual/en"),
    "sqlalchemy": ("python-sqlalchemy-doc", "doc/python-sqlalchemy-doc/html"),
    "cmake": ("cmake-doc", "doc/cmake-data/html"),
    "gnuplot": ("gnuplot-doc", "doc/gnuplot/htmldocs"),
    "postfix": ("postfix-doc", "doc/postfix/html"),
}
PACKAGES = {"scrapy-src": "2.11.2", "werkzeug-src": "3.0.3", "celery-src": "5.3.6", "tornado-src": "6.4.1"}


def folder_of(site):
    """Downloads the site or package on first use."""
    name = site.removesuffix("-src")
    sites = WORK / "sites"
    folder = sites / site / name if site in PACKAGES else sites / "root/usr/share" / SITES[site][1]
    if not folder.exists():
        sites.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as download:
            if site in PACKAGES:
                pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", f"{name}=={PACKAGES[site]}"]
                subprocess.run(pip, cwd=download, check=True)
                zipfile.ZipFile(next(Path(download).iterdir())).extractall(sites / site)
            else:
                subprocess.run(["apt-get", "download", "-qq", SITES[site][0]], cwd=download, check=True)
                subprocess.run(["dpkg", "-x", next(Path(download).iterdir()), sites / "root"], check=True)
    return folder


def start_page(site):
    return "index.zh-cn.html" if site == "chinese" else "index.html"


def peer(program):
    """A program in the peers' own environment."""
    if not (WORK / "peers/bin/scrapy").exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / "peers"], check=True)
        subprocess.run([WORK / "peers/bin/pip", "install", "-q", "scrapy==2.19.*", "crawl4ai==0.9.5"], check=True)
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
    port = free_port()
    with TemporaryDirectory() as folder:
        paths = " ".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        Path(folder, "conf").write_text(
            f"daemon off; master_process off; pid {folder}/pid; error_log /dev/null; events {{}} http {{ {paths}"
            "include /etc/nginx/mime.types; access_log off; sendfile on;"
            f"server {{ listen 127.0.0.1:{port}; root {folder_of(site)}; }} }}"
        )
        with running(["nginx", "-c", f"{folder}/conf"], port):
            yield f"http://127.0.0.1:{port}/{start_page(site)}"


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


def store_whole(site, name=None, *options):
    """Crawl or snapshot a site into a new file."""
    path = new_database(name or site)
    if site in PACKAGES:
        return timed(*KBSTORE, "snapshot", folder_of(site), "--db", path, watch=True)
    with nginx(site) as url:
        return timed(*KBSTORE, "crawl", url, "--concurrency", 16, "--json", "--db", path, *options, watch=True)


def database_of(site):
    """Kept between runs. Delete the folder after a change to how text is stored."""
    if not (WORK / "db" / f"{site}.db").exists():
        store_whole(site)
    return WORK / "db" / f"{site}.db"


def questions(name):
    return [json.loads(line) for line in (HERE / "questions" / f"{name}.jsonl").read_text().splitlines()]


def answerable(name):
    return [question for question in questions(name) if question.get("evidence")]


def holds_evidence(question, texts):
    def squeezed(text):
        return re.sub(r"[\W_]+", "", text.lower())

    return any(squeezed(phrase) in text for text in map(squeezed, texts) for phrase in question["evidence"])


def passage_texts(found):
    return [passage["text"] for passages in found.values() for passage in passages]


def report_hits(label, asked, answer):
    """`answer` gives the texts for a question."""
    hits = [(question["kind"], holds_evidence(question, answer(question))) for question in asked]
    kinds = ", ".join(f"{kind} {mean(hit for each, hit in hits if each == kind):.2f}" for kind in sorted(dict(hits)))
    say(label, f"hit {mean(hit for _, hit in hits):.2f} ({kinds})")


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
