"""Files that are nothing but credentials, and so are left out whole."""

import json
import re
from typing import Any

from kbstore.extract.secrets.finder import find_secrets, merged, replaced
from kbstore.extract.secrets.values import compiled, is_placeholder, words_of

_DATA = r"(?:\.(?:json|ya?ml|toml|ini|cfg|conf|csv|tsv|xlsx?|ods|txt|xml|properties|plist|pickle|pkl|dat))"
_FOLDERS = r"(?:^|/)(?:\.(?:ssh|aws|azure|gnupg|kube|docker|secrets|password-store)|\.config/(?:gcloud|gh|rclone))/"
# Projects also keep code and manuals about secrets in folders of these names.
_FOLDERS_OF_DATA = rf"(?:^|/)(?:secrets|credentials|\.auth)/(?:[\w-]+|[^/]+{_DATA})$"
_NAMES = (
    r"\.env(?:[._-].*|rc)?|.*\.env|\.dev\.vars(?:\..*)?|\.flaskenv|\.secrets?(?:\..*)?",
    r"id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]+)?|ssh_host_\w+_key",
    r".*\.(?:key|p8|p12|pfx|jks|keystore|keytab|ppk|kdbx|ovpn|publishsettings|secret|token)",
    r".*\.(?:tfstate(?:\.\d+)?|tfvars(?:\.json)?)|\.terraformrc|terraform\.rc|credentials\.tfrc\.json",
    r"[._]netrc|\.authinfo|\.(?:npm|pypi)rc|\.pgpass|pgpass\.conf|\.my(?:login)?\.cnf|\.ht(?:passwd|digest)",
    r"\.git-credentials|\.dockercfg|\.dockerconfigjson|\.s3cfg|\.passwd-s3fs|\.boto|rclone\.conf|\.databrickscfg",
    r"\.vault[_-](?:token|pass(?:word)?)(?:\.txt)?|(?:.*[._-])?kubeconfig(?:\.ya?ml|\.json)?",
    r"\.(?:bash|zsh|psql|mysql|python|node_repl)_history",
    rf"(?:.*[._-])?(?:secrets?|credentials|creds)(?:[._-](?:local|dev|test|staging|prod|production))?{_DATA}",
    rf"\.?(?:secrets|credentials|token)|(?:passwords|cookies)\.(?:txt|[ct]sv|xlsx?|ods)|api[_-]?keys?{_DATA}",
    r"(?:(?:access|refresh|auth|oauth|api)[_-])?token\.(?:json|txt|pickle)|.*_accesskeys\.csv",
    r"client_secret.*\.json|service[_-]?account(?:[_-]?key)?\.json|.*firebase-adminsdk.*\.json|storage[_-]?state\.json",
)
_BACKUP = r"(?:[._-](?:bak|backup|old|orig|save)|~)$"
# Templates tell a newcomer what to set, and a real value in one is still masked. A Helm template
# or a workflow named `secrets.yaml` holds no secrets itself.
_HARMLESS = (
    r"(?:^|[/._-])(?:example|sample|template|tmpl|tpl|dist|schema)(?:[._-][^/]*)?$"
    r"|(?:^|/)(?:templates|\.github/workflows)/[^/]+\.ya?ml$|(?:^|/)(?:readme|license|makefile)(?:\.\w+)?$"
)

_CODE_OR_MANUAL = (
    r"(?i)\.(?:py[iw]?|[cm]?[jt]sx?|go|rs|java|kt|scala|swift|cs|[ch](?:c|h|pp|xx)?|rb|php|pl|lua|sh|ps1|sql|tf"
    r"|mdx?|markdown|rst|adoc|org|x?html?|pdf|ipynb)$"
)
# JSON with one of these sets of keys at its top: browser state, cloud accounts, Terraform state, logins, OAuth tokens.
_JSON_SHAPES = (
    {"cookies", "origins"},
    {"private_key", "client_email"},
    {"refresh_token", "client_secret"},
    {"terraform_version", "lineage"},
    {"auths"},
    {"clusters", "contexts", "users"},
    {"name", "value", "domain", "path"},
)
_KUBECONFIG_KEYS = {"apiVersion", "kind", "clusters", "contexts", "current-context", "preferences", "users"}
_KEY_STORE = r"PuTTY-User-Key-File-|# (?:Netscape )?HTTP Cookie File"
_PASSWORD_IN_OTHER_LANGUAGES = {"passwort", "kennwort", "mot de passe", "contraseña", "пароль", "密码", "パスワード"}
PASSWORD_COLUMNS = {"password", "login_password", "secret access key", *_PASSWORD_IN_OTHER_LANGUAGES}
# What a key file holds beside its key: certificates, headers, footers and escapes.
_BESIDE_KEY = (
    r"(?s)-----BEGIN ([A-Z ]{0,20}(?:CERTIFICATE|PUBLIC KEY|PARAMETERS))-----[^-]*+-----END \1-----"
    r"|-{4,5} ?(?:BEGIN|END) [A-Z\d ]{1,40}-{4,5}|\\{1,4}n|&#\d+;"
    r"|(?m:^ {0,9}(?:Proc-Type|DEK-Info|Version|Comment|Bag Attributes|Key Attributes|localKeyID|friendlyName"
    r"|subject=|issuer=|# created|# public key)[^\n]*)"
)
# The last words of the fields that stand beside a secret only to say whose it is.
_LOGIN_WORD = (
    r"account|at|auth|client|email|endpoint|expires|expiry|host|id|in|key|login|machine|name|output|password|port"
    r"|profile|region|scopes?|secret|server|tenant|token|type|uri|url|user|username"
)
_FIELD = r"""(?:^|[{,])[ \t]{0,40}(?:export )?["']?([\w.-]{1,80})["']?[ \t]{0,40}[:=][ \t"']{0,40}(\0?)"""
_NOT_A_FIELD = r"\s*(?:[#;].*|\[[^\]]*\]|[{}\[\],-]*)\s*"
# Too like a word to be masked in other text, but a password in a file that holds only logins.
_PLAIN_PASSWORD = r"""(?i:pass(?:word|wd|phrase)|pwd)["']? ?[:=] ?["']?([a-z-]{8,}|\d{6,})(?![^\s"'])"""
_LARGEST_LOGIN_FILE = 2**16


