"""Run by the Python of a new environment: the installed command digests and answers, with no network but the site."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

QUESTION = "retry backoff jitter"
# Every Python process of the command loads this, its workers too. The note shows an attempt that was then hushed up.
NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event == "socket.getaddrinfo":
        address = arguments[:2]
    elif event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
    else:
        return
    if address != {site!r}:
        with open({note!r}, "a") as note:
            print(address, file=note)
        raise OSError("there is no network but the site")

sys.addaudithook(refuse)
"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def try_command(folder, site):
    note = folder / "refused.txt"
    (folder / "sitecustomize.py").write_text(NO_NETWORK.format(site=site, note=str(note)))
    # A new home has no cached model.
    environment = {"PATH": os.defpath, "HOME": str(folder), "PYTHONPATH": str(folder)}

    def kbstore(*arguments):
        command = [Path(sys.executable).with_name("kbstore"), *arguments]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    url = f"http://{site[0]}:{site[1]}/"
    assert "Sufficient" in kbstore("digest", url + "index.html", QUESTION)
    assert json.loads(kbstore("ask", QUESTION, "--json"))["doc_results"][0]["location"].startswith(url + "retries.html")
    assert not note.exists(), f"it tried to reach {note.read_text()}"


def main():
    assert Path(find_spec("kbstore").origin).is_relative_to(sys.prefix), "kbstore comes from outside the environment"
    assert not any(map(find_spec, ("fastapi", "openai", "distributed"))), "an extra is installed"
    handler = partial(QuietHandler, directory=Path(__file__).resolve().parent / "demo-site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            try_command(Path(folder), server.server_address)
        finally:
            server.shutdown()


if __name__ == "__main__":
    main()
