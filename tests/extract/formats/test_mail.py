import random
from base64 import encodebytes
from contextlib import suppress
from email.message import EmailMessage
from pathlib import Path

import pytest
from helpers import ROOT, write_tree
from readers import docx, entries, paragraph

from kbstore.errors import ContentError
from kbstore.extract.formats.reader import Body
from kbstore.extract.reading import read_file

MAILBOX, SAVED_PAGE = ((ROOT / "tests/samples" / name).read_bytes() for name in ("patches.mbox", "firing.mhtml"))
NOISE = random.Random(1).randbytes(600)


def read(data, name="mail"):
    return read_file(Body(bytes(data), name))


def mail(text, subject="Glaze", **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.org>", subject
    message.set_content(text, **options)
    return message


@pytest.mark.parametrize("charset", ["utf-8", "koi8-r", "iso-2022-jp"])
@pytest.mark.parametrize("transfer", ["base64", "quoted-printable", "8bit"])
def test_a_message_is_its_decoded_text_under_its_subject(charset, transfer):
    document = read(mail("Глазурь готова.", "Größe", charset=charset, cte=transfer))
    assert (document.title, document.text) == (
        "Größe",
        "# Größe\n\n- From: Zoë <zoe@example.org>\n\nГлазурь готова.\n\n",
    )


def test_text_that_names_no_charset_or_an_unknown_one_is_read():
    for kind in ("", "Content-Type: text/plain; charset=us-ascii\n", "Content-Type: text/plain; charset=x-nonsense\n"):
        assert read(f"Subject: Größe\n{kind}\nÄndern.".encode()).text == "# Größe\n\nÄndern.\n\n"


def test_one_alternative_is_kept_and_attachments_are_only_named():
    message = mail("See the HTML.")
    message.add_alternative('<h2>Recipe</h2><p>Add <a href="http://a.test/">ash</a>.</p>', subtype="html")
    message.get_payload()[1].add_related(NOISE, "image", "png", cid="<logo>")
    message.add_attachment(NOISE, "application", "pdf", filename="Prüfung.pdf")
    message.add_attachment(mail("It ran.", "Test tile"))
    document = read(message)
    assert document.text.split("\n\n")[2:5] == ["## Recipe", "Add ash.", "Attachment: Prüfung.pdf"]
    assert [heading for heading, _ in entries(document)] == ["Glaze", "Glaze > Recipe", "Glaze > Test tile"]
    assert document.text.endswith("It ran.\n\n")


def test_base64_in_the_text_is_left_out_and_checksums_are_not():
    checksums = "".join(f"{NOISE[at : at + 32].hex()}\n" for at in range(4))
    text = read(mail(f"Before.\n{encodebytes(NOISE).decode()}\nAfter:\n{checksums}")).text
    assert text.endswith(f"Before.\n…\n\nAfter:\n{checksums}\n")


@pytest.mark.parametrize(("options", "broken"), [("", "one \nline"), ("; delsp=yes", "one li \nne")])
def test_flowed_lines_are_joined(options, broken):
    data = f"Content-Type: text/plain; format=flowed{options}\n\n{broken}\n-- \nZoe".encode()
    assert read(data).text.endswith("one line\n-- \nZoe\n\n")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_mailbox_has_a_section_for_each_message(line_end):
    document = read(MAILBOX.replace(b"\n", line_end))
    assert [heading for heading, _ in entries(document)] == [
        "[PATCH 1/2] Größe des Ofens festlegen",
        "[PATCH 2/2] Open the damper",
    ]
    assert "\nFrom now on the kiln stops at cone six." in document.text


@pytest.mark.parametrize(
    ("reply", "subtype", "is_kept"),
    [
        ("No, Tuesday.\n\n> Shall we fire\n> on Monday?\n", "plain", False),
        ('<p>No, Tuesday.</p><blockquote>Shall we <a href="/a">fire</a> on Monday?</blockquote>', "html", False),
        ("> Shall we fire on Monday?\n\nNo, Tuesday.\n", "plain", True),
        ("See below.\n\n> Shall we fire on Monday? No, Tuesday.\n", "plain", True),
    ],
)
def test_a_reply_does_not_end_by_repeating_a_message_of_its_mailbox(reply, subtype, is_kept):
    question, answer = mail("Shall we fire on Monday?"), mail(reply, subtype=subtype)
    question["Message-ID"] = answer["In-Reply-To"] = "<1@example.org>"
    text = read(b"".join(b"From zoe Mon Jan  4 09:30:00 2021\n%b\n" % bytes(each) for each in (question, answer))).text
    assert text.count("Monday") == 1 + is_kept and "Tuesday" in text
    assert "Monday" in read(answer).text


def test_what_a_mail_says_of_another_document_is_not_its_status():
    assert read(mail("This proposal is outdated.\n\nStatus: Rejected", "DRAFT: Budget")).status is None


def test_no_credential_of_a_mail_is_stored(kb):
    token, other = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6", "q8Zr2LmX0vTn"
    message = mail(f"{'Use this one for the glaze. ' * 2}The token is {token} now.", cte="quoted-printable")
    message["X-Session"] = other
    message.add_attachment(f"KEY={other}", filename=".env")
    kb.snapshot(write_tree("mail", {"a.eml": bytes(message)}))
    stored = kb.read("a.eml")["text"]
    assert ("Attachment: .env" in stored, token[-9:] in stored, other in stored) == (True, False, False)
    assert other.encode() not in b"".join(file.read_bytes() for file in Path().glob("kb.db*"))


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b" \n"])
@pytest.mark.parametrize("name", ["mhtml", "doc"])
def test_a_saved_page_is_read_as_the_page(name, line_end):
    document = read(
        b"".join(line + (line_end if line else line_end.lstrip(b" ")) for line in SAVED_PAGE.splitlines()), name
    )
    assert (document.title, entries(document)[-1]) == ("Firing", ("Firing > Cooling", "cooling"))
    assert "by 80 °C an hour until the first cone bends, and then hold it there" in document.text
    assert document.text.endswith("| 200 °C | ajar |\n")


