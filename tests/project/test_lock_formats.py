"""What each kind of lock file and manifest gives, seen through a dry run."""

import json
from pathlib import Path

import pytest
from helpers import write_tree
from lists import write_list

from kbstore import UsageError

PYPI, NPM = f"https://{'.'.join(['pypi', 'org'])}/simple", f"https://{'.'.join(['registry', 'npmjs', 'org'])}"
OTHER = "https://packages.example.com"
GIT = "https://git.example.com/team/forked.git"


@pytest.fixture
def read(kb, monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    monkeypatch.setattr("kbstore.project.packages.configured_indexes", lambda registry: {"": [""]})

    def read(files, **keys):
        write_tree(".", {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()})
        write_list({"lock": next(iter(files))} | keys)
        rows = kb.sync(dry_run=True)["sources"]
        return [
            each["address"] if each["status"] == "planned" else f"{each['status']} {each['source']}" for each in rows
        ]

    return read


def uv_package(name, version, source=f'registry = "{PYPI}"', rest=""):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ {source} }}\n{rest}\n'


UV_LOCK = "".join(
    [
        'version = 1\n[manifest]\nmembers = ["app", "core"]\n',
        uv_package(
            "app",
            "1",
            'virtual = "."',
            'dependencies = [{name = "core"}, {name = "split", version = "1.9"}, {name = "split", version = "1.10"},'
            '{name = "forked"}, {name = "inner"}, {name = "near"}]\n'
            '[package.optional-dependencies]\nx = [{name = "extra"}]\n'
            '[package.dev-dependencies]\ndev = [{name = "checker"}]',
        ),
        uv_package("core", "1", 'editable = "packages/core"', 'dependencies = [{name = "deep"}]'),
        uv_package("split", "1.9", rest='dependencies = [{name = "indirect"}]'),
        uv_package("split", "1.10", rest=f'wheels = [\n    {{ url = "{OTHER}/a.whl", size = 1 }},\n]'),
        *(uv_package(name, "2.0") for name in ("extra", "checker", "deep", "indirect")),
        uv_package("forked", "1", f'git = "{GIT}#abc"'),
        uv_package("inner", "1", f'registry = "{OTHER}/simple"'),
        uv_package("near", "1", 'directory = "../near"'),
    ]
)


def test_uv(read):
    assert read({"uv.lock": UV_LOCK}) == [
        *("pypi:split==1.10", "skipped forked", "skipped inner", "skipped near"),
        *("pypi:extra==2.0", "pypi:checker==2.0", "pypi:deep==2.0"),
    ]


def test_only_and_skip(read, kb):
    assert read({"uv.lock": UV_LOCK}, only=["Split", "*e*", "absent"], skip=["*r", "f*"]) == [
        *("pypi:split==1.10", "pypi:extra==2.0", "pypi:deep==2.0")
    ]
    assert kb.sync(dry_run=True)["notes"] == ["uv.lock has no direct dependency absent, which `only` names."]


POETRY_PROJECT = f"""
[tool.poetry]
name = "app"
source = [{{name = "ours", url = "{OTHER}/simple", priority = "explicit"}}]
[tool.poetry.dependencies]
python = "^3.11"
Web_Kit = "^0.4.2"
forked = {{git = "{GIT}"}}
inner = {{version = "1.0", source = "ours"}}
[tool.poetry.group.dev.dependencies]
checker = "~2.1"
"""


def test_poetry(read):
    lock = f"""
        [[package]]\nname = "web-kit"\nversion = "0.4.7"
        [[package]]\nname = "indirect"\nversion = "1"
        [[package]]\nname = "forked"\nversion = "1"\nsource = {{type = "git", url = "{GIT}"}}
        [[package]]\nname = "inner"\nversion = "1.0"\nsource = {{type = "legacy", url = "{OTHER}/simple"}}
        [metadata]\nlock-version = "2.1"
    """
    manifest = f'{POETRY_PROJECT}backport = {{version = "*", python = "<3.8"}}'
    assert read({"poetry.lock": lock, "pyproject.toml": manifest}) == [
        *("pypi:web-kit==0.4.7", "skipped forked", "skipped inner", "failed checker")
    ]


