"""The replies of the MCP tools. They are brief, since they land in a model's context."""

from typing import Any

from kbstore.render.answers import place_lines, shown, verdict_line
from kbstore.reports import Answer, CrawlSummary, SourceReport

_CRAWL_KEYS = ("crawl_id", "status", "stop_reason", "pages_crawled", "pages_failed", "rounds", "source")
_VERDICT_KEYS = ("confidence", "is_sufficient", "unseen_terms", "parts", "passages")


def answer_reply(answer: Answer, *, has_wordings: bool) -> dict[str, Any]:
    passages, further = shown(answer)
    advice = "" if has_wordings or answer["verdict"] == "answered" else " Ask again with `keywords` and `expected`."
    reply = {
        "verdict": answer["verdict"],
        "confidence": answer["confidence"],
        "note": verdict_line(answer) + advice,
        "passages": passages,
        "further": place_lines(further),
    }
    return reply | {"warning": answer["warning"]} if "warning" in answer else reply


def digest_reply(summary: CrawlSummary) -> dict[str, Any]:
    reply = {key: value for key, value in summary.items() if key in (*_CRAWL_KEYS, *_VERDICT_KEYS)}
    if lead := summary.get("outside_lead"):
        reply["outside_lead"] = {"url": lead["url"], "text": lead["text"]}
    return reply | {"more_pages_may_help": bool(summary["continue_with"])}


def source_entry(source: SourceReport) -> dict[str, Any]:
    default = next((each for each in source["snapshots"] if each["is_default"]), None)
    return {key: value for key, value in source.items() if key in ("name", "kind", "documents")} | {
        **({"description": source["description"]} if source["description"] else {}),
        "labels": [each["label"] for each in source["snapshots"][-20:]],
        "version": default and default["label"],
        "checked_at": default and default["checked_at"],
    }
