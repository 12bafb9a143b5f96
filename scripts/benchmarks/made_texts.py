"""Made-up files of the text formats. Each function takes a size, and gives a file's name and its bytes."""

import gzip
import json
import random
from email.message import EmailMessage
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

WORDS = "the a of and to in is for with each depot parcel ledger driver route invoice delay weight label shift".split()


def words(count, seed):
    return " ".join(random.Random(seed).choices(WORDS, k=count)).capitalize() + "."


def html(sections):
    return "".join(f"<h2>{words(3, n)}</h2><p>{words(150, n)}</p><ul><li>{words(9, -n)}</ul>" for n in range(sections))


def message(number, attached=0):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "ann@example.org", "team@example.org", words(5, number)
    mail.set_content(words(150, number))
    if number % 2:
        mail.add_alternative(f"<p>{words(150, number)}</p>", subtype="html")
    if attached:
        mail.add_attachment(random.Random(number).randbytes(attached), "application", "pdf", filename="a.pdf")
    return bytes(mail)


def mail(kilobytes_attached):
    return "a.eml", message(1, kilobytes_attached << 10)


def mailbox(messages):
    each = (message(number, 20_000 * (number % 10 == 0)) for number in range(messages))
    return "a.mbox", b"".join(b"From ann@example.org Mon Jan  4 09:30:00 2021\n%b\n" % data for data in each)


def confluence_page(sections):
    page = EmailMessage()
    page.set_content(html(sections), subtype="html", cte="quoted-printable")
    for number in range(sections // 5):
        page.add_related(random.Random(number).randbytes(100_000), "application", "octet-stream")
    return "a.doc", bytes(page)


def wiki_export(pages):
    data = BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED) as archive:
        for number in range(pages):
            archive.writestr(f"OPS/Page_{number}.html", f"<h1>{words(3, number)}</h1>{html(3)}")
            archive.writestr(f"OPS/attachments/{number}.png", random.Random(number).randbytes(20_000))
    return "a.zip", data.getvalue()


def asciidoc(sections):
    parts = (f"[[s{n}]]\n== {words(3, n)}\n\n{words(150, n)}\n\n----\nrun {n}\n----\n\n" for n in range(sections))
    return "a.adoc", f"= Depots\n\n{''.join(parts)}".encode()


def manual_page(options):
    parts = (f".TP\n\\fB\\-\\-option{n}\\fR=\\fIN\\fR\n{words(40, n)}\n.BR depot (1).\n" for n in range(options))
    return "a.1.gz", gzip.compress(f".TH A 1\n.SH OPTIONS\n{''.join(parts)}".encode())


def component(functions):
    parts = (f"// {words(9, n)}\nfunction step{n}(a: number) {{\n  return a + {n}\n}}\n\n" for n in range(functions))
    template = html(functions // 10).replace("><", ">\n<")
    return "a.vue", f'<script setup lang="ts">\n{"".join(parts)}</script>\n<template>{template}</template>'.encode()


def openapi(operations):
    def operation(n):
        schema = {"oneOf": [{"const": word, "description": words(6, n)} for word in WORDS[:5]]}
        body = {
            "content": {"application/json": {"schema": schema, "examples": {"a": {"value": {"note": words(30, n)}}}}}
        }
        called = {"done": {"{$request.body#/url}": {"post": {"requestBody": body}}}}
        return {"post": {"description": words(40, n), "requestBody": body, "callbacks": called}}

    paths = {f"/depots/{n}": operation(n) for n in range(operations)}
    return "a.json", json.dumps({"openapi": "3.1.0", "paths": paths}).encode()


def notebook(cells):
    bar = [{"name": "stderr", "text": f"\r{n}%|###| {n}/100 [00:01<00:09, 9it/s]"} for n in range(101)]
    listed = [{"cell_type": "code", "source": f"train({n})", "outputs": bar} for n in range(cells)]
    return "a.ipynb", json.dumps({"cells": listed}).encode()


def legacy_text(lines):
    return "a.txt", "".join(f"{n}. Склад хранит сорок посылок, а остальные ждут.\n" for n in range(lines)).encode(
        "cp1251"
    )


# For each function: a usual size, and its unit.
USUAL_SIZES = {
    mail: (1000, "KB attached"),
    mailbox: (500, "messages"),
    confluence_page: (30, "sections"),
    wiki_export: (200, "pages"),
    asciidoc: (100, "sections"),
    manual_page: (100, "options"),
    component: (30, "functions"),
    openapi: (200, "operations"),
    notebook: (50, "cells"),
    legacy_text: (2000, "lines"),
}
