"""Tokens are built at run time, so that no scanner takes this file for a leak."""

import json
from base64 import b64encode
from itertools import pairwise
from random import Random
from string import ascii_letters, ascii_uppercase, digits
from textwrap import wrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbstore.core.content import Content
from kbstore.extract.secrets import masking
from kbstore.extract.secrets.finder import find_secrets

HEX = "0123456789abcdef"


def noise(length, alphabet=ascii_letters + digits):
    return "".join(Random(length).choices(alphabet, k=length))


def found(text):
    return [text[start:end] for start, end in find_secrets(text)]


def masked(text):
    for start, end in reversed(find_secrets(text)):
        text = f"{text[:start]}REDACTED{text[end:]}"
    return text


TOKENS = {
    "AWS access key": "AK" + "IA" + noise(16, ascii_uppercase + "234567"),
    "GitHub token": "gh" + "p_" + noise(36),
    "GitLab token": "gl" + "pat-" + noise(20),
    "Slack token": "xo" + f"xb-{noise(12, digits)}-{noise(13, digits)}-{noise(24)}",
    "Stripe key": "sk" + "_live_" + noise(24),
    "Google key": "AI" + f"za{noise(17)}-_{noise(16)}",
    "OpenAI key": "sk" + "-proj-" + noise(120),
    "Anthropic key": "sk" + "-ant-api03-" + noise(95),
    "npm token": "np" + "m_" + noise(36),
    "PyPI token": "py" + "pi-AgE" + noise(150),
    "Hugging Face token": "h" + "f_" + noise(34, ascii_letters),
    "Vault token": "hv" + "s." + noise(90),
    "Azure client secret": f"{noise(3)}8Q" + f"~{noise(10)}.{noise(23)}",
    "SendGrid key": "S" + f"G.{noise(22)}.{noise(43)}",
    "Telegram token": noise(10, digits) + ":A" + "A" + noise(33),
    "JSON Web Token": "ey" + f"J{noise(33)}.eyJ{noise(60)}.{noise(43)}",
}
CHOSEN = "Tr0ub4" + "dor!x"
GENERATED = noise(32)
KEY_BODY = b64encode(Random(1).randbytes(48 * 5 + 4)).decode()
HEADER, FOOTER = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize("kind", TOKENS)
def test_a_vendors_token_is_found_anywhere(kind):
    token = TOKENS[kind]
    assert find_secrets(token) == [(0, len(token))]
    for place in ("İß😀 use {}.", "f('{}')", "token = '{}'", '"a\\n{}"', "https://h.test/?a={}&b=1", "密钥{}。"):
        assert found(place.format(token)) == [token]


def test_a_token_whose_underscore_markdown_escaped():
    token = TOKENS["GitHub token"].replace("_", "\\_")
    assert found(f"Use {token} now") == [token]


