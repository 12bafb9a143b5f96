"""Put each tab's name before its own panel."""

from selectolax.lexbor import LexborNode

from kbstore.extract.formats.html.nodes import Rule, Survey, ancestors, attribute, bold_line, children, remove, words

_TABS = Rule("[role=tab], [data-toggle=tab], [data-bs-toggle=tab], label[for], .tab-title", r"tab-?(?:button|link)s?")
_PANELS = Rule("[role=tabpanel]")
_REFERENCES = ("aria-controls", "data-bs-target", "data-target", "href")


def name_panels(survey: Survey) -> None:
    bars: dict[int, tuple[LexborNode, list[LexborNode]]] = {}
    for tab in survey.select(_TABS):
        if bar := _tab_bar_of(tab):
            bars.setdefault(bar.mem_id, (bar, []))[1].append(tab)
    if not bars:
        return
    by_id = {node.id or "": node for node in survey.root.css("[id]")}
    by_label = {attribute(panel, "aria-labelledby"): panel for panel in survey.select(_PANELS)}
    for bar, tabs in bars.values():
        if any(tab.tag == "label" and not _is_radio(by_id.get(attribute(tab, "for"))) for tab in tabs):
            continue
        named = [panel for tab in tabs if (panel := _named_panel(tab, by_id, by_label))]
        panels = named if len(named) == len(tabs) else _panels_in_order(bar, tabs)
        # Tabs that share one panel only filter it.
        if len({panel.mem_id for panel in panels}) == len(tabs):
            for tab, panel in zip(tabs, panels, strict=True):
                _name(panel, words(tab) or attribute(tab, "aria-label"))
        if panels:
            remove(tabs)
            remove([bar] if not bar.text(strip=True) and bar.mem_id != survey.root.mem_id else [])
        else:
            for tab in tabs:
                tab.insert_after(" ")


def _tab_bar_of(tab: LexborNode) -> LexborNode | None:
    parent = tab.parent
    return parent.parent if parent and parent.tag == "li" else parent


def _is_radio(node: LexborNode | None) -> bool:
    return node is not None and attribute(node, "type") == "radio"


def _named_panel(tab: LexborNode, by_id: dict[str, LexborNode], by_label: dict[str, LexborNode]) -> LexborNode | None:
    targets = filter(None, (attribute(tab, name).removeprefix("#") for name in _REFERENCES))
    return next(filter(None, map(by_id.get, targets)), None) or (by_label.get(tab.id) if tab.id else None)


def _panels_in_order(bar: LexborNode, tabs: list[LexborNode]) -> list[LexborNode]:
    """As many elements as there are tabs: beside the tabs, after their bar, or in one element after it."""
    own = {node.mem_id for tab in tabs for node in (tab, *ancestors(tab, 1))}
    beside = [node for node in children(bar) if node.mem_id not in own and node.text(strip=True)]
    if beside:
        return beside if len(beside) == len(tabs) else []
    for start in (bar, *ancestors(bar, 1)):
        following = _following(start, len(tabs) + 1)
        for panels in (following, children(following[0]) if following else []):
            if len(panels) == len(tabs) and all(panel.tag not in ("p", "label", "button") for panel in panels):
                return panels
    return []


def _following(node: LexborNode, most: int) -> list[LexborNode]:
    found: list[LexborNode] = []
    other = node.next
    while other and len(found) < most:
        if other.is_element_node and other.tag not in ("script", "style", "input"):
            found.append(other)
        other = other.next
    return found


def _name(panel: LexborNode, name: str) -> None:
    panel.attrs["role"] = "tabpanel"
    if name and panel.tag in ("li", "div", "section") and panel.first_child:
        panel.first_child.insert_before(bold_line(panel, name))
    elif name:
        panel.insert_before(bold_line(panel, name))
