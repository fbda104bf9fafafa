"""Pages that reload themselves, for `report --follow`."""

from typing import List

from viewer.page.markup import _html

# The page's script looks for this element, and does the same more gently.
_RELOADS = '<noscript id="reloads"><meta http-equiv="refresh" content="10"></noscript>'

_WAITING_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>Nothing to show yet</title>
<script>
if (document.getElementById("reloads")) setTimeout(() => location.reload(), 2000);
</script>
<body style="font-family: system-ui, sans-serif; margin: 2em">
<h1>Nothing to show yet</h1>
{reasons}
</html>
"""


def _reloading(page: str) -> str:
    return page.replace("<title>", _RELOADS + "\n<title>", 1)


def _waiting_page(reasons: List[str]) -> str:
    paragraphs = [f"<p>{_html(reason)}</p>" for reason in reasons]
    return _WAITING_PAGE.format(reasons="\n".join(paragraphs))