PASSWORD_PLACES = [
    'password = "§"',
    "self.dbPassword = '§';",
    'password: str = "§"',
    'var password string = "§"',
    'char passwd[] = "§";',
    'secret := []byte("§")',
    "'password' => '§',",
    'config["SECRET_KEY"] = "§"',
    'connect(user="me", password="§")',
    'user.setPassword("§");',
    "define('DB_PASSWORD', '§');",
    'os.getenv("DB_PASSWORD", "§")',
    'PASSWORD = (\n    "§"\n)',
    "db:\n  password: §\n  port: 1",
    "password: >-\n  §\n",
    "- name: DB_PASSWORD\n  value: §\n",
    "[client]\r\npassword = §\r\n",
    '{"client_secret":"§","a":1}',
    '"{\\"password\\": \\"§\\"}"',
    "<password>§</password>",
    "<password><![CDATA[§]]></password>",
    '<add key="SmtpPassword" value="§"/>',
    "export DB_PASS=§",
    "DB_PASSWORD_PROD=§ ./run",
    "ENV ADMIN_PASSWORD §",
    "login --password § --verbose",
    "curl -sS \\\n  -u me:§ https://h.test",
    "mysql -u root -p§ shop",
    "machine h.test login me password §",
    "CREATE USER me IDENTIFIED BY '§';",
    "grant all on db.* to me identified by '§' with grant option",
    "ALTER ROLE me PASSWORD '§';",
    "Server=db;User Id=me;Password=§;Encrypt=true",
    "jdbc:mysql://db/shop?user=me&password=§&ssl=1",
    "postgres://me:§@db:5432/shop",
    "redis://:§@cache",
    'sql.Open("mysql", "me:§@tcp(db:3306)/shop")',
    '#define WIFI_PASSWORD   "§"',
    "[the panel](https://me:§@h.test/)",
    "**Password:** §",
    "user: me, pass: §",
    "user: me, password: §, host: db",
    "Log in as admin (password: §) first",
    "= Setup\n:db-password: §\n",
    "|User|Password|\n|---|---|\n|me|§|\n",
    "| User | Password      |\r\n|------|:--------------|\r\n| me   | `§`    |\r\n",
]
TOKEN_PLACES = [
    "aws_secret_access_key = §",
    "STRIPE_KEY=§",
    "token: §",
    "apiKey: '§',",
    "API key: §",
    ":api-key: §",
    "| Setting | Staging |\n| --- | --- |\n| **API key** | `§` |",
    "//registry.test/:_authToken=§",
    "AccountName=a;AccountKey=§;EndpointSuffix=b",
    "[map](https://h.test/map?key=§)",
    "https://h.test/blob?sv=1&sig=§",
    "https://§@github.com/a/b.git",
    "https://§:x-oauth-basic@github.com/a/b.git",
    "curl -H 'Authorization: Bearer §'",
    '{"Authorization": "Token §"}',
    "X-Api-Key: §",
    "X-Vault-Token: §",
    "- `api_key` (string): One of: `§`.",
    "deploy --token § --prod",
    "deploy --api-key '§'",
    "Cookie: theme=dark; sessionid=§; a=b",
    "https://hooks.slack" + ".com/services/§",
    '{"kty": "EC", "d": "§"}',
]


@pytest.mark.parametrize("place", PASSWORD_PLACES)
@pytest.mark.parametrize("value", [CHOSEN, GENERATED, "hunter" + "22", "kQ9xW2" + "mZ8pLr"])
def test_a_password_is_masked_and_the_rest_kept(place, value):
    assert masked(place.replace("§", value)) == place.replace("§", "REDACTED")


@pytest.mark.parametrize("place", TOKEN_PLACES)
@pytest.mark.parametrize("value", [GENERATED, noise(40, HEX)])
def test_a_token_is_masked_and_the_rest_kept(place, value):
    assert masked(place.replace("§", value)) == place.replace("§", "REDACTED")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("DB_PASSWORD=§", "sunflower"),
        ("| Host | db1 |\n| Password | §   |", "kQ9xW2" + "mZ8pLr"),
        ("password: '§'", "plum-horse-battery-staple"),
        ("password: §", "plum-horse-battery-staple"),
        ("[![badge](https://h.test/a.svg?token=§)](https://h.test/a)", GENERATED),
        ("smtp://me@h.test:§@mail.test", CHOSEN),
        ("password: §", "SuperSunflower" + "123!"),
        ("password=§", "Ab3;x,9&(k#2"),
        ("SECRET_KEY = '§'", "django-insecure-" + noise(50, "abcdefghijk0123456789!@#$%^&*(-_=+)")),
        ("amqp://me:§@example.com/", CHOSEN),
        ("amqp://me:§@host.shop.test/", "sunflower"),
        ("amqp://me:§@queue/", "p@ss/w0rd"),
        ("amqp://me:§@queue/", "p@ssw0rd!"),
        ("Authorization: Basic §", b64encode(f"me:{CHOSEN}".encode()).decode()),
        ("tls.data: §", b64encode(f"{HEADER}\n{KEY_BODY}".encode()).decode()),
    ],
)
def test_values_of_other_shapes(place, value):
    assert found(place.replace("§", value)) == [value]


@pytest.mark.parametrize("joint", ["\n", "\r\n", " ", "", "\\n", '\\n"\n    b"', "\n// ", "\\\\n", "&#10;", "\n> "])
@pytest.mark.parametrize("width", [20, 64])
def test_a_private_keys_body_however_it_is_wrapped(joint, width):
    body = joint.join(wrap(KEY_BODY, width))
    assert found(f"Before {HEADER}{joint}{body}{joint}{FOOTER} after") == [body]
    cut = joint.join(wrap(KEY_BODY[:320], width))
    assert found(f"{HEADER}{joint}{cut}\n\nThat is how a key begins; see AbstractPrivateKeyLoader.") == [cut]


