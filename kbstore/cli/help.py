"""What a command says about itself: its options in sections, and its reply to a mistyped one."""

from collections import defaultdict
from collections.abc import Mapping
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


def did_you_mean(typed: str, meanings: Mapping[str, str]) -> str:
    """A sentence that gives the meaning of the word most like `typed`, if one is close."""
    from difflib import get_close_matches

    return "".join(f" Did you mean {meanings[each]!r}?" for each in get_close_matches(typed, meanings, 1))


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
    # It follows the error about an unknown option.
    dash_advice = ""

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
            flags = (flag for each in self.get_params(ctx) for flag in (*each.opts, *each.secondary_opts))
            harmless = {flag[2:]: flag for flag in flags if flag[:2] == "--" and not flag.startswith(_NEVER_SUGGESTED)}
            typed = error.option_name
            ctx.fail(f"No such option {typed!r}.{did_you_mean(typed.lstrip('-'), harmless)}{self.dash_advice}")


class QuestionCommand(Subcommand):
    """Its argument `query` takes any number of words, and joins them, so a question needs no quotes."""

    dash_advice = "\nIf it is part of the question, put -- before the question."

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = [each for each in args if each != "--"]
        rest = super().parse_args(ctx, args)
        if not ctx.resilient_parsing:
            words = ctx.params["query"]
            # Words on both sides of an option mean that quotes are missing, and either guess would change the question.
            run = [each for each in words if each != "--"]
            if not any(typed[at : at + len(run)] == run for at in range(len(typed) + 1)):
                ctx.fail("An option splits the question. Put quotes around the question, and around any longer value.")
            ctx.params["query"] = storable(" ".join(words)) if words else None
        return rest
