"""Lets a model in a shell use either kbstore's MCP tools or ripgrep on one site, and logs what each call makes it read.

    agent_tools.py prepare SITE...                        store each site, and write its text out as plain files
    agent_tools.py serve SITE...                          serve them until this process is ended
    agent_tools.py tools SITE                             print the MCP instructions and tools
    agent_tools.py mcp RUN QUESTION_ID SITE TOOL 'JSON'   make one MCP call
    agent_tools.py shell RUN QUESTION_ID SITE 'COMMAND'   run a command among the plain files

Calls are appended to agent/RUN.jsonl in the benchmarks' folder. There are many, so they load only the standard library.
"""

import inspect
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import unquote, urlsplit

# This is under `common.WORK`, whose module is too slow to import for each call.
FOLDER = Path(os.environ.get("KBSTORE_BENCHMARKS") or Path(__file__).resolve().parents[2] / ".benchmarks") / "agent"
TEXTS = "SELECT location, is_page, content FROM locations JOIN document_texts ON id = document_id"
MOST_SECONDS = 120


def database(site):
    return FOLDER.parent / "db" / f"agent-{site}.db"


def prepare(*sites):
    import shutil

    from common import store_whole

    from kbstore import KnowledgeBase

    for site in sites:
        store_whole(site, database(site).stem, "--render", "never")
        root = FOLDER / "files" / site
        shutil.rmtree(root, ignore_errors=True)
        with KnowledgeBase(database(site)) as kb:
            documents = kb.sql(TEXTS)
        for each in documents:
            path = root / (page_path(each["location"]) if each["is_page"] else each["location"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(each["content"], encoding="utf-8")
        print(f"{site}: {len(documents)} documents, in {database(site)} and {root}")
    # Ripgrep should see every file that kbstore does, whatever the ignore files around the folder say.
    (FOLDER / "ripgreprc").write_text("--no-ignore\n--hidden\n")


def page_path(url):
    parts = urlsplit(url)
    path = unquote(parts.path) + "index.html" * parts.path.endswith("/")
    return os.path.normpath(path).lstrip("/") + (parts.query and f"?{parts.query.replace('/', '%2F')}")


def serve(*sites):
    from common import KBSTORE, free_port, running

    # Leaving by an exception stops the servers too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as servers:
        for site in sites:
            if not database(site).exists():
                sys.exit(f"Run `prepare {site}` first.")
            port, port_file = free_port(), FOLDER / f"{site}.port"
            command = [*KBSTORE, "serve", "--db", database(site), "--port", port, "--rate-limit", "1000000/minute"]
            servers.enter_context(running(command, port))
            port_file.write_text(str(port))
            servers.callback(port_file.unlink, missing_ok=True)
        print(f"Serving {', '.join(sites)} as process {os.getpid()}.", flush=True)
        signal.pause()


def request(site, method, **params):
    """The server keeps no sessions, so one POST is a whole call."""
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    try:
        port = int((FOLDER / f"{site}.port").read_text())
        with closing(HTTPConnection("127.0.0.1", port, timeout=MOST_SECONDS)) as connection:
            connection.request("POST", "/mcp", json.dumps(message), headers)
            body = connection.getresponse().read()
    except OSError as error:
        sys.exit(f"{site} does not answer ({error}). Is `serve {site}` running?")
    events = [line.removeprefix(b"data:") for line in body.splitlines() if line.startswith(b"data:")]
    reply = json.loads(events[-1] if events else body)
    return reply["result"] if "result" in reply else sys.exit(f"The server refused the call: {reply}")


def tools(site):
    client = {"name": "agent_tools", "version": "1"}
    print(request(site, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)["instructions"])
    for tool in request(site, "tools/list")["tools"]:
        print(f"\n{tool['name']}: {tool['description']}")
        for name, schema in tool["inputSchema"]["properties"].items():
            kind = "|".join(schema.get("enum", [schema["type"]]))
            need = ", required" * (name in tool["inputSchema"].get("required", ()))
            print(f"  {name} ({kind}{need}) {schema.get('description', '')}".rstrip())


def mcp(run, question, site, tool, arguments):
    try:
        given = json.loads(arguments)
    except ValueError as error:
        sys.exit(f"The arguments are not JSON: {error}")
    result = request(site, "tools/call", name=tool, arguments=given)
    text = "".join(block["text"] for block in result["content"])
    record(run, text, question=question, site=site, tool=tool, call=given, failed=result.get("isError", False))


def shell(run, question, site, command):
    # With a pipe for its input, ripgrep would search that in place of the folder.
    done = subprocess.run(
        ["timeout", str(MOST_SECONDS), "bash", "-c", command],
        cwd=FOLDER / "files" / site,
        env=os.environ | {"RIPGREP_CONFIG_PATH": str(FOLDER.resolve() / "ripgreprc")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    text = done.stdout.decode(errors="replace")
    record(run, text, question=question, site=site, tool="shell", call=command, failed=done.returncode != 0)


def record(run, reply, **call):
    # One unbuffered write keeps the lines of calls that run at once apart.
    with (FOLDER / f"{run}.jsonl").open("ab", buffering=0) as log:
        log.write(json.dumps(call | {"reply": reply, "chars": len(reply)}).encode() + b"\n")
    sys.stdout.write(reply)


if __name__ == "__main__":
    try:
        verb = {each.__name__: each for each in (prepare, serve, tools, mcp, shell)}[sys.argv[1]]
        inspect.signature(verb).bind(*sys.argv[2:])
    except (LookupError, TypeError):
        sys.exit(__doc__)
    verb(*sys.argv[2:])