def test_keys_with_headers_and_certificates_beside_them():
    body = "\n".join(wrap(KEY_BODY, 64))
    key = f"{HEADER}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{noise(32, HEX).upper()}\n\n{body}\n{FOOTER}\n"
    assert found(f"{key}-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n{key}") == [body, body]
    assert len(found(json.dumps({"private_key": key}))) == 1


def test_a_plain_word_is_a_password_in_lower_case_sql():
    assert find_secrets('create database link l connect to g identified by "wkzqvxplmnrtd" using x;')


HARMLESS = [
    "password: String!",
    "val password: String?",
    "secret: Uint8Array",
    "secret: process.env.JWT_SECRET!",
    "password = sha256_hash",
    "password = hashedPassword2024",
    "password: options$1,",
    "'password' => 'required|min:8'",
    "'password' => 'min:12|max:72'",
    r"TOKEN_SECRET = r'[A-Za-z0-9_]{36}'",
    r"token: '^ghp_[0-9a-zA-Z]{36}$'",
    r"password = '^(?=.*\d).{12,}$'",
    "The secret is 256-bit",
    "Secret: 256-bit",
    "Password is required!",
    "password: 'Required!'",
    "[secret reference](/config#secrets)",
    "| `ACME_API_KEY` | `v2Beta3x9Kq7Lm2Zp4` |",
    "| Password | min12chars |",
    "| password | varchar(255) | | token | X509Certificate2 | | Reset password | Ctrl+Alt+F12 |",
    "| Name | Password |\n|---|---|\n| sftp | `Optional[str]` |",
    ":password: The user's password, as :secret:`Shop2024` says.",
    "git+ssh://git@host:org/repo.git@v1",
    "git+ssh://git@host:repo.git@v1",
    "docker://alpine:edge@sha256:0a1b",
    "jdbc:sqlserver://db.test:1433;user=me@db;encrypt=true",
    "https://x-access-token:GITHUB_TOKEN@h.test https://oauth2:ci_job_token@h.test",
    "chat://AppID:MasterKey@db.test sms://user:password>@space",
    "chat://user:seed@hostname/room mail://key:noreply@example.com/you",
    "https://h.test/?key=My%20Idempotency%20Key",
    "curl -u me:personal-access-token https://h.test",
    "docker run --name mysql -p3306:3306 mysql",
    "mysql --version && find . -printf1",
    f'token: "0x{noise(40, HEX)}"',
    f"list --page-token {GENERATED} --sort-key {GENERATED}",
    "secret: tls-cert-v2",
    "type DeliverySecret = CreateDrainSecret2 | string;",
    "secret: Base58String",
    "password: /^[a-zA-Z0-9]{8,}$/",
    'SLACK_TOKEN = "xox[baprs]-[0-9]{10}-[a-zA-Z0-9]{24}"',
    '{"photo": 7, "secret": "b7bbe7d0cc"}',
    "pwd: pwd_js_1.pwdCommand,",
    f"if (line == '{HEADER}') parsePKCS8Header(state);",
    '{"token": _AuthConfigKey.API_KEY}',
    "encryptionKey=props.artifactS3KmsKey??fallback",
    f"https://{noise(32, HEX)}@errors.test/42",
    "http://https://user:pass@host",
    f'"NextToken": "{GENERATED}", "S3Key": "{GENERATED}", "LockToken": "{GENERATED}"',
    "- `password` (string): Default: `sha256`. Pattern: `^[a-z0-9]{12}$`.",
    f"- `password` (string)\n- `id` (string): Example: `{GENERATED}`.",
    'It joins the messages identified by "squash" commands.',
    "password = getpass.getpass()",
    "password = request.form['password1']",
    "login(user, password=password2)",
    "token = self.next_token2()",
    "def f(password: Optional[str] = None, token: str = ''):",
    "func f(password *uint16)",
    "if password == other1:",
    "PrivateKey: testEd25519PrivateKey,",
    'PASSWORD_FIELD = "password1"',
    '"password": "Enter your password"',
    '"password": "Contraseña"',
    "password: required",
    "password: ${DB_PASSWORD}",
    "password: '{{ vault_db_password2 }}'",
    "password: !secret db_password2",
    "PASSWORD=$DB_PASSWORD_2",
    "PASSWORD=changeme123",
    "POSTGRES_PASSWORD=mysecretpassword",
    "password_file: /run/secrets/db1",
    "private_key: ~/.ssh/id_ed25519",
    "api_key = '<your-api-key>'",
    "API_KEY=YOUR_API_KEY_1234",
    "api_key = 'sk-" + "x" * 48 + "'",
    "AKIA" + "IOSFODNN7EXAMPLE",
    "Authorization: Bearer $TOKEN",
    "Authorization: Basic " + b64encode(b"user:password").decode(),
    "Bearer authentication is described in RFC6750.",
    "postgresql://scott:tiger@localhost/test amqp://guest:guest@host https://user:<password>@host",
    "https://h.test:8443/users/me@h.test git@github.com:a/b.git ssh://git@h.test:22/a",
    "The password is hashed with PBKDF2. A token is base64-encoded. Pass `status=404`, or pass force_zip64.",
    "--- PASS: TestVet/5",
    "arn:aws:secretsmanager:eu-west-1:1:secret:Shop-a1b2c3",
    "function f(password: Uint8Array) {}",
    "interface A {\n  password: String256;\n}",
    f"public_key = '{GENERATED}'; cache_key = '{GENERATED}'; nextPageToken = '{GENERATED}'; key = '{GENERATED}'",
    f"commit {noise(40, HEX)}",
    f"if line == '{HEADER}':\n    return loadPrivateKeyFromTraditionalFormat(line)\nelif line == '{FOOTER}':",
    f"{HEADER}\n...\n{FOOTER}",
]


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_code_and_placeholders_are_untouched(text):
    assert found(text) == []


