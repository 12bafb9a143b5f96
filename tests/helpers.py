"""A programmable site on loopback, and ways to run kbstore against it."""

import json
import os
import random
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import psutil

ROOT = Path(__file__).parent.parent
KBSTORE = [sys.executable, "-m", "kbstore"]


@dataclass
class Answer:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    type: str = "text/html; charset=utf-8"


@dataclass
class Seen:
    path: str
    headers: object
    time: float
    status: int = 0


def page(title, text="", links=(), head=""):
    """`links` are addresses, or pairs of an address and its text."""
    pairs = [(link, "more") if isinstance(link, str) else link for link in links]
    items = "".join(f'<li><a href="{href}">{label}</a></li>' for href, label in pairs)
    return f"<head><title>{title}</title>{head}</head><body><h1>{title}</h1><p>{text}</p><ul>{items}</ul></body>"


def redirect(target, status=302):
    return Answer(status=status, headers={"Location": target})


def filler(seed, count=60):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("bcdfgklmnprstvz", k=3)) + chance.choice("aou") for _ in range(count))


class Site:
    """`routes` maps a path to text, an `Answer`, or a function from the request to either. `*` takes the rest."""

    def __init__(self, routes=None, port=0, tls=None):
        self.routes = dict(routes or {})
        self.seen = []
        self.port = port
        self._tls = tls
        self._connections = set()
        self.start()

    def start(self):
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self):
                site._connections.add(self.connection)
                with suppress(OSError):
                    super().handle()
                site._connections.discard(self.connection)

            def do_GET(self):
                site._answer(self)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", self.port), Handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _answer(self, request):
        request.body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        self.seen.append(seen := Seen(request.path, request.headers, time.monotonic()))
        candidates = (request.path, request.path.partition("?")[0], "*")
        answer = next((self.routes[key] for key in candidates if key in self.routes), None)
        answer = answer(request) if callable(answer) else answer
        answer = (
            Answer("Not found", 404) if answer is None else answer if isinstance(answer, Answer) else Answer(answer)
        )
        if "ETag" in answer.headers and request.headers.get("If-None-Match") == answer.headers["ETag"]:
            answer = Answer(status=304)
        seen.status = answer.status
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        is_stream = not isinstance(body, bytes)
        request.send_response(answer.status)
        framing = {"Connection": "close"} if is_stream else {"Content-Length": len(body)}
        for name, value in ({"Content-Type": answer.type} | framing | answer.headers).items():
            request.send_header(name, value)
        request.end_headers()
        for piece in body if is_stream else [body]:
            request.wfile.write(piece)

    def url(self, path="/"):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}{path}"

    @property
    def name(self):
        return f"127.0.0.1:{self.port}"

    def requested(self):
        """The paths asked for, without robots.txt and maps."""
        maps = ("robots.txt", "sitemap.xml", "llms.txt", "searchindex.js", "search_index.json")
        return [each.path for each in self.seen if not each.path.endswith(maps)]


def tree_site(count, fanout=4):
    """Pages that each link their children, and the root."""
    paths = ["/", *(f"/p{n}" for n in range(1, count))]
    return {
        path: page(f"Page {n}", filler(n), ["/", *paths[n * fanout + 1 : (n + 1) * fanout + 1]])
        for n, path in enumerate(paths)
    }


def demo_routes():
    return {f"/{file.name}": file.read_text() for file in (ROOT / "scripts" / "demo-site").iterdir()}


