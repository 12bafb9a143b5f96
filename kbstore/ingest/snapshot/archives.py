"""List the files of a wheel, zip or tar archive. They are read in memory, so none can land outside a folder."""

import bz2
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from packaging.utils import canonicalize_name

from kbstore.core.text import one_line, storable
from kbstore.errors import ContentError
from kbstore.extract.formats.table import MB, file_format
from kbstore.extract.secrets.credential_files import has_credentials_name
from kbstore.ingest.snapshot import builds, exclusions, manuals
from kbstore.ingest.snapshot.path_filter import PathFilter, is_zip
from kbstore.ingest.snapshot.trees import DEEPEST_FOLDER, Entry, Skipped, checked_entry

MOST_MEMBERS = 100_000
LARGEST_UNPACKED = 2048 * MB
_LARGEST_READ = 64 * MB
_LONG_HEADERS = 16 * MB
_SUFFIX = re.compile(r"\.(?:whl|zip|tar|tgz|tar\.(?:gz|bz2|xz))$", re.IGNORECASE)
_NAME_AND_VERSION = re.compile(r"(.+?)-v?(\d+\.\d.*)")
_REDUNDANT_SEGMENTS = re.compile(r"(?:^|(?<=/))\./|(?<=/)/")
_ADDED_BY_MACOS = re.compile(r"^__MACOSX/|(?:^|/)\.(?:_[^/]*|DS_Store)$")
_WHEEL_RECORDS = re.compile(r"[^/]+\.dist-info/(.*)")
_METADATA = ("METADATA", "PKG-INFO")
_EVERYTHING = PathFilter((), ())
_UNPACKING_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
)


class _Member(NamedTuple):
    path: str
    size: int
    read: Callable[[], bytes]
    reason_to_skip: str | None


def is_archive(file: Path) -> bool:
    return bool(_SUFFIX.search(file.name)) and file.is_file()


def name_and_release(file_name: str) -> tuple[str, str | None]:
    stem = _SUFFIX.sub("", file_name)
    if file_name.lower().endswith(".whl") and len(parts := stem.split("-")) > 4:
        return canonicalize_name(parts[0]), parts[1]
    match = _NAME_AND_VERSION.fullmatch(stem)
    return (match[1], match[2]) if match else (stem, None)


def release_in(target: str) -> str | None:
    """Return the version in an archive's file name, if `target` is an archive."""
    return name_and_release(Path(target).name)[1] if _SUFFIX.search(target) else None


def archive_entries(file: Path, shown_as: str, path_filter: PathFilter = _EVERYTHING) -> Iterator[Entry | Skipped]:
    """List what is worth storing of an archive, with one copy of each script."""
    with _members_by_path(file, shown_as) as members:
        wanted = {path: member for path, member in members.items() if path_filter.is_wanted(path)}
        reasons = _reasons_to_skip(wanted, path_filter)
        for path, member in members.items():
            if path in _METADATA and not _reason_to_skip(path, member):
                has_readme = any(manuals.is_readme(each) and not members[each].reason_to_skip for each in members)
                yield from path_filter.apply(_metadata_entries(path, member, with_readme=not has_readme))
            elif path in wanted:
                yield _entry(path, member, reasons[path])


def manual_entries(file: Path, shown_as: str, path_filter: PathFilter) -> Iterator[Entry | Skipped]:
    """List only the README, changelog and docs folder of a source archive."""
    with _members_by_path(file, shown_as) as members:
        for path in filter(path_filter.is_wanted, sorted(manuals.manual_paths(members))):
            yield _entry(path, members[path], _reason_to_skip(path, members[path]))


