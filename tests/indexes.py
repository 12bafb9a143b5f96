"""Archives, and a package index on loopback that pip and npm can use."""

import base64
import hashlib
import io
import json
import os
import tarfile
import zipfile
from pathlib import Path

from helpers import Answer


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return data.getvalue()


def tarred(files, links=(), compression="gz"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}") as archive:
        for path, text in files.items():
            info = tarfile.TarInfo(path)
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
        for path, target in links:
            info = tarfile.TarInfo(path)
            info.type, info.linkname = tarfile.SYMTYPE, target
            archive.addfile(info)
    return data.getvalue()


def wheel(name, version, files, metadata=""):
    records = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return zipped(files | {f"{name}-{version}.dist-info/{path}": text for path, text in records.items()})


class Index:
    """Creating it makes it the only index that pip and npm know."""

    def __init__(self, site, monkeypatch):
        self.site = site
        self._npm_versions = {}
        for name in [name for name in os.environ if name.lower().startswith(("pip_", "npm_"))]:
            monkeypatch.delenv(name)
        for name, value in {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": site.url("/simple/"),
            "PIP_NO_CACHE_DIR": "1",
            "npm_config_registry": site.url("/npm/"),
            "npm_config_cache": str(Path("npm-cache").absolute()),
            "npm_config_fetch_retries": "0",
        }.items():
            monkeypatch.setenv(name, value)

    def add_file(self, name, file_name, data):
        self.serve(file_name, data)
        link = f'<a href="/files/{file_name}#sha256={hashlib.sha256(data).hexdigest()}">{file_name}</a>'
        self.site.routes[f"/simple/{name}/"] = self.site.routes.get(f"/simple/{name}/", "") + link

    def add_wheel(self, name, version, files, metadata=""):
        self.add_file(name, f"{name}-{version}-py3-none-any.whl", wheel(name, version, files, metadata))

    def add_npm(self, name, version, files, **manifest):
        manifest |= {"name": name, "version": version}
        data = tarred(
            {f"package/{path}": text for path, text in (files | {"package.json": json.dumps(manifest)}).items()}
        )
        self.serve(f"{name}-{version}.tgz", data)
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}"
        dist = {"tarball": self.site.url(f"/files/{name}-{version}.tgz"), "integrity": integrity}
        self._npm_versions[version] = manifest | {"dist": dist}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": self._npm_versions}
        self.site.routes[f"/npm/{name}"] = Answer(json.dumps(listing), type="application/json")

    def serve(self, file_name, data):
        self.site.routes[f"/files/{file_name}"] = Answer(data, type="application/octet-stream")

    def downloads(self):
        return [path.removeprefix("/files/") for path in self.site.requested() if path.startswith("/files/")]