def test_pylock(read):
    def package(name, rest):
        return f'[[packages]]\nname = "{name}"\n{rest}\n'

    def release(name, host):
        wheel = f'{{url = "{host}/{name}-1.0-py3-none-any.whl", hashes = {{sha256 = "00"}}}}'
        return package(name, f'version = "1.0"\nwheels = [{wheel}]')

    lock = 'lock-version = "1.0"\ncreated-by = "test"\n' + release("web", PYPI) + release("inner", OTHER)
    lock += release("indirect", PYPI) + package("near", 'directory = {path = "../near"}')
    assert read({"pylock.toml": lock}) == ["pypi:web==1.0", "skipped inner", "pypi:indirect==1.0", "skipped near"]
    manifest = '[project]\nname = "app"\ndependencies = ["web>=1"]'
    assert read({"pylock.toml": lock, "pyproject.toml": manifest}) == ["pypi:web==1.0"]


def test_manifests_without_a_lock(read, kb):
    assert read({"pyproject.toml": POETRY_PROJECT}) == [
        *("pypi:web-kit>=0.4.2,<0.5", "skipped forked", "skipped inner", "pypi:checker>=2.1,<2.2")
    ]
    assert "does not lock web-kit, checker" in kb.sync(dry_run=True)["notes"][0]
    root = f"""
        [project]\nname = "app"\ndependencies = ["web[fast]>=2; os_name == 'nt'", "Core", "near", "forked @ git+{GIT}"]
        [dependency-groups]\ndev = ["app[x]", "forked", {{include-group = "other"}}]
        [tool.uv]\nworkspace = {{members = ["libs/*"], exclude = ["libs/old"]}}\nsources = {{near = {{path = "../n"}}}}
    """
    members = {
        f"libs/{name}/pyproject.toml": f'project = {{name = "{name}", dependencies = ["{name}-dep==1"]}}'
        for name in ("core", "old")
    }
    assert read({"pyproject.toml": root} | members) == [
        "pypi:web>=2",
        "skipped near",
        "skipped forked",
        "pypi:core-dep==1",
    ]
    further = f'project = {{dependencies = ["web"]}}\n[[tool.uv.index]]\nurl = "{OTHER}/simple"'
    assert read({"pyproject.toml": further}) == ["skipped web"]


def test_requirements(read):
    compiled = (
        "-e .\n-r more/base.txt\n"
        "indirect==1.0 \\\n    --hash=sha256:00\n    # via\n    #   -c limits.txt\n    #   web\n"
        "layered==1.0\n    # via -r docs.txt\n"
        "web==2.0 ; python_version > '3' \\\n    --hash=sha256:00\n    # via\n    #   -r app.in\n    #   other\n"
        "old-style==3  # via web\n"
    )
    base = f"-r ../requirements.txt\n-c limits.txt\nOther>=1  # why\n-e git+{GIT}@main#egg=forked\n./libs/near\n"
    files = {"requirements.txt": compiled, "more/base.txt": base, "more/limits.txt": "other==1.5\nunused==1\n"}
    assert read(files) == ["pypi:other==1.5", "skipped forked", "skipped near", "pypi:web==2.0"]
    for option in (f"--extra-index {OTHER}", f"-i{OTHER}", f"--pre --index-url={OTHER}", "-f ./wheels"):
        assert read({"requirements.txt": f"web==1\n{option}\n"}) == ["skipped web"]
    assert read({"requirements.txt": f"-i {PYPI}\nweb==1\n"}) == ["pypi:web==1"]


