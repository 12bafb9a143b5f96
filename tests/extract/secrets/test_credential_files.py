import json
import time
from base64 import b64encode
from random import Random

import pytest

from kbstore.extract.secrets.credential_files import has_credentials_name, is_credentials_file

VALUE = Random(1).randbytes(20).hex()
BODY = b64encode(Random(2).randbytes(200)).decode()
KEY = "-----BEGIN PRIVATE " + f"KEY-----\n{BODY}\n-----END PRIVATE " + "KEY-----\n"
CERTIFICATE = f"-----BEGIN CERTIFICATE-----\n{BODY}\n-----END CERTIFICATE-----\n"
COOKIE = {"name": "sid", "value": "1", "domain": "h.test", "path": "/"}
KUBECONFIG = f"apiVersion: v1\nkind: Config\nclusters:\n- name: a\nusers:\n- name: a\n  user:\n    token: {VALUE}\n"

CREDENTIAL_NAMES = """
    secrets.yaml .streamlit/secrets.toml credentials.csv client_secret_1.json token.json a/terraform.tfstate.backup
    kubeconfig prod.kubeconfig .vault-token .s3cfg .my.cnf .dev.vars storage_state.json playwright/.auth/user.json
    .env .env.local prod.env .env.bak .ENV id_rsa id_ed25519_work server.key .npmrc .netrc credentials a.tfvars
    secrets.prod.yml secrets.yaml~ home/.ssh/ .ssh/config .aws/README.md .config/gcloud/ secrets/db_password
"""
OTHER_NAMES = """
    secrets.py token.go credentials.ts docs/secrets.md secrets/ secrets/store.go secrets/README credentials/index.html
    .env.example .env.local.sample example.env secrets.example.yaml a.tfvars.template chart/templates/secrets.yaml
    .github/workflows/secrets.yml id_rsa.pub ca.pem tokens.json locales/en/auth.json kubeconfig.go environment.yml
"""


@pytest.mark.parametrize("path", CREDENTIAL_NAMES.split())
def test_names_of_credentials(path):
    assert has_credentials_name(path)


@pytest.mark.parametrize("path", ["", *OTHER_NAMES.split()])
def test_names_of_code_manuals_and_templates(path):
    assert not has_credentials_name(path)


CREDENTIALS = {
    "storage state": json.dumps({"cookies": [COOKIE], "origins": []}),
    "cookie export": "\ufeff" + json.dumps([COOKIE, COOKIE], indent=2),
    "cookie jar": "# Netscape HTTP Cookie File\nh.test\tFALSE\t/\tFALSE\t0\tsid\t1\n",
    "service account": json.dumps({"type": "service_account", "private_key": KEY, "client_email": "a@h.test"}),
    "OAuth client": json.dumps({"installed": {"client_id": "a", "client_secret": VALUE, "token_uri": "b"}}),
    "Terraform state": json.dumps({"version": 4, "terraform_version": "1.5.0", "lineage": "a", "resources": []}),
    "web keys": json.dumps({"keys": [{"kty": "EC", "d": VALUE}]}),
    "kubeconfig": KUBECONFIG,
    "key": KEY,
    "key and certificate": CERTIFICATE + KEY,
    "key cut short": KEY[:150],
    "token": "gh" + f"p_{VALUE[:36]}\n",
    "password export": "name,url,username,password\nShop,https://h.test,me,plum\n",
}
LOGINS = [
    f"[default]\naws_access_key_id = a\naws_secret_access_key = {VALUE}\nregion = eu-west-1\n",
    f"# Staging\nexport DB_USER=me\nexport DB_PASSWORD={VALUE}\n",
    json.dumps({"access_token": VALUE, "token_type": "Bearer", "expires_in": 3600}),
    f"machine h.test login me password {VALUE}\n",
    json.dumps({"username": "me", "password": "sunflower"}),
    "user: me\npassword: plum-horse-battery-staple\n",
]
OTHERS = {
    "empty.txt": "",
    "ca.pem": CERTIFICATE,
    "keys.py": f'KEY = """{KEY}"""\n',
    "settings.py": f'API_KEY = "{VALUE}"\n',
    "guide.md": f"# Keys\n\nA key looks like this:\n\n```\n{KEY}```\n",
    "cluster.md": f"# Access\n\nSave this:\n\n```yaml\n{KUBECONFIG}```\n",
    "notes.txt": f"Restart the queue before you deploy.\npassword: {VALUE}\n",
    "chinese.txt": f"部署之前请先重启队列\n{KEY}",
    "config.yaml": f"retries: 3\npassword: {VALUE}\n",
    "config.json": json.dumps({"retries": 3, "password": VALUE}),
    ".env.example": "DB_USER=me\nDB_PASSWORD=changeme\n",
    "labels.json": json.dumps({"cookies": "Cookies", "password": "Password"}),
    "public.json": json.dumps({"keys": [{"kty": "EC", "x": VALUE}]}),
    "fields.txt": "user, password\nare the two fields, both required.\n",
    "deep.json": "[" * 100_000,
}


@pytest.mark.parametrize("kind", CREDENTIALS)
@pytest.mark.parametrize("path", ["data", "notes.md"])
def test_nothing_but_credentials_under_any_name(kind, path):
    assert is_credentials_file(path, CREDENTIALS[kind])


@pytest.mark.parametrize("text", LOGINS)
def test_a_list_of_logins(text):
    assert is_credentials_file("work.txt", text)


@pytest.mark.parametrize("path", OTHERS)
def test_a_file_with_more_to_say_is_kept(path):
    assert not is_credentials_file(path, OTHERS[path])


@pytest.mark.parametrize("unit", [" ", "\n", ",", "{a", "-", "-----BEGIN CERTIFICATE-----", "#", "\\"])
def test_hostile_text_takes_little_time(unit):
    started = time.process_time()
    is_credentials_file("a", f"password={VALUE}\n{unit * (60_000 // len(unit))}.")
    assert time.process_time() - started < 1
