"""The text of docs/cli.md."""

from click.testing import CliRunner

from kbstore.cli import cli

INTRODUCTION = """\
# CLI reference

Written by `scripts/cli-reference`. A command's `--help` shows its usual options, and `--help-all` all of them.

## Every command

The file is the one that `--db` names, or else `KBSTORE_DB`. With neither, it is `kb.db` in this folder if there is one;
else the `kb.db` beside the nearest `kbstore.toml`, here or above; else `kb.db` here. `sync` looks for its list in the
folder of that `kb.db`.

The exit status is 0 when done (also with no answer found), 1 on failure, 2 on bad usage and 130 when interrupted.

## In a terminal

- **`ask` and `digest` need no quotes**, unless the question has signs that your shell acts on, such as `?` or `'`. Put
  options before it or after it. After `--`, words that start with a dash belong to it too.
- **Long output is paged** by `ask`, `grep`, `read`, `outline`, `changes`, `status` and `sql`, with `$PAGER`, or else
  `less`; `q` leaves it. An empty `PAGER` turns this off. Pipes and `--json` are never paged. Windows has no pager.
- **Tab completes** commands, options, and the names and versions of your sources. It never creates or changes a file.
  Add your shell's line to its start-up file:

| Shell | Line |
|---|---|
| Bash 4.4 or later | `eval "$(_KBSTORE_COMPLETE=bash_source kbstore)"` |
| Zsh, after `compinit` | `eval "$(_KBSTORE_COMPLETE=zsh_source kbstore)"` |
| Fish | `_KBSTORE_COMPLETE=fish_source kbstore \\| source` |

## Commands
"""


def reference():
    def printed(*arguments):
        return f"```text\n{CliRunner().invoke(cli, arguments, prog_name='kbstore', terminal_width=110).output}```\n"

    sections = "".join(f"\n## {name}\n\n{printed(name, '--help-all')}" for name in cli.list_commands(None))
    return f"{INTRODUCTION}\n{printed('--help')}{sections}"
