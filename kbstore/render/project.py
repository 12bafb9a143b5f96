"""The reports of `init` and `sync` as lines of text."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from kbstore.core.advice import Adviser
from kbstore.core.text import counted
from kbstore.render.crawls import left_out_lines, masked_lines
from kbstore.render.lists import listed, tally
from kbstore.render.sources import skipped_lines
from kbstore.reports import InitReport, SyncOutcome, SyncReport

_SHOWN_PROBLEMS = 5


def init_lines(report: InitReport) -> Iterator[str]:
    yield f"Wrote {report['path']}. It lists this folder as {report['source']}{', and:' if report['locks'] else '.'}"
    for lock in report["locks"]:
        yield f"  {lock['path']}, for {counted(lock['dependencies'], 'package')}"
    yield from report["notes"] or ["No lock file or manifest lists a dependency."] * (not report["locks"])
    yield f"\nBuild the knowledge base with: {report['sync_command']}"
    if report["gitignore"]:
        yield "\nAdd to .gitignore:"
        yield from (f"  {line}" for line in report["gitignore"])
    yield "\nGive it to Claude Code, or with `codex` in place of `claude`, to Codex:"
    yield f"  claude mcp add kbstore -- {report['mcp_command']}"
    yield "Or add to another agent's configuration, such as .cursor/mcp.json:"
    yield f"  {json.dumps(report['mcp_config'], ensure_ascii=False)}"


def sync_lines(report: SyncReport, adviser: Adviser) -> Iterator[str]:
    idle: Counter[str] = Counter()
    skipped = defaultdict(list)
    for each in report["sources"]:
        if each["status"] == "skipped":
            skipped[each["problems"][0]].append(each["source"])
        elif each["lock"] and _is_idle(each):
            idle[each["lock"]] += 1
        else:
            yield from _outcome_lines(each, adviser)
    yield from (f"{lock}: {counted(count, 'source')} up to date." for lock, count in idle.items())
    yield from (f"Not fetched, since {reason}: {listed(names)}" for reason, names in skipped.items())
    if skipped:
        yield "  To store one, add a [[source]] with its `name`, and its path or git URL as `snapshot`."
        addresses = (each["address"] for each in report["sources"] if each["status"] == "skipped")
        if package := next((each for each in addresses if each.startswith(("pypi:", "npm:"))), None):
            yield f'  For one that you know to be public, give its release instead, as in `snapshot = "{package}"`.'
        yield "  To hear no more of one, add its name to the lock's `skip`."
    yield from report["notes"]
    if report["removed"]:
        yield f"Removed, since they are not listed: {listed(report['removed'])}"
    if causes := report["not_pruned_because"]:
        yield f"Nothing was pruned, since {' and '.join(causes)}. Not listed: {listed(report['unlisted'])}"
    elif report["unlisted"]:
        yield f"Not listed (--prune removes them, if every source finishes): {listed(report['unlisted'])}"
    if report["dry_run"]:
        yield "This was a dry run: nothing was fetched or changed."


def trouble_lines(report: SyncReport, adviser: Adviser) -> Iterator[str]:
    """Only what went wrong, for a job that should be silent when all is well."""
    for each in report["sources"]:
        if each["status"] in ("failed", "incomplete"):
            yield from _outcome_lines(each, adviser)
    if causes := report["not_pruned_because"]:
        yield f"Nothing was pruned, since {' and '.join(causes)}."


def _is_idle(outcome: SyncOutcome) -> bool:
    is_same = outcome["changes"].keys() <= {"unchanged"} and not outcome["previous"]
    return is_same and (outcome["status"], outcome["action"]) == ("finished", "refreshed")


def _outcome_lines(outcome: SyncOutcome, adviser: Adviser) -> Iterator[str]:
    source, status, counts = outcome["source"], outcome["status"], tally(outcome["changes"])
    name = f"{source}@{outcome['version']}" if outcome["version"] else source
    state = {"finished": outcome["action"], "planned": f"would be {outcome['action']}"}.get(status, status.upper())
    yield f"{name} ({outcome['address']}): {state}{f'; {counts}' if counts else ''}."
    if outcome["previous"] and status == "planned":
        yield f"  It would follow {outcome['previous']}, which is kept."
    elif outcome["previous"]:
        compare = adviser.command("changes", f"{source}@{outcome['previous']}", name, api=True)
        yield f"  It follows {outcome['previous']}, which is kept. Compare them with: {compare}"
    details = [*masked_lines(outcome["masked"]), *skipped_lines(outcome["skipped"])]
    details += left_out_lines(outcome["skipped_links"])
    # What was left out of each of a lock's many packages would bury the rest. It is in the JSON.
    yield from (f"  {line}" for line in details if not outcome["lock"])
    yield from (f"  {problem}" for problem in outcome["problems"][:_SHOWN_PROBLEMS])
    if (more := len(outcome["problems"]) - _SHOWN_PROBLEMS) > 0:
        yield f"  ...and {more:,} more (--json lists them)"
