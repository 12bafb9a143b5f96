"""Let imported pages into a site's version, on the same terms as crawled ones."""

from collections import Counter

from sqlalchemy import Connection

from kbstore.errors import RefusedError
from kbstore.reports import ImportReport
from kbstore.store import drafts, sources, versions
from kbstore.store.drafts import Draft
from kbstore.vetting.judge import Judgement, judge


def admit(connection: Connection, draft_id: int, version_id: int, *, force: bool) -> Counter[str]:
    """Gives the number of pages for each kind of change."""
    draft = Draft(draft_id, version_id, is_imported=True)
    judgement = judge(connection, draft, Judgement())
    if cause := judgement.refusal(force=force):
        name = sources.source_by_id(connection, versions.version_by_id(connection, version_id).source_id).name
        raise RefusedError(f"nothing was imported, since {name} would lose too much: {cause}. --force accepts that")
    passed_over = set() if force else set(judgement.walled)
    return drafts.apply_draft(connection, draft, force=force, doubted=judgement.doubted, passed_over=passed_over)


def import_report(file_format: str, names: list[str], changes: Counter[str], crawl_ids: list[int]) -> ImportReport:
    return ImportReport(
        format=file_format,
        sources=list(dict.fromkeys(names)),
        added=changes["new"],
        updated=changes["changed"],
        unchanged=changes["unchanged"],
        crawl_ids=crawl_ids,
    )
