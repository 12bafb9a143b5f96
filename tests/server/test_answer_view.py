from helpers import filler, write_tree

from kbstore.server.page.views import answer_view


def test_the_page_shows_the_best_passages_of_not_found(kb):
    kb.snapshot(write_tree("d", {f"{n}.md": f"# Pool {n}\n\nThe pool timeout. {filler(n, 60)}" for n in range(30)}))
    query = "How do I configure Kubernetes ingress TLS termination for a pool?"
    view = answer_view(kb.answer(query), query)
    assert (view["verdict"], len(view["passages"]), len(view["places"])) == ("not_found", 3, 3)
