"""The text of docs/cli.md."""

from click.testing import CliRunner

from kbstore.cli import cli


def reference():
    def help_of(*command):
        return CliRunner().invoke(cli, [*command, "--help"], prog_name="kbstore", terminal_width=110).output

    sections = "".join(f"\n## {name}\n\n```text\n{help_of(name)}```\n" for name in cli.list_commands(None))
    return f"# CLI reference\n\nWritten by `scripts/cli-reference`.\n\n```text\n{help_of()}```\n{sections}"