PIECES = st.sampled_from([*TOKENS.values(), CHOSEN, HEADER, FOOTER, KEY_BODY, "password", "://", *"=:@'\"\\ \n\ud800İ"])


@given(st.lists(PIECES | st.text(max_size=3)).map("".join))
def test_spans_are_sorted_apart_and_within_the_text(text):
    secrets = find_secrets(text)
    assert all(0 <= start < end <= len(text) for start, end in secrets)
    assert all(end <= start for (_, end), (start, _) in pairwise(secrets))


@given(st.lists(st.sampled_from(PASSWORD_PLACES + TOKEN_PLACES)), st.text())
def test_neighbours_hide_no_secret_and_masking_is_final(places, before):
    once = masked("\n\n".join([before, *(place.replace("§", GENERATED) for place in places)]))
    assert GENERATED not in once
    assert masked(once) == once


@given(st.lists(PIECES | st.sampled_from([GENERATED, *PASSWORD_PLACES, *TOKEN_PLACES])), st.randoms())
def test_masking_is_final_however_secrets_run_together(pieces, random):
    text = "".join(piece.replace("§", random.choice([CHOSEN, GENERATED])) for piece in pieces)
    once, _ = masking.masked(Content("doc", text))
    assert masking.masked(once) == (once, [])


HOSTILE = [
    *("password=", 'token="', "pwd=\\\"", "pwd=a1 ", "pwd>", "pwd ", "key", "secret_", "pwd='\\", "a", "a_", " "),
    *("://", "://a:", "://a:b@", "eyJ", "eyJaaaaaaaaaaaaaaaaaaaa.", "sk-", "sk-ant-a", "tskey-a", "Q~" + "a" * 20),
    *("curl ", "mysql -p", "a:a@tcp(", "KEY ", "identified to a ", "machine a ", "Default: `a1b2c3`.", "pwd=a,",
    "://a@", "pwd\n", "pwd>a", "bearer ", "bearer a.", HEADER, FOOTER, "-", '"kty""d":"', "A1b2", "a.", "@", "1", "("),
    *("pwd | ", "|pwd|\n|---|\n|" + " " * 30_000),
]  # fmt: skip


@pytest.mark.parametrize("unit", HOSTILE)
@pytest.mark.parametrize("opening", ["", "password=", HEADER])
@pytest.mark.timeout(20)
def test_hostile_text_is_searched_to_its_end(opening, unit):
    """At this length, a rule that takes quadratic time does not finish."""
    text = f"{opening}{unit * (100_000 // len(unit))}\n\nghp_{'k3Jq9ZxP2mLw7RtY5vBn8CdF4hGs6AeU1oXi'}"
    assert find_secrets(text)[-1][1] == len(text)
