"""Kill commands at seeded moments. The file must pass `check`, and a second run give what an undisturbed one does."""

import argparse
import json
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner
from helpers import Site, age_pages, bytes_in, column, filler, kill, page, start, start_doomed, tree_site, write_tree

from kbstore import KnowledgeBase, NotFoundError
from kbstore.cli import cli

STATEMENTS = "BEGIN IMMEDIATE|INSERT|UPDATE|DELETE|DROP|CREATE|COMMIT|VACUUM|PRAGMA journal_mode|PRAGMA wal_checkpoint"
VIEWS = (
    "SELECT url || content FROM pages",
    "SELECT url || content FROM page_history",
    "SELECT name || label || path || content FROM files JOIN snapshots v ON v.id = snapshot_id "
    "JOIN sources s ON s.id = source_id JOIN document_texts t ON t.id = document_id",
    "SELECT text FROM chunks",
    "SELECT name FROM sources",
)


def command(*arguments):
    """Run a command in this process, which saves the time to start one."""
    result = CliRunner().invoke(cli, [*map(str, arguments), "--json"])
    if result.exception:
        raise result.exception
    return json.loads(result.stdout)


def prepare(known, unknown):
    """A file with a site and two trees, a teammate's newer file and export, and newer pages and files to read."""
    command("crawl", known.url(), "--db", "base.db")
    for name in ("lib", "private"):
        tree = write_tree(name, {f"{n}.md": f"zz{name}word {filler(name + str(n), 4000)}" for n in range(120)})
        command("snapshot", tree, "--label", "main", "--db", "base.db")
    age_pages("base.db")
    for n in range(1, 150, 3):
        known.routes[f"/p{n}"] += f"<p>{filler(-n, 9)}</p>"
    known.routes |= dict.fromkeys(["/p140", "/p141"])
    write_tree("lib", {f"{n}.md": filler(n, 4000) for n in range(130)})
    for site in (known, unknown):
        command("crawl", site.url(), "--db", "theirs.db")
    command("export", "theirs.jsonl", "--db", "theirs.db")
    here = Path.cwd()
    return {
        "crawl": [["crawl", unknown.url()], ["crawl", known.url()]],
        "digest": [["digest", unknown.url(), "zebra quokka stripes"]],
        "refresh": [["refresh", known.name]],
        "snapshot": [["snapshot", here / "lib", "--label", "main"]],
        "import": [["import", here / "theirs.db"], ["import", here / "theirs.jsonl"]],
        "remove": [["remove", "private"]],
        "export": [["export", "out/team.db", "--force", "--source", "lib"], ["export", "out/team.db", "--force"]],
    }


def enter_new_folder(root):
    os.chdir(root)
    shutil.rmtree("trial", ignore_errors=True)
    Path("trial/out").mkdir(parents=True)
    shutil.copy("base.db", "trial/kb.db")
    os.chdir("trial")


def outcome(arguments, report):
    files = sorted(str(each) for each in Path().rglob("*") if each.is_file())
    traces = [word in bytes_in() for word in (b"zzlibword", b"zzprivateword")]
    if arguments[0] == "digest":
        # A second digest starts from the pages that the first stored, so only its answer must be the same.
        return files, report["is_sufficient"], report["passages"][0]["text"]
    return files, traces, [sorted(column(view, path=path)) for path in files if path.endswith(".db") for view in VIEWS]


def undisturbed(root, arguments):
    """The outcome, the seconds taken, and the number of statements at which a kill may strike."""
    enter_new_folder(root)
    started = time.monotonic()
    output, errors = start_doomed(STATEMENTS, 0, *arguments, "--json").communicate()
    return outcome(arguments, json.loads(output)), time.monotonic() - started, int(errors.split()[-1])


def was_killed(arguments, seconds, statements, chance):
    if chance.random() < 0.6:
        process = start_doomed(STATEMENTS, chance.randint(1, statements), *arguments)
        process.communicate()
    else:
        process = start(*arguments)
        time.sleep(chance.uniform(0.3, 1) * seconds)
        kill(process)
    return process.returncode == -signal.SIGKILL


def recover(arguments, chance):
    """`check` tidies up, so half of the time it gets a copy, and the command itself meets what the kill left."""
    is_copied = chance.random() < 0.5
    with TemporaryDirectory() as folder:
        for file in Path().glob("kb.db*") if is_copied else ():
            shutil.copy(file, folder)
        with KnowledgeBase(Path(folder if is_copied else ".", "kb.db")) as kb:
            assert kb.check() == {"ok": True, "problems": []}
            is_open = any(each["status"] == "interrupted" for each in kb.status()["crawls"])
    try:
        return command(*(["resume"] if is_open and chance.random() < 0.5 else arguments))
    except NotFoundError:
        assert arguments[0] == "remove", "only a remove that had finished may find nothing to do"
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, kills, faults = random.Random(options.seed), Counter(), 0
    known, unknown = Site(tree_site(150)), Site(tree_site(120))
    unknown.routes["/p2"] = page("Hints", filler(2), [("/p40", "zebra facts"), *(f"/p{n}" for n in range(9, 13))])
    unknown.routes["/p40"] = page("Zebra", "A zebra has stripes, and a quokka has none.")
    with TemporaryDirectory() as root:
        os.chdir(root)
        commands = prepare(known, unknown)
        expected = {tuple(each): undisturbed(root, each) for listed in commands.values() for each in listed}
        while kills.total() < options.kills:
            name = min(commands, key=kills.__getitem__)
            arguments = chance.choice(commands[name])
            wanted, seconds, statements = expected[tuple(arguments)]
            enter_new_folder(root)
            if not was_killed(arguments, seconds, statements, chance):
                continue
            kills[name] += 1
            got = outcome(arguments, recover(arguments, chance))
            if got != wanted or not command("check")["ok"]:
                faults += 1
                differing = [at for at, part in enumerate(got) if part != wanted[at]]
                print(f"kill {kills.total()} of {arguments}: parts {differing} differ; files {got[0]}", flush=True)
    print(f"{kills.total()} kills ({', '.join(f'{name} {count}' for name, count in kills.items())}), {faults} faults")
    sys.exit(bool(faults))


main()