ROOT = {
    "workspaces": ["packages/*"],
    "dependencies": {"old": "npm:web@^1", "web": "^2.0.0", "ui": "*", "forked": f"git+{GIT}", "@ours/inner": "1"},
    "devDependencies": {"near": "file:../near"},
    "peerDependencies": {"absent": "*"},
}
MEMBER = {"name": "ui", "dependencies": {"web": "2.0.0"}}
WORKSPACE = {"package.json": ROOT, "packages/ui/package.json": MEMBER, ".npmrc": f"@ours:registry={OTHER}\n"}
NPM_LOCK = {
    "lockfileVersion": 3,
    "packages": {
        "": ROOT,
        "packages/ui": MEMBER,
        "../near": {"dependencies": {"indirect": "1"}},
        "node_modules/old": {"name": "web", "version": "1.5.0"},
        "node_modules/web": {"version": "2.1.0", "resolved": f"{NPM}/web/-/web-2.1.0.tgz"},
        "node_modules/indirect": {"version": "1.0.0"},
        "node_modules/ui": {"resolved": "packages/ui", "link": True},
        "node_modules/near": {"resolved": "../near", "link": True},
        "node_modules/forked": {"version": "1.0.0", "resolved": f"git+{GIT}#abc"},
        "node_modules/@ours/inner": {"version": "1.0.0", "resolved": f"{OTHER}/inner.tgz"},
        "packages/ui/node_modules/web": {"version": "2.0.0"},
    },
}
PNPM_LOCK = f"""lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      old: {{specifier: 'npm:web@^1', version: web@1.5.0}}
      web: {{specifier: 'catalog:', version: 2.1.0(@types/peer@3.0.0)}}
      ui: {{specifier: 'workspace:*', version: 'link:packages/ui'}}
      forked: {{specifier: 'git+{GIT}', version: 'git+{GIT}#abc'}}
      '@ours/inner': {{specifier: '1', version: 1.0.0}}
    devDependencies:
      near: {{specifier: 'file:../near', version: 'file:../near'}}
  packages/ui:
    dependencies:
      web: {{specifier: 2.0.0, version: 2.0.0}}
packages:
""" + "".join(
    f"\n  {key}:\n    resolution: {{integrity: a}}\n"
    for key in ("'@ours/inner@1.0.0'", "web@1.5.0", "web@2.0.0", "web@2.1.0")
)
YARN_1 = "# yarn lockfile v1\n" + "".join(
    f'\n{key}:\n  version "{version}"\n  resolved "{address}"\n  dependencies:\n    version "^9"\n'
    for key, version, address in [
        ('"old@npm:web@^1"', "1.5.0", NPM),
        ('web@^2.0.0, "web@>=2.1 <3"', "2.1.0", NPM),
        ("web@2.0.0", "2.0.0", NPM),
        (f'"forked@git+{GIT}"', "1.0.0", f"git+{GIT}#abc"),
        ('"@ours/inner@1"', "1.0.0", f"{OTHER}/inner.tgz"),
        ('"near@file:../near"', "1.0.0", ""),
    ]
)
YARN_4 = "__metadata:\n  version: 8\n" + "".join(
    f'\n"{key}":\n  version: 0.0.0\n  resolution: "{resolution}"\n'
    for key, resolution in [
        ("old@npm:web@^1", "web@npm:1.5.0"),
        ("web@npm:^2.0.0, web@npm:^2.1.0", "web@npm:2.1.0"),
        ("web@npm:2.0.0", "web@patch:web@npm%3A2.0.0#./fix.patch"),
        (f"forked@git+{GIT}", f"forked@{GIT}#commit=abc"),
        ("@ours/inner@npm:1", "@ours/inner@npm:1.0.0"),
        ("near@file:../near::locator=app", "near@file:../near#../near::hash=1"),
    ]
)


@pytest.mark.parametrize(
    "lock",
    [{"package-lock.json": NPM_LOCK}, {"pnpm-lock.yaml": PNPM_LOCK}, {"yarn.lock": YARN_1}, {"yarn.lock": YARN_4}],
)
def test_a_javascript_workspace(read, lock):
    assert read(lock | WORKSPACE) == [
        *("npm:web@2.1.0", "skipped forked", "skipped @ours/inner", "skipped near", "npm:web@1.5.0", "npm:web@2.0.0")
    ]


