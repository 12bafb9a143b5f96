"""The same questions on a manual's HTML and on its PDF, and the cost of reading a large PDF."""

import argparse
import gzip
import os
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from answering import answers
from common import KBSTORE, answerable, file_in_package, last_release, new_database, report_hits, say, timed
from pypdfium2 import PdfDocument

from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import FORMATS


class Manual(NamedTuple):
    """Paths are under usr/share. `html` ends in a pattern for the names of its pages."""

    package: str
    html: str
    pdf: str
    pdf_package: str = ""


MANUALS = {
    "gnuplot": [Manual("gnuplot-doc", "doc/gnuplot/htmldocs/*.html", "doc/gnuplot/gnuplot.pdf")],
    "debian": [
        Manual("debian-faq", "doc/debian/FAQ/*.en.html", "doc/debian/FAQ/debian-faq.en.pdf.gz"),
        Manual("debian-policy", "doc/debian-policy/policy.html/*.html", "doc/debian-policy/policy.pdf.gz"),
        Manual("debian-reference-en", "debian-reference/*.en.html", "debian-reference/debian-reference.en.pdf"),
        Manual("developers-reference", "developers-reference/*.html", "developers-reference/developers-reference.pdf"),
        Manual("maint-guide", "doc/maint-guide/html/*.html", "doc/maint-guide/maint-guide.en.pdf"),
    ],
    "valgrind": [Manual("valgrind", "doc/valgrind/html/*.html", "doc/valgrind/valgrind_manual.pdf.gz")],
    "r-intro": [Manual("r-doc-html", "R/doc/manual/R-intro.html", "R/doc/manual/R-intro.pdf", "r-doc-pdf")],
    "zsh": [Manual("zsh-doc", "doc/zsh-common/html/*.html", "doc/zsh-common/zsh.pdf")],
}
# The reader was tuned on the manuals of the first set, and never on those of the second.
SETS = {"tuned": ("fresh-docs", "home-docs"), "unseen": ("pdf-docs",)}
LARGE = 3000


def copy_html(manual, target):
    folder, _, pattern = manual.html.rpartition("/")
    for page in file_in_package(manual.package, folder).glob(pattern):
        shutil.copy(page, target)


def copy_pdf(manual, target):
    source = file_in_package(manual.pdf_package or manual.package, manual.pdf)
    data = source.read_bytes()
    (target / source.name.removesuffix(".gz")).write_bytes(gzip.decompress(data) if source.suffix == ".gz" else data)


def stored(site, label, copy, program):
    path = new_database(f"pdf-{site}-{label.replace(' ', '')}")
    with TemporaryDirectory() as folder:
        for manual in MANUALS[site]:
            (target := Path(folder, manual.package)).mkdir()
            copy(manual, target)
        timed(*program, "snapshot", folder, "--db", path)
    return path


def hits(name):
    """The PDF that release 0.2.0 read is searched by this checkout too, so that only the readers differ."""
    asked = [question for each in SETS[name] for question in answerable(each) if question["site"] in MANUALS]
    ways = {
        "HTML": (copy_html, KBSTORE),
        "PDF": (copy_pdf, KBSTORE),
        "PDF by 0.2.0": (copy_pdf, [*last_release(), "-m", "kbstore"]),
    }
    for label, way in ways.items():
        paths = {site: stored(site, label, *way) for site in sorted({question["site"] for question in asked})}
        replies = answers([(paths[q["site"]], q["query"], {"max_chars": 3000}) for q in asked])
        report_hits(f"{name}: {label}", asked, replies)
        for site in paths:
            own = [(q, reply) for q, reply in zip(asked, replies, strict=True) if q["site"] == site]
            report_hits(f"  {site}", *zip(*own, strict=True))


def large():
    """gnuplot's manual, and the same pages over and over."""
    [manual] = MANUALS["gnuplot"]
    source = file_in_package(manual.package, manual.pdf)
    usual, long = PdfDocument(source), PdfDocument.new()
    started = time.process_time()
    FORMATS["pdf"].read(Body(source.read_bytes(), "pdf"))
    say("the reader", f"{len(usual) / (time.process_time() - started):.0f} pages a CPU second")
    while len(long) < LARGE:
        long.import_pages(usual)
    with TemporaryDirectory() as folder:
        long.save(path := Path(folder, "long.pdf"))
        for count, file in ((len(usual), source), (len(long), path)):
            before = os.times().children_user
            run = timed(*KBSTORE, "snapshot", file, "--db", new_database("pdf-large"), watch=True)
            say(
                f"snapshot of {count:,} pages", f"{os.times().children_user - before:.1f} CPU s, {run.megabytes:.0f} MB"
            )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=[*SETS, "large"], help="tuned unseen large")
for part in parser.parse_args().parts:
    large() if part == "large" else hits(part)