@pytest.mark.parametrize(
    "data", [docx(paragraph("Fire it.")), "<html><p>Fire it.</p>".encode("utf-16"), b"Fire it."], ids=range(3)
)
def test_a_doc_is_read_as_what_it_holds(data):
    assert read(data, "doc").text.strip() == "Fire it."


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"Dear Zoe,\n", "mail", "not mail"),
        (b"MIME-Version: 1.0\n\nText.", "mhtml", "no HTML"),
        (b"Content-Type: message/rfc822\n\n" * 5000, "mail", "nested over 30"),
        (b"From a Mon Jan  4 09:30:00 2021\nSubject: a\n\n" * 20_001, "mail", "20,000 messages"),
        (b"\xd0\xcf\x11\xe0" + NOISE, "doc", "Word|cannot be read"),
    ],
    ids=range(5),
)
def test_bad_mail_is_refused(data, name, cause):
    with pytest.raises(ContentError, match=cause):
        read(data, name)


def test_damaged_mail_is_read_or_refused():
    chance, read_count = random.Random(1), 0
    signs = [b"\n", b"\n\n", b"=?utf-8?b?", b"=?x?q?=ff?=", b"\xff", b"\0", b'"', b"*=", b"*0*=a'b'%ff", b";", b"\\u"]
    for _ in range(400):
        name, sample = chance.choice([("mail", MAILBOX), ("mail", SAVED_PAGE), ("doc", SAVED_PAGE)])
        data = bytearray(sample)
        for _ in range(12):
            at = chance.randrange(len(data))
            data[at : at + chance.randrange(3)] = chance.choice(signs)
        with suppress(ContentError):
            read_count += "\0" not in read(data, name).text
    assert read_count > 200


@pytest.mark.parametrize("location", ["a.eml", "a.doc", "release-1.2"])
def test_an_added_text_is_markdown_whatever_its_name(kb, location):
    kb.add_text("# Glaze\n\nAdd ash.", location=location)
    assert kb.read(location)["title"] == "Glaze"
