"""The whole page.

The page reads as it is: a table, figures of the curves, media and text. Its script
puts a viewer in the place of that, which draws from the JSON and takes over the
media. The page's policy lets it fetch nothing, and run no script but its own.
"""

import base64
import hashlib

from viewer.browser.embed import _SCRIPT, _STYLE
from viewer.page.findings import _Findings
from viewer.page.markup import _html
from viewer.page.plain import _PlainPage
from viewer.page.script_data import _ScriptData

_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; \
img-src data:; media-src data:; style-src 'unsafe-inline'; \
script-src 'sha256-{digest}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
<script>{script}</script>
<header><h1>{title}</h1><p class="note">{subtitle}</p></header>
<main id="plain">
{sections}
</main>
<script id="logs" type="application/json">{logs}</script>
</html>
"""


def _page(findings: _Findings) -> str:
    plain = _PlainPage(findings)
    digest = hashlib.sha256(_SCRIPT.encode("ascii")).digest()
    return _PAGE.format(
        title=_html(findings.title),
        subtitle=plain.subtitle(),
        style=_STYLE + plain.pen_styles(),
        script=_SCRIPT,
        digest=base64.b64encode(digest).decode("ascii"),
        sections=plain.sections(),
        logs=_ScriptData(findings).text(),
    )
