"""Documents and questions in languages other than English."""

import random
import sqlite3
from contextlib import closing

import pytest
from helpers import filler, page, write_tree

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase
from kbstore.core.values import Chunk
from kbstore.extract import terms
from kbstore.extract.boilerplate import set_apart
from kbstore.extract.languages import ENGLISH, known_languages, languages_of
from kbstore.render.highlighting import matched_words
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.query_language import language_on_site
from kbstore.search.searcher import Searcher
from kbstore.store.index import Selection
from kbstore.store.rebuild import _TOKENIZER

# Each sentence is a document of one file. Its keys are queries, and their values the words that they match.
CASES = {
    "Die Größe der Häuser bestimmt den Lastwagen.": {
        "Haus": "Häuser",
        "Groesse": "Größe",
        "GRÖSSEN": "Größe",
        "bestimmen": "bestimmt",
    },
    "Mit `retry_delay` und max_attempts steuert man die Wiederholungen.": {"Wiederholung": "Wiederholungen"},
    "L’expédition des chevaux a été annulée par sécurité.": {
        "cheval": "chevaux",
        "annuler": "annulée",
        "d'expéditions": "expédition",
        "securite": "sécurité",
    },
    "Las facturas se imprimen cuando el almacén cierra.": {"imprimir": "imprimen"},
    "De zendingen worden op het plein gewogen.": {"zending": "zendingen"},
    "Przesyłki są ważone w magazynie.": {"magazynu": "magazynie", "przesylki": "Przesyłki"},
    "Işıklar depoda her akşam söndürülür.": {"IŞIK": "Işıklar"},
    "Для отмены доставки откройте счёт заказа.": {"заказ": "заказа", "доставкой": "доставки", "счета": "счёт"},
    "Οι αποθήκες ανοίγουν το πρωί.": {"ΑΠΟΘΗΚΗΣ": "αποθήκες"},
    "يُخزِّن المستودع أربعين طردا": {"يخزن": "يُخزِّن", "مستودع": "المستودع", "اربعين": "أربعين"},
    "הַמַּחְסָן סגור בשבת": {"המחסן": "הַמַּחְסָן"},
    "गोदाम में किताबें रखी हैं": {"किताबों": "किताबें"},
    "The scales are checked on Mondays. Перед проверкой снимите ящики.": {"ящик": "ящики"},
    "The parcels are weighed at the gate.": {"weighing": "weighed"},
}
OTHERS = {
    "modules.md": "# Treiber\n\nDie Kernel-Module werden beim Start geladen.\n",
    "waage.md": "# Waage\n\nDie Waage wird montags geprüft. Der Fahrer wartet solange. Danach ist das Tor offen.\n",
    "urlaub.md": "Der Urlaubsantrag geht an die Geschäftsführung.\n",
    "verlof.md": "Iedere medewerker heeft recht op de vakantiedagen van het jaar.\n",
    "invoice.py": "def send_invoice(customer):\n    # Das gilt nur für Großkunden und läuft über die Post.\n    pass\n",
    "urls.md": "The `url_for` function builds the address of the view.\n",
} | {f"noise{n}.md": filler(n) for n in range(10)}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    files = {f"{at}.md": f"{text}\n" for at, text in enumerate(CASES)}
    with KnowledgeBase(tmp_path_factory.mktemp("file") / "kb.db") as kb:
        kb.snapshot(write_tree(tmp_path_factory.mktemp("tree") / "depot", files | OTHERS))
        yield kb


@pytest.mark.parametrize(("text", "query", "word"), [(text, *each) for text in CASES for each in CASES[text].items()])
def test_one_word_finds_its_other_forms_in_a_file_of_many_languages(mixed, text, query, word):
    answer = mixed.answer(query)
    assert answer["passages"][0]["text"].strip() == text
    assert answer["verdict"] != "not_found"
    assert not answer["missing_words"]
    assert matched_words(text, query) == [word]


def test_identifiers_are_found_in_another_language(mixed):
    for query in ("retry_delay", "attempt Wiederholung", "Was macht retryDelay?"):
        assert "retry_delay" in mixed.answer(query)["passages"][0]["text"]


def test_stop_words_and_german_nouns_are_not_missing_names(mixed):
    answer = mixed.answer("Wann prüfen wir eigentlich unsere Waagen?", excerpts=True)
    assert answer["verdict"] != "not_found"
    assert "montags" in answer["passages"][0]["text"]
    assert not answer["missing_words"]
    assert "uncovered_names" not in answer


def test_a_stop_word_among_keywords_may_be_english():
    assert [term.word for term in Query("man dpkg", "german").terms] == ["man", "dpkg"]
    assert [term.word for term in Query("Wie startet man dpkg?", "german").terms] == ["startet", "dpkg"]


def test_a_compound_is_found_by_its_parts(mixed):
    answer = mixed.answer("Kernelmodul")
    assert (answer["passages"][0]["location"], answer["missing_words"]) == ("modules.md", [])


@pytest.mark.parametrize(
    ("query", "location"),
    [("Urlaub", "urlaub.md"), ("Anträge", "urlaub.md"), ("Führung", "urlaub.md"), ("vakantie", "verlof.md")],
)
def test_a_part_finds_its_compound(mixed, query, location):
    answer = mixed.answer(query)
    assert (answer["passages"][0]["location"], answer["missing_words"]) == (location, [])


def test_the_middle_of_a_word_is_no_part_of_it(mixed):
    assert mixed.answer("Wo ist das Laub?")["verdict"] == "not_found"


