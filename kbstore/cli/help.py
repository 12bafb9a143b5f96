"""What a command says about itself: its options in sections, and its reply to a mistyped one."""

from collections import defaultdict
from fnmatch import fnmatchcase

import click

from kbstore.cli.pager import paged
from kbstore.core.text import storable

# An option goes in the first section with a pattern for its name, or else under "Options".
_SECTIONS = {
    "Scope": "max_pages max_depth include exclude",
    "Logins": "header storage_state url",
    "Fetching": "render wait_for selector delay",
    "Network": "concurrency timeout proxy user_agent ignore_robots cluster",
    "Ranking": "score_ratio explain semantic",
    "Models": "embedding_model *_provider *_base_url *_api_token",
    "Strategies": "strategy max_rounds top_k_links *_threshold *_weight link_preview* n_query_variations embedding_*",
    "General": "db as_json verbose *help",
}
# Only `--help-all` shows these, unless a command has no other options of its own.
_RARE_SECTIONS = ("Network", "Ranking", "Models", "Strategies")
# These delete something or lift a guard, so a typo is never taken for one of them.
_NEVER_SUGGESTED = ("--force", "--prune", "--ignore-robots", "--allow")


def _section_of(option: click.Parameter) -> str:
    name = option.name or ""
    matching = (title for title, names in _SECTIONS.items() if any(fnmatchcase(name, each) for each in names.split()))
    return next(matching, "Options")


def _show_all(ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given and not ctx.resilient_parsing:
        ctx.meta["shows_all"] = True
        with paged():
            click.echo(ctx.get_help())
        ctx.exit()


_HELP_ALL = click.Option(
    ["--help-all"], is_flag=True, is_eager=True, expose_value=False, callback=_show_all, hidden=True
)


class Subcommand(click.Command):
    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), _HELP_ALL]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = defaultdict(list)
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                rows[_section_of(option)].append(row)
        titles = [title for title in ("Options", *_SECTIONS) if title in rows]
        left_out = [title for title in titles if title in _RARE_SECTIONS]
        if ctx.meta.get("shows_all") or titles == [*left_out, "General"]:
            left_out = []
        for title in titles:
            if title not in left_out:
                with formatter.section(title):
                    formatter.write_dl(rows[title])
        if left_out:
            formatter.write_paragraph()
            formatter.write_text(f"--help-all and docs/cli.md have more options: {', '.join(left_out).lower()}.")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            from difflib import get_close_matches

            # Click counts the dashes as letters in common, which makes any two short names look alike.
            names = [each[2:] for each in error.possibilities or () if not each.startswith(_NEVER_SUGGESTED)]
            error.possibilities = [f"--{each}" for each in get_close_matches(error.option_name.lstrip("-"), names)]
            raise


class QuestionCommand(Subcommand):
    """Its argument `query` takes any number of words, and joins them, so a question needs no quotes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = [each for each in args if each != "--"]
        try:
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            ctx.fail(f"{error.format_message()}\nIf it is part of the question, put -- before the question.")
        if not ctx.resilient_parsing:
            words = ctx.params["query"]
            # Words on both sides of an option mean that quotes are missing, and either guess would change the question.
            run = [each for each in words if each != "--"]
            if not any(typed[at : at + len(run)] == run for at in range(len(typed) + 1)):
                ctx.fail("An option splits the question. Put quotes around the question, and around any longer value.")
            ctx.params["query"] = storable(" ".join(words)) if words else None
        return rest
