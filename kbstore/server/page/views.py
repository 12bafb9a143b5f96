"""What each view of the page shows, with its stored text as HTML and its wording as the terminal has it."""

from itertools import takewhile
from typing import TypedDict

from kbstore.core.content import LinkSpan
from kbstore.core.urls import path_of, split_location
from kbstore.core.values import HEADING_SEPARATOR, Answer, FurtherPlace, Passage, Verdict
from kbstore.extract.formats.table import file_format
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render import answers, crawls
from kbstore.render.display import is_markdown, matches_pattern, open_block, passage_markdown
from kbstore.reports import CrawlReport, Failure
from kbstore.search.read import Part, open_part
from kbstore.server.page.markup import markdown_html, reader_address, source_html
from kbstore.server.page.rst import rst_html
from kbstore.store import frontier

ROWS_A_PAGE = 100


class PlaceView(TypedDict):
    steps: list[str]
    citation: str
    source: str
    address: str


class PassageView(PlaceView):
    html: str
    is_cut: bool


class AnswerView(TypedDict):
    verdict: Verdict
    verdict_line: str
    passages: list[PassageView]
    places: list[PlaceView]
    # A regular expression for the words to mark.
    marked: str


class SectionView(TypedDict):
    title: str
    anchor: str
    depth: int
    lines: tuple[int, int]


class DocumentView(TypedDict):
    location: str
    source: str
    full_name: str
    title: str
    html: str
    outline: list[SectionView]
    cited: tuple[int, int] | None
    marked: str
    part: int
    parts: int


class CrawlView(TypedDict):
    """The report's pages and failures are one page of each."""

    report: CrawlReport
    lines: list[str]
    pages_listed: int
    rows_a_page: int


def answer_view(answer: Answer, query: str) -> AnswerView:
    shown, further = answers.shown(answer)
    return AnswerView(
        verdict=answer["verdict"],
        verdict_line=answers.verdict_line(answer),
        passages=list(map(_passage_view, shown)),
        places=[_place_view(each, each["heading"]) for each in further],
        marked=matches_pattern("\n".join(f"{each['heading']}\n{each['text']}" for each in shown), query),
    )


def _place_view(place: Passage | FurtherPlace, heading: str) -> PlaceView:
    citation = answers.citation(place)
    return PlaceView(
        steps=[answers.short_name(step) for step in (heading or place["location"]).split(HEADING_SEPARATOR)],
        citation=citation,
        source=answers.full_name(place["source"], place["version"]),
        address=reader_address(citation, place["source"]),
    )


def _passage_view(passage: Passage) -> PassageView:
    location = passage["location"]
    document = split_location(location)[0] if "://" in location else location
    if answers.kind_of(passage) == "code":
        html = source_html(answers.passage_text(passage), location, passage["start_line"], "code")
    elif is_markdown(location, "doc"):
        text, name = passage_markdown(passage), passage["heading"].rpartition(HEADING_SEPARATOR)[2]
        html = markdown_html(
            text, document, passage["source"], entry_lines=[1] if name and text.startswith(name) else []
        )
    elif _is_rst(document):
        html = rst_html(passage["text"], document, passage["source"])
    else:
        html = source_html(passage["text"], location, None, "doc")
    return PassageView(**_place_view(passage, answers.passage_title(passage)), html=html, is_cut="truncated" in passage)


def _is_rst(location: str) -> bool:
    return file_format(path_of(location) if "://" in location else location).name == "rst"


def document_view(kb: KnowledgeBase, location: str, source: str | None, number: int | None, query: str) -> DocumentView:
    with kb.database.read() as connection:
        part = open_part(connection, location, source, number)

    def lines(start: int, end: int) -> tuple[int, int]:
        return part.line_at(start), part.line_at(max(start, end - 1))

    return DocumentView(
        location=part.found.location,
        source=part.found.home.name,
        full_name=part.found.home.full_name,
        title=part.content.title or part.found.location,
        html=_part_html(part),
        outline=[
            SectionView(
                title=answers.short_name(each.title),
                anchor=each.anchor,
                depth=each.depth,
                lines=lines(each.start, each.end),
            )
            for each in part.sections
            if part.start <= each.start < part.end
        ],
        cited=lines(*part.cited) if part.cited and part.start <= part.cited[0] < part.end else None,
        marked=matches_pattern(part.content.text[part.start : part.end], query),
        part=part.number,
        parts=part.count,
    )


def _part_html(part: Part) -> str:
    content, location, start = part.content, part.found.location, part.start
    text, first_line = content.text[start : part.end], part.line_at(start)
    if _is_rst(location):
        return rst_html(text, location, part.found.home.name, first_line)
    if not is_markdown(location, content.kind):
        return source_html(text, location, first_line, content.kind)
    inside = (each for each in content.links if start <= each.start and each.end <= part.end)
    opening = open_block(content.text[:start])
    shift = len(opening) - start
    return markdown_html(
        opening + text,
        location,
        part.found.home.name,
        first_line=first_line - opening.count("\n"),
        links=[LinkSpan(each.start + shift, each.end + shift, each.address) for each in inside],
        entry_lines={part.line_at(each.start) for each in part.sections},
    )


def crawl_view(kb: KnowledgeBase, crawl_id: int, pages_from: int, failures_from: int) -> CrawlView:
    report = kb.status(crawl_id, detailed=True, pages=range(pages_from, pages_from + ROWS_A_PAGE))
    with kb.database.read() as connection:
        failed = frontier.all_leads(connection, crawl_id, "failed", failures_from + ROWS_A_PAGE)[failures_from:]
    pages_listed, in_a_table = report["pages_crawled"], set(crawls.failure_lines(report))
    # The tables follow the first blank line, and the page draws its own.
    lines = [line for line in takewhile(bool, crawls.crawl_report_lines(report)) if line not in in_a_table]
    report["failures"] = [Failure(url=lead.url, error=lead.reason) for lead in failed]
    return CrawlView(report=report, lines=lines, pages_listed=pages_listed, rows_a_page=ROWS_A_PAGE)
