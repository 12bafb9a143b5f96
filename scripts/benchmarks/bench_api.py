"""Public names on real upgrades: what `changes --api` calls removed, and what `read` makes of a reference's names.

To check both, each release is installed in a folder of its own and imported. So this runs those packages' code.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import time
import tomllib
from collections import Counter

from common import HERE, WORK, say

from kbstore import KbstoreError, KnowledgeBase

UPGRADES = tomllib.loads((HERE / "questions" / "upgrades.toml").read_text())
SAMPLE, SEED = 200, 25
# Each program reads a list of names, and prints those that exist, with the first line of their source if they have one.
IN_PYTHON = """
import inspect, json, pkgutil, sys
found = {}
for name in json.load(sys.stdin):
    try:
        value = pkgutil.resolve_name(name)
    except Exception:
        continue
    try:
        value = inspect.unwrap(getattr(value, "fget", value))
        found[name] = [inspect.getsourcefile(value), inspect.getsourcelines(value)[1]]
    except Exception:
        found[name] = None
print(json.dumps(found))
"""
IN_NODE = """
const found = {};
for (const name of JSON.parse(require("fs").readFileSync(0))) {
  const [top, ...steps] = name.split(".");
  let value;
  try { value = steps.reduce((owner, step) => owner[step] ?? owner.prototype[step], require(top)); } catch {}
  if (value !== undefined) found[name] = String(value).split("\\n")[0];
}
console.log(JSON.stringify(found));
"""
DIRECTIVE = re.compile(
    r"^( *)\.\. (?:py:)?(?:auto)?(currentmodule|module|class|exception|function|method|attribute|data):: +([\w.]+).*"
    r"(?:\n +:members: +([\w, \n]+?)(?=\n *:|\n\n))?",
    re.MULTILINE,
)


def target_of(package, release):
    return f"{package}{'@' if package.startswith('npm:') else '=='}{release}"


def existing(package, release, names):
    registry, _, wanted = target_of(package, release).partition(":")
    folder = WORK / "api" / wanted
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--only-binary=:all:", "--target", folder]
        npm = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", folder]
        subprocess.run([*(npm if registry == "npm" else pip), wanted], check=True, capture_output=True)
    command = ["node", "-e", IN_NODE] if registry == "npm" else [sys.executable, "-S", "-Wignore", "-c", IN_PYTHON]
    done = subprocess.run(command, input=json.dumps(names), cwd=folder, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)


def is_found(announced, rows):
    name, _, parameter = announced.rstrip(")").partition("(")
    own = [row for row in rows if name in (row["name"], *row["also"])]
    if parameter:
        return any(parameter in (row["before"] or "") and f"lost `{parameter}`" in row["note"] for row in own)
    return any(row["change"] in ("removed", "moved") for row in own)


def check_upgrade(kb, package, totals, misses):
    top, (old, new) = package.partition(":")[2], UPGRADES[package]["releases"]
    started = time.process_time()
    rows = kb.changes(f"{top}@{old}", f"{top}@{new}", api=True, max_entries=10**6)["api"]
    seconds = time.process_time() - started
    announced = [f"{top}.{name}" for name in UPGRADES[package]["removed"].split()]
    missed = [name for name in announced if not is_found(name, rows)]
    removed = [row["name"] for row in rows if row["change"] == "removed"]
    before, after = existing(package, old, removed), existing(package, new, removed)
    counts = {"announced": len(announced), "found": len(announced) - len(missed), "removed": len(removed)}
    counts |= {"fail": len(removed) - len(after), "failed only after": len(before.keys() - after.keys())}
    say(f"{top} {old} to {new}", f"{counts}, {seconds:.2f} CPU s")
    totals.update(counts)
    misses += [f"not found: {name}" for name in missed] + [f"still imports: {name}" for name in after]
    misses += [f"never imported: {name}" for name in removed if name not in before and name not in after]


def reference_names(kb, package):
    """The entries of a Sphinx reference, or the functions that a README's headings and index name."""
    registry, _, top = package.partition(":")
    if registry == "npm":
        readme = kb.read("README.md", source=top, max_chars=10**6)["text"]
        entries = re.findall(r"^### (\w+) \(|^- \[(\w+)\]\(docs/", readme, re.MULTILINE)
        yield from (f"{top}.{''.join(entry)}" for entry in entries)
        return
    module, owner, depth = top, "", 0
    for indent, kind, name, members in DIRECTIVE.findall("".join(kb.context("doc", source=top))):
        if kind.endswith("module"):
            module, owner = name, ""
            continue
        is_member = owner and len(indent) > depth
        full = name if name.startswith(f"{top}.") else f"{owner if is_member else module}.{name}"
        if not is_member:
            owner, depth = full, len(indent)
        yield from (full, *(f"{full}.{member}" for member in re.findall(r"\w+", members)))


def is_right(kb, name, real):
    """The text must hold the object's real source. Where that is unknown, it must define the name."""
    try:
        report = kb.read(name, source=name.partition(".")[0], max_chars=10**6)
    except KbstoreError:
        return False
    if isinstance(real, list) and "/api/" in real[0]:
        return real[0].endswith(report["location"]) and report["start_line"] <= real[1] <= report["end_line"]
    own = name.rpartition(".")[2]
    defines = re.search(rf"(?m)^\s*(?:(?:self|exports|module\.exports)\.|def |class )?{own}\b *[=:(]", report["text"])
    return bool(defines or (isinstance(real, str) and real in report["text"]))


def check_names(kb, misses):
    names = sorted({(name, package) for package in UPGRADES for name in reference_names(kb, package)})
    sample, right = random.Random(SEED).sample(names, SAMPLE), 0
    for package in UPGRADES:
        own = [name for name, of in sample if of == package]
        real = existing(package, UPGRADES[package]["releases"][1], own)
        wrong = [name for name in own if not is_right(kb, name, real.get(name))]
        right += len(own) - len(wrong)
        misses += [f"not resolved: {name}" for name in wrong]
    say(f"`read` resolves, of {SAMPLE} of {len(names)} names", f"{right} ({right / SAMPLE:.1%})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="list each miss")
    arguments, totals, misses = parser.parse_args(), Counter(), []
    (WORK / "api").mkdir(parents=True, exist_ok=True)
    with KnowledgeBase(WORK / "api" / "upgrades.db") as kb:
        stored = (
            kb.sql("SELECT origin, label FROM sources s JOIN versions ON source_id = s.id")
            if kb.database.path.exists()
            else []
        )
        for package, upgrade in UPGRADES.items():
            for release in upgrade["releases"]:
                if {"origin": package, "label": release} not in stored:
                    kb.snapshot(target_of(package, release))
        for package in UPGRADES:
            check_upgrade(kb, package, totals, misses)
        for label, part, whole in (
            ("Announced removals that are found", "found", "announced"),
            ("Removed names that fail to import", "fail", "removed"),
            ("... and that did import before", "failed only after", "removed"),
        ):
            say(label, f"{totals[part]} of {totals[whole]} ({totals[part] / totals[whole]:.1%})")
        check_names(kb, misses)
    if arguments.misses:
        print(*misses, sep="\n")


if __name__ == "__main__":
    main()
