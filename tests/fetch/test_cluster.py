"""A real Dask scheduler and two worker processes on loopback."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import trustme
from helpers import Answer, closed_port, column, kill, page, paths, pdf, run, run_json, start, tree_site, wait_until
from readers import docx, paragraph


@contextmanager
def dask_cluster(protocol="tcp", **environment):
    address = f"{protocol}://127.0.0.1:{closed_port()}"
    processes = []

    def launch(*arguments):
        local = ["--host", "127.0.0.1", "--protocol", protocol, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        log = Path(f"dask-{len(processes)}.log")
        with log.open("w") as output:
            command = [sys.executable, "-m", "dask", *arguments, *local]
            processes.append(subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | environment))
        return log

    try:
        launch("scheduler", "--port", address.rpartition(":")[2])
        logs = [launch("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
        wait_until(lambda: all("Registered to" in log.read_text() for log in logs))
        yield address, processes
    finally:
        for process in processes:
            kill(process)


async def test_the_same_pages_despite_a_dead_worker_and_a_dead_coordinator(serve, crawl):
    site = serve(tree_site(150))
    await crawl(site.url())
    site.seen.clear()
    with dask_cluster() as (address, (scheduler, worker, _)):
        options = ["--cluster", address, "--db", "remote.db"]
        coordinator = start("crawl", site.url(), "--delay", 0.01, *options)
        wait_until(lambda: len(site.seen) > 25)
        kill(worker)
        wait_until(lambda: len(site.seen) > 70)
        kill(coordinator)
        committed = paths(site, path="remote.db")
        site.seen.clear()
        assert run_json("resume", *options)["pages_failed"] == 0
        assert not set(committed) & set(site.requested())
        listing = "SELECT url || content FROM pages ORDER BY url"
        assert column(listing, path="remote.db") == column(listing)

        site.seen.clear()
        coordinator = start("refresh", "--delay", 0.05, *options)
        wait_until(lambda: len(site.seen) > 5)
        kill(scheduler)
        errors = coordinator.communicate()[1]
        assert (coordinator.returncode, "Traceback" in errors) == (1, False), errors
        assert column("SELECT url FROM failed_links", path="remote.db") == []


async def test_workers_read_every_format_and_mask_secrets(serve, crawl):
    operation = {"get": {"summary": "List the kilns"}}
    bodies = {
        "/a.pdf": pdf("Printed"),
        "/b.docx": docx(paragraph("Clay")),
        "/c.ipynb": json.dumps({"cells": [{"cell_type": "markdown", "source": "Glaze"}]}),
        "/openapi.json": json.dumps({"openapi": "3.0.0", "info": {"title": "Kilns"}, "paths": {"/kilns": operation}}),
        "/d.md": "---\ntitle: Firing\n---\nConnect to postgres://potter:zq81xk20vm3Tr@db.internal/kilns.",
    }
    routes = {path: Answer(body, type="application/octet-stream") for path, body in bodies.items()}
    site = serve(routes | {"/": page("Pottery", "Fire it.", bodies)})
    await crawl(site.url())
    with dask_cluster() as (address, _):
        assert run_json("crawl", site.url(), "--cluster", address, "--db", "remote.db")["pages_crawled"] == 6
    listing = "SELECT url || reader || digest FROM urls JOIN documents d ON d.id = document_id ORDER BY url"
    assert column(listing, path="remote.db") == column(listing)
    text = "".join(column("SELECT content FROM pages", path="remote.db"))
    assert all(word in text for word in ("Printed", "Clay", "Glaze", "GET /kilns", "Connect"))
    assert "zq81xk20vm3Tr" not in text


def test_an_unreachable_scheduler(serve):
    errors = run("crawl", serve().url(), "--cluster", f"127.0.0.1:{closed_port()}", status=1).stderr
    assert "cannot be reached" in errors
    assert errors.count("\n") == 1


@pytest.mark.timeout(120)
def test_credentials_go_to_workers_over_tls_only(serve):
    site = serve({"/": lambda request: page("Private") if request.headers["X-Key"] == "k-123456" else None})
    login = ["crawl", site.url(), "--header", "X-Key: k-123456", "--cluster"]
    assert "TLS only" in run(*login, "tcp://127.0.0.1:1", status=2).stderr
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("node.pem")
    tls = {f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT": "node.pem" for role in ("SCHEDULER", "WORKER", "CLIENT")}
    tls["DASK_DISTRIBUTED__COMM__TLS__CA_FILE"] = "ca.pem"
    with dask_cluster("tls", **tls) as (address, _):
        assert run_json(*login, address, env=os.environ | tls)["pages_crawled"] == 1