def run(*arguments, status=0, **options):
    done = subprocess.run([*KBSTORE, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def start(*arguments, command=KBSTORE, **options):
    return subprocess.Popen(
        [*command, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


@contextmanager
def serving(*arguments, **environment):
    process = start("serve", "--port", 0, *arguments, env=os.environ | environment)
    try:
        # A busy machine can take longer to answer than the client's default allows.
        with httpx2.Client(base_url=process.stderr.readline().split()[-1], trust_env=False, timeout=None) as client:
            yield client
    finally:
        process.terminate()
        errors = process.communicate()[1]
    assert "Traceback" not in errors


def kill(process):
    process.kill()
    process.communicate()


def column(statement, *parameters, path="kb.db"):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        return [row[0] for row in connection.execute(statement, parameters)]


def change(statement, path="kb.db"):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


def paths(site, table="pages", path="kb.db"):
    return sorted(url.removeprefix(site.url("")) for url in column(f"SELECT url FROM {table}", path=path))


def texts(found):
    return [passage["text"] for key in ("code_results", "doc_results") for passage in found.get(key, ())]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def write_tree(root, files):
    for name, content in files.items():
        file = Path(root) / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(root)


def pdf(*pages, bookmark="", producer=""):
    """A minimal PDF. A page is one line of text, or a list of operators. The bookmark leads to the first page."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    outline = f"/Outlines<</First<</Title({bookmark})/Dest[4 0 R/Fit]>>>>" if bookmark else ""
    objects = [f"<</Type/Catalog/Pages 2 0 R{outline}>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    fonts = "".join(f"/{name}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for name in ("Helvetica", "Courier"))
    objects.append(f"<</Font<<{fonts}>>/Producer({producer})>>")
    for n, drawn in enumerate(pages):
        stream = f"BT /Helvetica 12 Tf 72 700 Td ({drawn}) Tj ET" if isinstance(drawn, str) else "\n".join(drawn)
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {5 + 2 * n} 0 R/Resources 3 0 R>>")
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R/Info 3 0 R>>\n%%EOF".encode()


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_measured(*arguments):
    """A command's JSON, and its peak memory in MB."""
    process = start(*arguments, "--json")
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, watched.memory_info().rss)
        time.sleep(0.01)
    return json.loads(process.communicate()[0]), peak / 1e6


def age_pages(path="kb.db"):
    """Make every page look old, so that a crawl requests it again."""
    change("UPDATE urls SET fetched_at = '2020' || substr(fetched_at, 5)", path=path)


def searched(path="kb.db"):
    """The URL and current text of every page."""
    return sorted(column("SELECT url || ' ' || content FROM pages", path=path))


def bytes_in(folder="."):
    """The bytes of all databases and their side files in a folder, in lower case."""
    return b"".join(
        file.read_bytes() for file in Path(folder).rglob("*") if file.is_file() and ".db" in str(file)
    ).lower()


# Runs the real command, and has it killed at the Nth statement that starts in one of the given ways.
# With N = 0 it lives, and prints how many there were.
_KILL_AT_STATEMENT = """
import atexit, os, signal, sqlite3, sys
from kbstore.cli import main

left, starts, connect = int(sys.argv.pop(1)), tuple(sys.argv.pop(1).split("|")), sqlite3.connect

def count(statement):
    global left
    # The full-text index runs statements of its own for each row.
    if statement.lstrip().startswith(starts) and "'main'." not in statement[:40]:
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(count)
    return connection

sqlite3.connect = traced
atexit.register(lambda: print(-left, file=sys.stderr))
main()
"""


def start_doomed(starts, nth, *arguments):
    """Start a command that kills itself at the nth SQL statement with one of these `|`-separated beginnings."""
    return start(nth, starts, *arguments, command=[sys.executable, "-c", _KILL_AT_STATEMENT])


def killed_at(starts, *arguments, nth=1):
    process = start_doomed(starts, nth, *arguments)
    errors = process.communicate()[1]
    assert process.returncode == -signal.SIGKILL, errors


def file_size_limit(size):
    """A `preexec_fn` that makes the disk seem full once a file reaches this size."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def as_another_user(script, *arguments):
    """Root ignores permissions. The script calls `give_up_root()` once it has imported all that it needs."""
    prelude = "import os, sys\ndef give_up_root():\n    os.geteuid() or os.setuid(65534)\n"
    done = subprocess.run(
        [sys.executable, "-c", prelude + script, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def read_only_copy(path, name="copy.db"):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(path, Path(folder) / name))
        copy.chmod(0o444)
        os.chmod(folder, 0o555)
        yield copy