def has_credentials_name(path: str) -> bool:
    """`path` has forward slashes. With one at its end it names a folder: true if nothing in it may be kept."""
    path = path.lower()
    if compiled(_FOLDERS).search(path):
        return True
    if compiled(_HARMLESS).search(path):
        return False
    path = compiled(_BACKUP).sub("", path)
    name = path.rpartition("/")[2]
    return bool(compiled("|".join(_NAMES)).fullmatch(name) or compiled(_FOLDERS_OF_DATA).search(path))


def is_credentials_file(path: str, text: str) -> bool:
    """Judge by content. The path only spares code and manuals from being taken for a list of logins."""
    text = text.removeprefix("\ufeff").strip()
    if _is_credentials_json(text) or _is_kubeconfig(text) or _is_login_table(text) or compiled(_KEY_STORE).match(text):
        return True
    if len(text) > _LARGEST_LOGIN_FILE:
        return False
    is_data = not compiled(_CODE_OR_MANUAL).search(path)
    words = compiled(_PLAIN_PASSWORD).finditer(text if is_data else "")
    plain = [word.span(1) for word in words if not is_placeholder(word[1])]
    if not (secrets := merged(find_secrets(text) + plain)):
        return False
    # Each secret becomes a NUL, so that the patterns below can see where one stood.
    rest = replaced(text, secrets, lambda _: "\0")
    if not re.search(r"[^\W_]{2}", compiled(_BESIDE_KEY).sub("", rest.replace("\0", " "))):
        return True
    return is_data and _is_list_of_logins(rest)


def _is_credentials_json(text: str) -> bool:
    if not text.startswith(("{", "[")):
        return False
    try:
        top = json.loads(text)
    except (ValueError, RecursionError):
        return False
    if isinstance(top, dict) and len(top) == 1:
        top = next((top[wrapper] for wrapper in ("installed", "web", "cookies", "keys") if wrapper in top), top)
    return all(map(_is_credential, top)) if isinstance(top, list) and top else _is_credential(top)


def _is_credential(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    keys = item.keys()
    is_oauth_client = {"client_id", "client_secret", "token_uri"} <= keys
    return is_oauth_client or ("kty" in keys and bool({"d", "k"} & keys)) or any(each <= keys for each in _JSON_SHAPES)


def _is_kubeconfig(text: str) -> bool:
    if "clusters:" not in text:
        return False
    keys = {line.partition(":")[0] for line in text.splitlines() if line and line[0] not in " \t-#"}
    return {"clusters", "users"} <= keys <= _KUBECONFIG_KEYS


def _is_login_table(text: str) -> bool:
    """A password manager's export, or a cloud console's download."""
    header, *rows = text[:2000].lower().splitlines() or [""]
    columns = [column.strip('"') for column in header.split(",")]
    is_header = len(columns) > 1 and all(re.fullmatch(r"\w[\w ]{0,29}", column) for column in columns)
    return (
        is_header and bool(PASSWORD_COLUMNS.intersection(columns) and rows) and rows[0].count(",") >= len(columns) - 1
    )


def _is_login_name(name: str) -> bool:
    return any(compiled(_LOGIN_WORD).fullmatch(word) for word in words_of(name)[-1:])


def _is_list_of_logins(masked: str) -> bool:
    """Every line holds a secret or says whose it is. Any other setting makes it configuration, worth keeping."""
    for line in masked.splitlines():
        if compiled(_NOT_A_FIELD).fullmatch(line[:200].strip()):
            continue
        fields = compiled(_FIELD).findall(line)
        is_login = compiled(r"machine \S+ login \S+ password \0|\w+://\S*\0@\S+").fullmatch(line[:300].strip())
        if not is_login and not (fields and all(secret or _is_login_name(name) for name, secret in fields)):
            return False
    return True
