"""`ask`: rank the chunks for a question, fit the best into the budget, and give a verdict on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kbstore.core.chunk_ids import document_of
from kbstore.core.config import DEFAULT_MODEL, EXCERPT_CHARS, LLMConfig, check_number, check_wordings
from kbstore.core.content import Kind
from kbstore.core.values import StoredChunk
from kbstore.errors import KbstoreError, UsageError
from kbstore.extract.formats.table import file_format
from kbstore.extract.languages import ENGLISH
from kbstore.models.wordings import write_wordings
from kbstore.reports import Answer, FurtherPlace
from kbstore.search.api.questions import SURE_CONFIDENCE, look_up, put_first
from kbstore.search.budget import fit
from kbstore.search.excerpts.choice import as_passage, choose_excerpts, may_be_shown, with_excerpts
from kbstore.search.excerpts.constants import with_constants
from kbstore.search.quotes import Quote, cited
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.scorer import Hit, Ranking, rank
from kbstore.search.ranking.verdict import judge, missing_guesses
from kbstore.search.searcher import Searcher, select_sources
from kbstore.store.database import Database
from kbstore.store.index import Place

if TYPE_CHECKING:
    from kbstore.search.semantic import SemanticRanker

_MOST_RESULTS = 1000
_MOST_FURTHER = 8
# Excerpts are chosen from passages of this many times their length.
_PASSAGES_TO_EXCERPTS = 5


@dataclass(frozen=True, kw_only=True)
class Request:
    question: str
    also: Sequence[str]
    kinds: Sequence[Kind]
    source: str | Sequence[str] | None
    path: str | Sequence[str] | None
    score_ratio: float
    max_results: int
    max_chars: int
    semantic: bool | None
    embedding_model: str | LLMConfig | None
    llm: LLMConfig | None
    explain: bool
    # Whether the passages are cut down to their excerpts. `max_chars` then counts those.
    excerpts: bool

    def __post_init__(self) -> None:
        if not isinstance(self.question, str):
            raise UsageError("query must be text")
        check_number("score_ratio", self.score_ratio, 0, 1)
        check_number("max_results", self.max_results, 1, whole=True)
        check_number("max_chars", self.max_chars, 1, whole=True)
        check_wordings(self.also)
        if not isinstance(self.llm, LLMConfig | None):
            raise UsageError("llm must be an LLMConfig")

    @property
    def most_hits(self) -> int:
        return min(self.max_results, _MOST_RESULTS)


def ask(database: Database, request: Request) -> Answer:
    if request.llm is None or not request.question.strip():
        return _search(database, request, request.also)
    # A wrong file, source or path fails before the model is paid, and no read is held while it writes.
    with database.read() as connection:
        Searcher(database, connection, select_sources(connection, request.source, request.path))
    try:
        written = write_wordings(request.llm, request.question)
    except KbstoreError as error:
        answer = _search(database, request, request.also)
        answer["warning"] = f"searched without the language model's wordings: {error}"
        return answer
    answer = _search(database, request, [*request.also, *written])
    answer["wordings"] = written
    return answer


def _search(database: Database, request: Request, also: Sequence[str]) -> Answer:
    with database.read() as connection:
        searcher = Searcher(database, connection, select_sources(connection, request.source, request.path))
        query = searcher.query(request.question, also)
        known = look_up(searcher, query, request.kinds)
        ranking = put_first(searcher, query, _rank(searcher, query, also, request), known, request.kinds)
        quotes, left_out = quotes_for(searcher, ranking, request)
        verdict, confidence, missing, uncovered = judge(ranking, (quote.place.source for quote in quotes))
        if known.is_sure:
            verdict, confidence, missing, uncovered = "answered", max(confidence, SURE_CONFIDENCE), [], []
        if request.excerpts:
            is_doubted = verdict == "not_found" or bool(uncovered or (missing and also and verdict == "related"))
            excerpts = choose_excerpts(quotes, ranking, request.max_chars, is_doubted=is_doubted)
            excerpts = with_constants(searcher, excerpts, request.max_chars)
            left_out = [*(quote.hit for quote in quotes), *left_out]
            quotes, passages = [excerpt.quote for excerpt in excerpts], list(map(as_passage, excerpts))
        else:
            passages = with_excerpts(quotes, ranking)
        further = _further_places(searcher, left_out, quotes)
        warning = None if ranking.hits else _why_nothing(searcher, query, request.kinds)
    for passage, quote in zip(passages, quotes, strict=True) if request.explain else ():
        parts = sorted(quote.hit.parts.items(), key=lambda part: -part[1])
        passage["parts"] = {name: round(points, 2) for name, points in parts if round(points, 2)}
    answer = Answer(verdict=verdict, confidence=confidence, passages=passages, further=further, missing_words=missing)
    if verdict != "answered" and (guesses := missing_guesses(ranking)):
        answer["missing_guesses"] = guesses
    if uncovered:
        answer["uncovered_names"] = uncovered
    if known.upgrade:
        answer["upgrade"] = known.upgrade
    if warning:
        answer["warning"], answer["missing_words"] = warning, []
    return answer


def quotes_for(searcher: Searcher, ranking: Ranking, request: Request) -> tuple[list[Quote], list[Hit]]:
    """The passages to show or to take excerpts from, and the hits that found no room."""
    hits = _kept(ranking.hits, request)
    if not request.excerpts:
        return fit(searcher, hits, request.max_chars)
    room = _PASSAGES_TO_EXCERPTS * max(request.max_chars, EXCERPT_CHARS)
    likely = [hit for hit in hits if may_be_shown(hits[0].score - hit.score, request.max_chars)]
    quotes, left_out = fit(searcher, likely, room)
    return quotes, left_out + hits[len(likely) :]


def _why_nothing(searcher: Searcher, query: Query, kinds: Sequence[Kind]) -> str | None:
    if query.text and not query.terms:
        return "the query has no letters or digits: add a word, such as 'operator'"
    if len(kinds) == 1 and searcher.size.chunks and not searcher.has_any(kinds[0]):
        return f"what was searched holds nothing of type {kinds[0]}"
    return None


def _rank(searcher: Searcher, query: Query, also: Sequence[str], request: Request) -> Ranking:
    others = [Query(text, query.language) for text in dict.fromkeys(also) if text != request.question]
    # The model helps where a question may share few words with its answer. Other wordings help more, and faster.
    is_useful = query.form == "sentence" and not others
    # The default model knows only English.
    model = request.embedding_model or searcher.corpus.embedded_with or DEFAULT_MODEL
    may_use = request.semantic or query.language == ENGLISH or model != DEFAULT_MODEL
    ranker = _semantic_ranker(searcher, request, is_useful) if query.terms and may_use else None
    return (ranker or rank)(searcher, query, others, kinds=request.kinds, count=request.most_hits)


def _semantic_ranker(searcher: Searcher, request: Request, is_useful: bool) -> "SemanticRanker | None":
    if request.semantic is False or not (request.semantic or is_useful or searcher.corpus.embedded_with):
        return None
    from kbstore.search.semantic import semantic_ranker

    return semantic_ranker(searcher, request.embedding_model, is_asked_for=bool(request.semantic))


def _kept(hits: Sequence[Hit], request: Request) -> list[Hit]:
    """Apply `max_results` and `score_ratio`, to code and to documents separately."""
    scores: dict[Kind, list[float]] = defaultdict(list)
    kept = []
    for hit in hits:
        better, score = scores[hit.chunk.kind], max(0.0, hit.score)
        if not better or (len(better) < request.most_hits and score >= request.score_ratio * better[0]):
            better.append(score)
            kept.append(hit)
    return kept


def _further_places(searcher: Searcher, hits: Sequence[Hit], shown: Sequence[Quote]) -> list[FurtherPlace]:
    """Give one place for each matching section of which nothing is shown."""
    seen = {quote.hit.section for quote in shown}
    firsts: dict[tuple[str, str, str], StoredChunk] = {}
    for hit in hits:
        firsts.setdefault(hit.section, hit.chunk)
    chunks = [chunk for section, chunk in firsts.items() if section not in seen][:_MOST_FURTHER]
    places = searcher.places(chunk.id for chunk in chunks)
    return [_further_place(chunk, places[document_of(chunk.id)]) for chunk in chunks]


def _further_place(chunk: StoredChunk, place: Place) -> FurtherPlace:
    further = FurtherPlace(
        source=place.source, version=place.version, location=cited(place, chunk), heading=chunk.heading
    )
    if place.status:
        further["status"] = place.status
    if not place.is_page:
        further["line"] = chunk.start_line
        if chunk.anchor and file_format(place.location).has_named_parts:
            further["anchor"] = chunk.anchor
    return further
