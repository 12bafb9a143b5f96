import json
from pathlib import Path


def write_list(*tables, path="kbstore.toml"):
    def value(each):
        return json.dumps(each).replace('": ', '" = ')

    lines = (f"[[source]]\n{''.join(f'{key} = {value(each)}{chr(10)}' for key, each in t.items())}" for t in tables)
    Path(path).write_text("".join(lines))


def states(report):
    return [each["action"] if each["status"] == "finished" else each["status"] for each in report["sources"]]
