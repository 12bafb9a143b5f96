import pytest

from kbstore.extract import terms
from kbstore.extract.languages import known_languages, languages_of, usual_languages

SENTENCES = {
    "german": "Der Fahrer unterschreibt.",
    "french": "Le chauffeur signe dans le registre.",
    "spanish": "El conductor firma el registro cuando llega con los paquetes.",
    "portuguese": "O motorista não assina o registo quando chega.",
    "italian": "Il conducente firma il registro della merce.",
    "dutch": "De chauffeur tekent het register voor een pakket.",
    "swedish": "Föraren skriver under och lämnar inte paketet.",
    "polish": "Kierowca podpisuje się w książce.",
    "turkish": "Sürücü kayıt defterini imzalar.",
    "russian": "Водитель подписывает журнал.",
    "ukrainian": "Водій підписує журнал.",
    "greek": "Ο οδηγός υπογράφει.",
    "arabic": "السائق يوقع الدفتر",
    "persian": "راننده دفتر را امضا می کند",
    "hindi": "चालक रजिस्टर पर हस्ताक्षर करता है",
}


@pytest.mark.parametrize(("language", "sentence"), SENTENCES.items())
def test_one_sentence_shows_its_language(language, sentence):
    assert usual_languages(sentence) == [language]


@pytest.mark.parametrize(
    "text",
    [
        "The driver signs for a parcel.",
        "It is as easy as a war on the die, said José to the man in a hat.",
        "var x = min(a, b); del y[i]",
        "Let α be an angle.",
        "# parcels\n\nMIT License",
        "DES cipher",
        "失败重试",
    ],
)
def test_english_code_and_symbols_are_in_no_other_language(text):
    assert not [term for term in terms.extra_terms(text, usual_languages(text)).split() if "0language0" in term]


def test_a_long_table_does_not_hide_the_language_of_the_text_around_it():
    rows = "".join(f"| A{n} | {n} |\n" for n in range(500))
    assert usual_languages(f"# Preise\n\nDas sind die Preise.\n\n{rows}") == ["german"]


def test_each_part_of_a_bilingual_document_has_its_own_language():
    english = "The driver signs the register when the parcel arrives at the gate."
    dutch = (
        "De chauffeur tekent het register als hij een pakket bij de poort aflevert, maar dat moet niet voor elf uur."
    )
    usual = usual_languages(f"{english}\n\n{dutch}")
    assert [terms.marked_languages(terms.extra_terms(each, usual)) for each in (english, dutch)] == [[], ["dutch"]]


def test_a_quoted_word_gives_no_language_to_the_rest_of_its_document():
    assert languages_of("Sets an encoding.", ["greek"]) == []


def test_a_root_is_never_a_stop_word():
    assert terms.root("sichern", "german") != terms.root("sich", "german")


def test_a_text_has_a_language_for_each_script():
    assert languages_of("Die Sendung heißt auf Russisch посылка") == ["russian", "german"]


@pytest.mark.parametrize("language", known_languages())
def test_every_known_language_has_a_stemmer_and_stop_words(language):
    assert terms.root("x86", language) == "x86"
    assert len(terms.stop_words(language)) > 15


@pytest.mark.parametrize(
    "spellings",
    [
        "Straße STRASSE STRAẞE",
        "ISPARTA ısparta İsparta",
        "ΟΔΟΣ οδός οδοσ",
        "ёлка Елка",
        "שָׁלוֹם שלום",
        "أحمد احمد أَحْمَد احـــمد",
        "مدرسة مدرسه",
        "cœur coeur",
        "Ærø aero",
        "Łódź lodz",
        "café cafe\u0301 cafe",
        "Liefe\xadrung lieferung",
        "ज़रूर जरूर",
    ],
)
def test_spellings_of_a_word_fold_alike(spellings):
    assert len({tuple(terms.words(each)) for each in spellings.split()}) == 1


@pytest.mark.parametrize("pair", ["мой мои", "काम कम", "がき かき"])
def test_marks_that_make_another_word_are_kept(pair):
    one, other = pair.split()
    assert terms.words(one) != terms.words(other)
