"""What an agent reads: a model's first calls, replayed over MCP, and the totals of runs made with agent_tools.py."""

import argparse
import asyncio
import json
from collections import defaultdict
from statistics import mean

from common import KBSTORE, WORK, database_of, first_calls, holds_evidence, say, start_page
from mcp import Client, StdioServerParameters


async def replies_to(asked):
    replies = {}
    for site in dict.fromkeys(question["site"] for question in asked):
        server = StdioServerParameters(command=KBSTORE[0], args=["mcp", "--db", str(database_of(site))])
        async with Client(server) as client:
            for question in (question for question in asked if question["site"] == site):
                replies[question["id"]] = (await client.call_tool("ask", question["call"])).content[0].text
    return replies


def replay():
    asked = first_calls(arguments.set)
    replies = asyncio.run(replies_to(asked))
    for label, is_site in (("packages", False), ("manuals", True), ("all", None)):
        group = [(each, replies[each["id"]]) for each in asked if is_site in (None, bool(start_page(each["site"])))]
        held = [holds_evidence(question, [reply]) for question, reply in group if question["evidence"]]
        near = [reply.startswith("answered") for question, reply in group if not question["evidence"]]
        say(
            label,
            f"{mean(len(reply) for _, reply in group):.0f} characters; evidence in {mean(held):.2f} of {len(held)}; "
            f"{sum(near)} of {len(near)} near misses answered",
        )


def runs():
    for log in sorted((WORK / "agent").glob("*.jsonl")):
        by_kind = defaultdict(list)
        for call in map(json.loads, log.read_text().splitlines()):
            by_kind["manuals" if start_page(call["site"]) else "packages"].append(call)
        for kind, calls in by_kind.items():
            count = len({call["question"] for call in calls})
            reading = sum(call["chars"] for call in calls) / count
            say(f"{log.stem}, {kind}", f"{count} questions, {len(calls)} calls, {reading:.0f} characters a question")


PARTS = {part.__name__: part for part in (replay, runs)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
parser.add_argument("--set", default="tune", choices=["tune", "report"], help="`report` is for final figures alone")
arguments = parser.parse_args()
for part in arguments.parts:
    PARTS[part]()
