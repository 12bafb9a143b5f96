"""The options of the commands that crawl. Most are fields of the config classes, and take their defaults from them."""

from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from kbstore.cli.options import PATH, TEXT, Decorator, also, endpoint_options, group, model_options, pop_endpoint
from kbstore.core.config import RENDER_MODES, STRATEGIES, AdaptiveConfig, FetchConfig, LLMConfig, strategies_that_use
from kbstore.errors import UsageError

_DEFAULTS = vars(AdaptiveConfig()) | vars(FetchConfig())


def setting(name: str, text: str, *, shows_default: bool = True, **details: Any) -> Decorator:
    """Make an option for a config field. It is None unless given, so that `resume` changes only what was typed."""
    default = _DEFAULTS[name]
    if isinstance(default, bool):
        details["is_flag"] = True
    elif default not in (None, ()) and shows_default:
        text = f"{text}  [default: {default}]"
    kind = next((each for each in (bool, int, float) if isinstance(default, each)), TEXT)
    details = {"type": kind, "default": None} | details
    return click.option(f"--{name.replace('_', '-')}", help=text, **details)


fetch_options = group(
    setting("concurrency", "Requests in flight for each host.  [default: adapts to the host, up to 32]", type=int),
    setting("delay", "Seconds between requests to a host."),
    setting("timeout", "Seconds for a whole request."),
    setting(
        "include",
        "Also follow URLs that start like this; * is any text. A pattern inside the scope narrows the crawl to it.",
        multiple=True,
        metavar="PATTERN",
    ),
    setting("exclude", "Follow no URL that starts like this.", multiple=True, metavar="PATTERN"),
    setting("render", "When to run JavaScript.", type=click.Choice(RENDER_MODES)),
    setting("wait_for", "Render each page until this element appears.", metavar="CSS"),
    setting("selector", "Store only these elements of each page.", metavar="CSS"),
    click.option(
        "--header",
        multiple=True,
        metavar="'NAME: VALUE'",
        help="Sent to the start URL's origin only. Credentials are never stored.",
    ),
    setting("storage_state", "A Playwright storage state to log in with.", metavar="FILE", type=PATH),
    setting("proxy", "An HTTP proxy.", metavar="URL"),
    setting("user_agent", "The name to crawl under. KBSTORE_CONTACT adds your address to it."),
    setting("ignore_robots", "Ignore robots.txt, noindex and nofollow."),
    setting("cluster", "A Dask scheduler whose workers fetch and read.", metavar="ADDRESS"),
)
# Only `digest` has defaults for these two, so the other commands show none.
max_depth = partial(setting, "max_depth", "Links from the start page, at most.", shows_default=False)
max_pages = partial(setting, "max_pages", "Pages to store in all, across resumes.", shows_default=False)
naming = group(
    click.option("--name", type=TEXT, help="The source's name.  [default: the site's address]"),
    click.option("--label", type=TEXT, help="This version's label, such as 3.0.  [default: latest]"),
)
force = click.option("--force", is_flag=True, help="Fetch every page whole, and accept a mass change.")
login_url = click.option("--url", metavar="URL", help="The start URL again, if it carried a password or token.")

strategy_options = group(
    also,
    setting("strategy", "How links are chosen and answers judged.", type=click.Choice(STRATEGIES)),
    setting("max_rounds", "Rounds in all, across resumes.", type=int),
    setting("top_k_links", "Pages a round."),
    setting("confidence_threshold", "The confidence that counts as sufficient."),
    setting("min_gain_threshold", "Give up when no link promises this much; 0 never gives up."),
    setting("saturation_threshold", "Stop at this saturation (statistical); 1 never does."),
    setting("coverage_weight", "These three make up confidence, and sum to 1."),
    setting("consistency_weight", "See --coverage-weight."),
    setting("saturation_weight", "See --coverage-weight."),
    setting("relevance_weight", "These three make up a link's score, and sum to 1."),
    setting("novelty_weight", "See --relevance-weight."),
    setting("authority_weight", "See --relevance-weight."),
    setting("link_preview", "Read the title and description of links before ranking them."),
    setting("link_preview_timeout", "Seconds for each preview."),
    setting("n_query_variations", "Variations of the query (embedding)."),
    setting("embedding_min_confidence_threshold", "Under this confidence, the site may be irrelevant."),
    setting("embedding_min_relative_improvement", "A round that gains less has converged."),
    setting("embedding_validation_min_score", "What the held-out variations must score."),
    setting("embedding_overlap_threshold", "Links more like stored text than this are penalised."),
    setting("embedding_coverage_radius", "Variations farther than this from stored text are gaps."),
    model_options,
    endpoint_options("llm", "other wordings"),
)


def refuse_unused_options(strategy: str) -> None:
    """Reject an option that the strategy would ignore. One set by an environment variable is let through."""
    context = click.get_current_context()
    for name in context.params:
        strategies = strategies_that_use(name)
        if strategy not in strategies and context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            option, choices = name.replace("_", "-"), " or ".join(strategies)
            raise UsageError(f"the {strategy} strategy ignores --{option}; it is for --strategy {choices}")


def given_settings(options: dict[str, Any], embedding_model: str | LLMConfig | None = None) -> dict[str, Any]:
    """Turn the options that the user gave into config fields."""
    headers = {}
    for header in options.pop("header", ()):
        name, colon, value = header.partition(":")
        if not colon:
            raise UsageError("a header must be 'Name: value' on one line")
        headers[name.strip()] = value.strip()
    options |= {
        "headers": headers or None,
        "query_llm_config": pop_endpoint(options, "llm"),
        "embedding_llm_config" if isinstance(embedding_model, LLMConfig) else "embedding_model": embedding_model,
    }
    return {name: value for name, value in options.items() if name in _DEFAULTS and value not in (None, ())}
