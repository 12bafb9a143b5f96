"""What one file of each format costs to read, at a usual size and at ten times that: CPU time and peak memory.

Each file is read in a process of its own, as a worker would read it: parsed, masked and cut into chunks. Office files
are written by LibreOffice and pandoc, from Debian's libreoffice-writer, -calc and -impress, and pandoc.
To add a format, give it a row in MAKERS.
"""

import argparse
import random
import subprocess
import sys

from common import WORK, say
from made_texts import USUAL_SIZES

FOLDER = WORK / "formats"
WORDS = """the a of and to in is for with after before each depot parcel ledger driver route invoice customer delay
weight label pallet scanner shift warehouse return damage signature customs tariff schedule must may checks""".split()
MEASURE = """
import re, sys, time
from pathlib import Path
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import file_format
from kbstore.extract.reading import read_file
path = Path(sys.argv[1])
if path.suffix == ".zip":
    from kbstore.ingest.snapshot.archives import Entry, PathFilter, document_entries
    entries = document_entries(path, path.name, PathFilter((), ()), is_asked_for=False)
    bodies = (Body(each.data, each.format) for each in entries if isinstance(each, Entry))
else:
    bodies = [Body(path.read_bytes(), file_format(path.name).name)]
started = time.process_time()
characters = sum(len(read_file(body).text) for body in bodies)
peak = re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]
print(f"{time.process_time() - started:5.2f} s CPU  {int(peak) >> 10:4} MB peak  {characters:9,} characters")
"""
chance = random.Random(1)


def words(count):
    return " ".join(chance.choices(WORDS, k=count)).capitalize()


def pages(count):
    """Markdown, with about 400 words on each page."""
    table = "| Depot | Parcels |\n|---|---|\n" + "| North | 12 |\n" * 5
    paragraphs = ("".join(f"{words(40)} **{words(2)}**. {words(30)}.\n\n" for _ in range(5)) for _ in range(count))
    return "".join(f"# {words(3)}\n\n{each}- {words(8)}\n- {words(8)}\n\n{table}\n" for each in paragraphs)


def slides(count):
    bullets = ("".join(f"- {words(8)}\n" for _ in range(5)) for _ in range(count))
    return "".join(f"## {words(3)}\n\n{each}\n::: notes\n{words(60)}.\n:::\n\n" for each in bullets)


def rows(count):
    lines = (f"P-{n},{words(3)},{words(1)},2026-03-{n % 28 + 1:02},{n % 97},{n / 8},{words(6)}\n" for n in range(count))
    return "Part,Name,Depot,Ordered,Count,Price,Note\n" + "".join(lines)


def as_text(make):
    return lambda path, size: path.write_text(make(size))


def as_bytes(make):
    return lambda path, size: path.write_bytes(make(size)[1])


def by_pandoc(make):
    return lambda path, size: subprocess.run(
        ["pandoc", "--standalone", "--metadata", "title=Depots", "-o", path], input=make(size), text=True, check=True
    )


def by_libreoffice(source):
    def convert(path, size):
        command = ["soffice", "--headless", "--convert-to", path.suffix[1:], "--outdir", FOLDER, made(source, size)]
        subprocess.run(command, check=True, capture_output=True)

    return convert


# For each suffix: a usual size, its unit, and a function that writes a file of a given size.
MAKERS = {
    "docx": (30, "pages", by_libreoffice("odt")),
    "odt": (30, "pages", by_pandoc(pages)),
    "rtf": (30, "pages", by_libreoffice("odt")),
    "epub": (200, "pages", by_pandoc(pages)),
    "pptx": (30, "slides", by_pandoc(slides)),
    "odp": (30, "slides", by_libreoffice("pptx")),
    "csv": (1000, "rows", as_text(rows)),
    "xlsx": (1000, "rows", by_libreoffice("csv")),
    "xls": (1000, "rows", by_libreoffice("csv")),
    "ods": (1000, "rows", by_libreoffice("csv")),
    **{make(1)[0].partition(".")[2]: (*usual, as_bytes(make)) for make, usual in USUAL_SIZES.items()},
}


def made(suffix, size):
    path = FOLDER / f"{size}.{suffix}"
    if not path.exists():
        chance.seed(size)
        MAKERS[suffix][2](path, size)
    return path


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("formats", nargs="*", default=list(MAKERS), help=" ".join(MAKERS))
FOLDER.mkdir(parents=True, exist_ok=True)
for suffix in parser.parse_args().formats:
    usual, unit, _ = MAKERS[suffix]
    for size in (usual, 10 * usual):
        path = made(suffix, size)
        result = subprocess.check_output([sys.executable, "-c", MEASURE, path], text=True)
        say(f"{suffix}: {size:,} {unit}, {path.stat().st_size >> 10:,} KB", result.rstrip())
