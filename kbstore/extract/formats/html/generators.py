"""What is particular to one site generator or highlighter, as CSS selectors. General signals are beside their code."""

BOILERPLATE = ",".join(
    {
        "DocBook": ".navheader, .navfooter",
        "Doxygen": """#titlearea, #MSearchSelectWindow, #MSearchResultsWindow, #nav-path, #side-nav, #main-nav,
            .navpath, .title .ingroups, .title .mlabels, span.legend,
            .header > div.summary, address.footer, hr.footer, div.ttc, div.dynheader, div.levels,
            .tabs > ul.tablist, .tabs2 > ul.tablist, td.memSeparator, div.section_buttons""",
        "docsify": "main > aside.sidebar, button.sidebar-toggle",
        "Docsy": ".taxonomy-terms-article",
        "gi-docgen": "a.srclink",
        "Haddock": "#package-header, #synopsis, p.src > a.link, summary.hide-when-js-enabled",
        "Javadoc": "div.topNav, div.subNav, div.bottomNav, p.legalCopy, p.legal-copy",
        "mdBook": "code span.boring",
        "MediaWiki": ".mw-editsection",
        "MkDocs Material": "a.md-content__button, .md-source-file",
        "QDoc": "div.navigationbar, p.naviNextPrevious",
        "rustdoc": """a.src, .rustdoc-breadcrumbs, summary.hideme, a.tooltip, a.test-arrow, .out-of-band,
            .sub-logo-container""",
        "Scribble": "div.tocset, div.navsettop, div.navsetbottom, div.versionbox, .RBackgroundLabel, #contextindicator",
        "Sphinx": ".viewcode-link",
        "Starlight": "a.sl-anchor-link",
    }.values()
)
# Code that is drawn without `<pre>`: whole blocks, and the lines of blocks.
CODE_BLOCKS = """div.syntaxhighlighter, div.memproto, table.RktBlk, table.RBoxed, blockquote.SCodeFlow,
    div.member-signature, div.type-signature, div.CodeMirror-code"""
CODE_LINES = "div.fragment > div.line, div.cm-line, div.view-line, div.ec-line, div.token-line, div.code-line"
# What wraps the several renderings of one formula, and what MathJax 2 draws beside a formula's source.
FORMULA_WRAPPERS = {"katex", "katex-display", "mwe-math-element", "MathJax", "MathJax_Display", "MathJax_CHTML"}
DRAWN_FORMULAS = ".MathJax_Preview, span.MathJax, .MathJax_Display, .MathJax_SVG, .MathJax_SVG_Display, .MathJax_CHTML"
# Content that stands beside `<main>`.
COVERS = "section.cover.show"
# A page's title that is not a heading.
TITLES = ".headertitle > div.title, #module-header > p.caption"
# What heads an API entry and is neither a heading nor a `<dt>`.
ENTRIES = "div.top > p.src, span.section-header, span.small-section-header, table.RBoxed"
# Lists that describe the parts of one entry, such as its parameters.
FIELD_LISTS = {"field-list", "notes", "params", "tparams", "retval", "exception", "section", "footnote", "citation"}
# Blocks whose lines are only there to align one signature's parts.
SIGNATURES = {"memproto"}
# What a style sheet fills with the dot of a qualified name.
DOTS = "h1 > span.sep"
# Lists and quotations that only position their content.
LAYOUT = """ul.summary-list, ul.details-list, ul.member-list, ul.blockList, ul.blockListLast, blockquote.SVInsetFlow,
    blockquote.refcolumn, blockquote.refcontent, div.admonitionblock > table"""
# Tables whose rows are lines of text, and style sheets' grids that are tables.
LINE_TABLES = "table.memberdecls"
GRIDS = "div.summary-table"
# The `<meta>` names under which a page declares its version.
VERSION_NAMES = ("docusaurus_version", "docsearch:version", "readthedocs-version-slug", "doc-version", "version")
# What uses hash routes as anchors within one page.
ROUTES_TO_OWN_PARTS = ".swagger-ui"