def test_a_bare_table_among_german_notes_is_found_in_another_inflection(tmp_path):
    files = {"preise.md": "| Artikel | Preis |\n|---|---|\n| Lieferungen | 9 |\n"}
    files |= {name: OTHERS[name] for name in ("waage.md", "urlaub.md")}
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        kb.snapshot(write_tree(tmp_path / "notes", files))
        assert kb.answer("Lieferung")["passages"][0]["location"] == "preise.md"


@pytest.mark.parametrize(
    ("question", "language"),
    [
        ("how do I send an invoice to a customer", ENGLISH),
        ("Why does the customer die?", ENGLISH),
        ("Wie funktioniert denn url_for?", "german"),
        ("Как работает url_for?", "russian"),
    ],
)
def test_stop_words_tell_a_question_s_language_wherever_its_other_words_are(mixed, question, language):
    with mixed.database.read() as connection:
        assert Searcher(mixed.database, connection, Selection()).query(question).language == language


def test_a_digest_reads_an_english_question_as_english():
    start = "This is the manual. It was written by João, André, Inês, António, Luís, Sérgio and Conceição."
    assert language_on_site("os path", start) == ENGLISH
    german = "Das ist das Handbuch für die Fahrer."
    assert language_on_site("How do I sign for a parcel?", german) == ENGLISH
    assert language_on_site("Pakete quittieren", german) == "german"


def test_a_chunk_keeps_its_language_when_boilerplate_is_cut_off():
    text = "Lieferungen\n\nImpressum"
    chunk = Chunk("", text, "", 1, terms.extra_terms(text, ["german"]), 0, 0)
    kept, _ = set_apart([chunk], [(text.index("Impressum"), len(text))])
    assert terms.root("Lieferung", "german") in kept.extra_terms.split()


def test_not_found_needs_most_words_to_be_missing(mixed):
    assert mixed.answer("Как мне аннулировать заказ?")["verdict"] == "related"
    answer = mixed.answer("Как испечь пирог для заказа?")
    assert (answer["verdict"], answer["missing_words"]) == ("not_found", ["испечь", "пирог"])


def test_reindex_gives_the_same_terms(mixed):
    before = mixed.sql("SELECT id, extra_terms FROM chunks")
    mixed.reindex()
    assert mixed.sql("SELECT id, extra_terms FROM chunks") == before


async def test_a_digest_follows_a_link_in_another_inflection(serve, tmp_path):
    site = serve({})
    titles = ["Весы и гири", "Журнал водителя", "График склада", "Отмена доставки", "Печать этикеток", "Ремонт ворот"]
    links = "".join(f'<li><a href="/{at}.html">{title}</a></li>' for at, title in enumerate(titles))
    site.routes["/"] = page("Склад", f"<p>Это руководство для сотрудников склада.</p><ul>{links}</ul>")
    for at, title in enumerate(titles):
        site.routes[f"/{at}.html"] = page(title, f"<p>{title} описывается на этой странице руководства.</p>")
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        crawler = AdaptiveCrawler(kb, AdaptiveConfig(max_pages=2, top_k_links=1))
        state = await crawler.digest(site.url("/"), "отмену доставок доставкой")
        assert state.passages()[0]["location"].startswith(site.url("/3.html"))


async def test_a_digest_finds_a_compound_and_lists_no_stop_words(serve, tmp_path):
    text = "Der Urlaubsantrag geht an die Leitung, und das Team wird von ihr mit der Post informiert."
    site = serve({"/": page("Handbuch", f"<p>{text}</p>")})
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        state = await AdaptiveCrawler(kb).digest(site.url("/"), "Wer bekommt den Antrag?")
        assert text in state.passages()[0]["text"]
        listed = {each["term"] for each in state.report(detailed=True)["top_terms"]}
    assert "leitung" in listed
    assert listed.isdisjoint(["der", "und"])


LETTERS = [
    "abcdeinrstIİıßäöüéèçœæøłABE\u0301\u0308\xad_’-",
    "абвеёийоыяЁЙИ\u0301\u0306",
    "αεοσςΣάόΟϊ",
    "اأإآٱبةتنىيیکـ\u064e\u0651\u200c",
    "שלוםה\u05b8\u05c1־",
    "कमजतािें\u093c\u094d\u0901",
]


@pytest.mark.parametrize("seed", range(20))
def test_the_index_holds_each_term_that_a_query_of_its_text_looks_up(seed):
    chooser = random.Random(seed)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE fts USING fts5(text, extra_terms, {_TOKENIZER})")
        for row in range(30):
            text = " ".join(
                "".join(chooser.choices(chooser.choice(LETTERS), k=chooser.randint(1, 9))) for _ in range(6)
            )
            usual = [chooser.choice(list(known_languages()))]
            db.execute(
                "INSERT INTO fts (rowid, text, extra_terms) VALUES (?, ?, ?)",
                (row, text, terms.extra_terms(text, usual)),
            )
            for language in (ENGLISH, *languages_of(text, usual)):
                query = Query(text, language)
                assert query.telling_stems <= set(terms.stems(text, language))
                assert query.telling_stems == {
                    each for _, each in terms.find_stems([text], query.telling_stems, language)[0]
                }
                for word in (each for term in query.terms for each in (term.word, term.root)):
                    assert db.execute("SELECT 1 FROM fts(?) WHERE rowid = ?", (f'"{word}"', row)).fetchone(), (
                        text,
                        word,
                    )


def test_the_view_of_terms_shows_no_language_marker(mixed):
    [shown, indexed] = (
        mixed.sql(f"SELECT term FROM {table} WHERE term LIKE '%language%'")
        for table in ("corpus_terms", "chunks_vocabulary")
    )
    assert indexed and not shown