def document_entries(
    file: Path, path: str, path_filter: PathFilter, *, is_asked_for: bool
) -> Iterator[Entry | Skipped]:
    """List the documents of an archive that lies at `path` in a tree. An archive inside it is not opened."""
    with _members_by_path(file, "it") as members:
        # The rules for folders apply to the archive's name too, as in `secrets.zip`.
        folder = _SUFFIX.sub("/", path)
        reasons = {each: _reason_to_skip(folder + each, member) for each, member in members.items()}
        # An export's attachments may have any name, or none, so only known formats are counted.
        known = [each for each in members if not reasons[each] and file_format(each).name]
        documents = {each for each in known if file_format(each).is_document}
        # Tables come along with a wiki's pages, but by themselves they are data.
        prose = [each for each in documents if file_format(each).name != "csv"]
        if 2 * len(prose) <= len(known) and not is_asked_for:
            # Notion wraps the parts of an export in another zip.
            is_wrapper = members and all(map(is_zip, members))
            yield Skipped(
                path, "zip of zips: unpack the outer one" if is_wrapper else "zip that is not mostly documents"
            )
            return
        for each, member in members.items():
            if path_filter.is_wanted(inner := f"{path}/{each}"):
                is_kept = is_asked_for or each in documents
                yield _entry(inner, member, reasons[each] or (None if is_kept else "in a zip, and not a document"))


@contextmanager
def _members_by_path(file: Path, shown_as: str) -> Iterator[dict[str, _Member]]:
    """Open an archive. Each member is listed under the path that it would be stored at."""
    is_wheel = file.suffix.lower() == ".whl"
    try:
        opener = _zip_members if _first_bytes(file).startswith((b"PK\3\4", b"PK\5\6")) else _tar_members
        with opener(file) as listed:
            members = _within_limits(listed)
            top_folder = "" if is_wheel else _top_folder([each.path for each in members])
            by_path = {}
            for member in members:
                path = member.path.removeprefix(top_folder)
                if is_wheel and (record := _WHEEL_RECORDS.fullmatch(path)):
                    # The rest of a wheel's own records are for installers.
                    if record[1] == "METADATA":
                        by_path["METADATA"] = member
                elif exclusions.VERSION_CONTROL.isdisjoint(path.split("/")):
                    by_path[path] = member
            yield by_path
    except ContentError as error:
        raise ContentError(f"{shown_as} {error}") from None
    except _UNPACKING_ERRORS as error:
        raise ContentError(f"{shown_as} cannot be unpacked: {one_line(str(error), 200) or 'it is cut short'}") from None


def _first_bytes(file: Path) -> bytes:
    """Read four bytes. Two would mistake a tar that starts with `PKG-INFO` for a zip."""
    with file.open("rb") as stream:
        return stream.read(4)


def _within_limits(listed: Iterator[_Member]) -> list[_Member]:
    """Check the limits and normalise the paths. Of two members with one path the later wins, as in unpacking."""
    members, size = {}, 0
    for count, member in enumerate(listed, 1):
        size += member.size
        if count > MOST_MEMBERS or size > LARGEST_UNPACKED:
            raise ContentError(f"holds over {MOST_MEMBERS:,} files or {LARGEST_UNPACKED // MB:,} MB")
        path = _REDUNDANT_SEGMENTS.sub("", storable(member.path).replace("\\", "/"))
        if not path.endswith("/") and path not in ("", ".") and not _ADDED_BY_MACOS.search(path):
            members[path] = member._replace(path=path)
    return [members[path] for path in sorted(members)]


def _top_folder(paths: list[str]) -> str:
    """Find a folder that holds everything, such as `tool-1.0/`. It is dropped, so that releases share paths."""
    tops = {path[: path.find("/") + 1] for path in paths if not _leads_outside(path)}
    return tops.pop() if len(tops) == 1 else ""