def test_older_javascript_locks_and_none(read):
    manifest = {"package.json": {"dependencies": {"web": "^2", "forked": "team/forked"}}}
    first = {"web": {"version": "2.1.0"}, "forked": {"version": "github:team/forked#abc"}}
    fifth = "lockfileVersion: 5.4\ndependencies:\n  web: 2.1.0_peer@1.0.0\n  forked: example.com/team/forked/abc\n"
    sixth = "lockfileVersion: '6.0'\ndependencies:\n  web: {specifier: ^2, version: 2.1.0(peer@1.0.0)}\n"
    for lock in (
        {"package-lock.json": {"lockfileVersion": 1, "dependencies": first}},
        {"pnpm-lock.yaml": f"{fifth}packages:\n  /web/2.1.0_peer@1.0.0:\n    dev: false\n"},
    ):
        assert read(lock | manifest) == ["npm:web@2.1.0", "skipped forked"]
    assert read({"pnpm-lock.yaml": f"{sixth}packages:\n  /web@2.1.0(peer@1.0.0):\n    dev: false\n"}) == [
        "npm:web@2.1.0"
    ]
    assert read({"pnpm-lock.yaml": sixth}) == ["failed web"]
    assert read(manifest) == ["npm:web@^2", "skipped forked"]
    assert read(manifest | {"home/.yarnrc.yml": f"npmRegistryServer: {OTHER}"}) == ["skipped web", "skipped forked"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"Cargo.lock": ""}, "not a kind of lock file that kbstore reads; it reads uv.lock"),
        ({"uv.lock": UV_LOCK[:150]}, "uv.lock is not valid TOML"),
        ({"uv.lock": UV_LOCK.replace("version = 1", "version = 2", 1)}, "only version 1"),
        ({"uv.lock": "version = 1\npackage = [3]"}, "is damaged"),
        ({"uv.lock": UV_LOCK.replace('"extra"', '"extra/x"')}, "'extra/x' is not valid"),
        ({"uv.lock": UV_LOCK.replace('"2.0"', '"../x"')}, "'extra' is not valid"),
        ({"poetry.lock": ""}, "'metadata' is missing"),
        ({"pylock.toml": 'lock-version = "2.0"'}, "not valid"),
        ({"requirements.txt": "a==1\n<<<<<<< ours\n"}, "merge conflict"),
        ({"requirements.txt": "a==1\nhunter2 is secret\n"}, "line 2 of requirements.txt is not a requirement"),
        ({"requirements.txt": "-r absent.txt"}, "there is no file absent.txt"),
        ({"requirements.txt": "-r ../private.txt"}, "if you trust it, give --allow"),
        ({"package-lock.json": "[" * 100_000}, "nested too deep"),
        ({"package-lock.json": {"lockfileVersion": 4}}, "only versions 1 to 3"),
        ({"package.json": {"dependencies": {"-g": "1.0.0"}}}, "'-g' is not valid"),
        ({"package.json": {"workspaces": ["/*"]}}, "if you trust it, give --allow"),
        ({"pnpm-lock.yaml": "a: !!python/object/apply:os.getcwd []"}, "not valid YAML"),
        ({"yarn.lock": ""}, "lacks the header"),
    ],
)
def test_a_broken_or_unknown_lock_is_a_clear_error(read, files, message):
    with pytest.raises(UsageError, match=f"kbstore.toml: lock {next(iter(files))}: .*{message}") as raised:
        read(files)
    assert "hunter2" not in str(raised.value)


def test_a_login_in_a_lock_is_never_shown(read, kb):
    lines = "a @ git+https://me:hunter2@git.example.com/a\nhttps://example.com/b-1.zip?token=hunter2\nc==1\n"
    read({"requirements.txt": f"{lines}-i https://me:hunter2@packages.example.com\n"})
    report = json.dumps(kb.sync(dry_run=True))
    assert ("hunter2" in report, "git.example.com/a" in report) == (False, True)


def test_a_registry_that_is_set_in_a_folder_above_counts(read):
    files = {"web/package.json": {"dependencies": {"@ours/inner": "1.0.0", "open": "1.0.0"}}}
    files[".yarnrc.yml"] = f"npmScopes:\n  ours:\n    npmRegistryServer: {OTHER}\n"
    assert read(files) == ["skipped @ours/inner", "npm:open@1.0.0"]
