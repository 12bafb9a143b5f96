"""Read pip's requirements files, with those that they include."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from kbstore.errors import ContentError
from kbstore.project.locks.dependency import Dependency, other_index
from kbstore.project.locks.folder import LockFolder

_MOST_FILES = 100
_OPTION = re.compile(r"(--[\w-]+|-\w)[ \t=]*(\S*)")
# pip takes any start of a long option for the option, so `--extra-index` is `--extra-index-url`.
_INDEX_OPTION = re.compile(r"-[if]|--(?:i|ex|f|py)[\w-]*")
_ARCHIVE = re.compile(r"\.(?:whl|zip|tgz|tar(?:\.\w+)?)$")
_ADDRESS = re.compile(r"[./\\~$]|[\w+]+:|[\w.-]+[/\\]")
# pip-compile and uv say after each line what asked for it, in one comment or in an indented list of them.
_VIA = re.compile(r"# via\b(.*(?:\n[ \t]+#  .*)*)")


def parse_requirement(text: str) -> Dependency | None:
    """Return None for a text that is not a requirement. A bare path or URL is named after its last part."""
    address = text.partition(";")[0].strip()
    if _ADDRESS.match(text) or (_ARCHIVE.search(address) and "@" not in address):
        egg = re.search(r"[#&]egg=([\w.-]+)", address)
        last = re.split(r"[?#\[]", address)[0].rstrip("/").rpartition("/")[2]
        name = egg[1] if egg else re.split(r"@|\.git\b|-\d", last)[0]
        return Dependency(canonicalize_name(name) if name.strip(".") else name, address=address)
    try:
        found = Requirement(text)
    except InvalidRequirement:
        return None
    name, wanted = canonicalize_name(found.name), str(found.specifier) or None
    return Dependency(name, wanted, address=found.url, is_conditional=bool(found.marker))


@dataclass
class _Requirements:
    folder: LockFolder
    # Each requirement, with what asked for it where the file says so.
    listed: list[tuple[Dependency, list[str]]] = field(default_factory=list)
    constraints: dict[str, Dependency] = field(default_factory=dict)
    indexes: list[str] = field(default_factory=list)
    seen: set[tuple[str, bool]] = field(default_factory=set)

    def read(self, name: str, *, is_constraints: bool) -> None:
        if (name, is_constraints) in self.seen:
            return
        self.seen.add((name, is_constraints))
        if len(self.seen) > _MOST_FILES:
            raise ContentError(f"it includes over {_MOST_FILES} files")
        for number, line, via in _lines(self.folder.text(name)):
            option, value = found.groups() if (found := _OPTION.match(line)) else ("", "")
            if option in ("-r", "--requirement", "-c", "--constraint"):
                if "://" in value:
                    raise ContentError(f"line {number} of {name} includes a URL, and only files are read")
                included = os.path.normpath(os.path.join(os.path.dirname(name), value.strip("'\"")))
                self.read(included, is_constraints=is_constraints or option in ("-c", "--constraint"))
            elif option in ("", "-e", "--editable"):
                text = (value if _ADDRESS.match(value) else f"./{value}") if option else line.partition(" --")[0]
                # The line is not quoted, since it may hold a token.
                if not (dependency := parse_requirement(text.strip())):
                    raise ContentError(f"line {number} of {name} is not a requirement")
                if is_constraints:
                    self.constraints[dependency.name] = dependency
                else:
                    self.listed.append((dependency, via))
            else:
                options = (_OPTION.findall(each) for each in re.split(r"\s(?=-)", line))
                self.indexes += [
                    url.strip("'\"") for each in options for key, url in each if _INDEX_OPTION.fullmatch(key)
                ]


def read_requirements(folder: LockFolder, name: str) -> Iterator[Dependency]:
    found = _Requirements(folder)
    found.read(name, is_constraints=False)
    # With a further index, the file does not say which of them a package comes from.
    index = other_index(*found.indexes)
    packages = {each.name for each, _ in found.listed if not (each.address or "").startswith((".", "file:"))}
    # Where the inputs are .in files, any other input is a compiled one, which lists indirect dependencies too.
    has_inputs = any(each.endswith(".in") for _, via in found.listed for each in via)
    indirect = re.compile(r"-c .*|-r .*\.txt" if has_inputs else r"-c .*")
    for dependency, via in found.listed:
        is_direct = not via or any(
            canonicalize_name(each) not in packages and not indirect.fullmatch(each) for each in via
        )
        if is_direct and dependency.name.strip("."):
            limit = found.constraints.get(dependency.name, Dependency(""))
            is_decided = limit.wanted and limit.wanted.startswith("==")
            wanted = limit.wanted if is_decided else ",".join(filter(None, (dependency.wanted, limit.wanted)))
            yield Dependency(dependency.name, wanted or None, index, dependency.address or limit.address)


def _lines(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each logical line without its comment, with its number and what its `via` comment lists."""
    number = 1
    for block in re.split(r"(?<!\\)\n(?![ \t]+#)", text):
        line = re.split(r"(?:^|\s)#", block.replace("\\\n", " "), maxsplit=1)[0].replace("\t", " ").strip()
        if line:
            via = found[1] if (found := _VIA.search(block)) else ""
            yield number, line, [each.strip() for each in re.split(r"[#,]", via) if each.strip()]
        number += block.count("\n") + 1