def _leads_outside(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/" or ".." in path.split("/")


def _reasons_to_skip(members: Mapping[str, _Member], path_filter: PathFilter) -> dict[str, str | None]:
    reasons = {
        path: _reason_to_skip(path, each, is_asked_for=path_filter.names(path)) for path, each in members.items()
    }
    if path_filter.has_include:
        return reasons
    files = {
        path: builds.ArchivedFile(member.size, member.read)
        for path, member in members.items()
        if not (reasons[path] and _reason_to_skip(path, member, is_asked_for=True))
    }
    return reasons | builds.choose_copies(files, {path for path in files if reasons[path]})


def _reason_to_skip(path: str, member: _Member, *, is_asked_for: bool = False) -> str | None:
    if _leads_outside(member.path):
        return "outside the archive's folder"
    # The top folder is not part of `path`, and may be one such as `.ssh`.
    if has_credentials_name(member.path):
        return "secret"
    if path.count("/") > DEEPEST_FOLDER:
        return f"nested over {DEEPEST_FOLDER} folders deep"
    name = "markdown" if path in _METADATA else file_format(path).name
    return member.reason_to_skip or exclusions.reason_to_skip_member(path, member.size, name, is_asked_for=is_asked_for)


def _entry(path: str, member: _Member, reason: str | None) -> Entry | Skipped:
    return Skipped(path, reason) if reason else checked_entry(path, file_format(path).name, member.read())


def _metadata_entries(path: str, member: _Member, *, with_readme: bool) -> Iterator[Entry]:
    data = member.read()
    if not re.match(rb"(?:Metadata-Version|Name):", data):
        yield Entry(path, file_format(path).name, data)
        return
    headers, readme_path, readme = manuals.split_metadata(data)
    yield Entry(path, "text", headers)
    if readme and with_readme:
        yield Entry(readme_path, file_format(readme_path).name, readme)


@contextmanager
def _zip_members(file: Path) -> Iterator[Iterator[_Member]]:
    def read(info: zipfile.ZipInfo) -> bytes:
        with archive.open(info) as stream:
            return stream.read(info.file_size + 1)

    def problem(info: zipfile.ZipInfo) -> str | None:
        if stat.S_ISLNK(info.external_attr >> 16):
            return "symbolic link"
        # zipfile limits how much it unpacks at once only for these two methods. Bit 1 marks an encrypted member.
        is_plain = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and not info.flag_bits & 1
        return None if is_plain else "encrypted, or compressed in an unusual way"

    with zipfile.ZipFile(file) as archive:
        yield (_Member(_name(each), each.file_size, partial(read, each), problem(each)) for each in archive.infolist())


def _name(info: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without the flag that says so, and zipfile then reads them as code page 437."""
    try:
        return info.filename if info.flag_bits & 0x800 else info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


class _BoundedReader(io.BufferedReader):
    """Limits each read, because tarfile reads a header whole, whatever size it claims."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _LARGEST_READ:
            raise ContentError(f"has a header of over {_LARGEST_READ // MB} MB")
        return super().read(size)


@contextmanager
def _tar_members(file: Path) -> Iterator[Iterator[_Member]]:
    def member(info: tarfile.TarInfo) -> _Member:
        def read() -> bytes:
            stream = archive.extractfile(info)
            return stream.read(info.size) if stream else b""

        problem = "symbolic link" if info.issym() or info.islnk() else None if info.isreg() else "not a regular file"
        return _Member(f"{info.name}/" if info.isdir() else info.name, info.size, read, problem)

    with TemporaryFile(buffering=0) as plain:
        _decompress(file, plain)
        plain.seek(0)
        with tarfile.open(fileobj=_BoundedReader(plain), mode="r:") as archive:
            yield map(member, _with_small_headers(archive))


def _with_small_headers(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Limit the size of the headers, which tarfile keeps in memory. An ordinary one takes at most four blocks."""
    excess = 0
    for info in archive:
        excess += max(0, info.offset_data - info.offset - 4 * tarfile.BLOCKSIZE)
        if excess > _LONG_HEADERS:
            raise ContentError(f"has over {_LONG_HEADERS // MB} MB of headers")
        yield info


def _decompress(file: Path, target: IO[bytes]) -> None:
    kinds = {b"\x1f\x8b\x08": gzip.GzipFile, b"BZh": bz2.BZ2File, b"\xfd7z": lzma.LZMAFile}
    opener = kinds.get(_first_bytes(file)[:3], io.FileIO)
    with opener(file) as stream:
        while piece := stream.read(MB):
            target.write(piece)
            if target.tell() > LARGEST_UNPACKED:
                raise ContentError(f"unpacks to over {LARGEST_UNPACKED // MB:,} MB")
