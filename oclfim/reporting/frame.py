"""What every page shares: one HTML file that holds its styles, data and scripts, and may load nothing."""

import html
import importlib.resources
import json
import string
from collections.abc import Iterable
from typing import Any


def document(title: str, body: str, data: Any = None, scripts: Iterable[str] = (), style: str = "") -> bytes:
    """A whole page, in the look of frame.css. `body` is HTML, in which the caller has escaped all text.

    The scripts run in order and share their names. They find `data` as JSON in the element whose id is `data`.
    """
    as_json = json.dumps(data, allow_nan=False, separators=(",", ":"))
    page = string.Template(asset("frame.html")).substitute(
        title=html.escape(title),
        style=asset("frame.css") + style,
        body=body,
        data=as_json.replace("<", "\\u003c"),  # or a label could end the script element
        scripts="".join(f"<script>{script}</script>\n" for script in scripts),
    )
    return page.encode(errors="replace")  # a file's name may not be text


def asset(name: str) -> str:
    """A file of this folder."""
    return importlib.resources.files(__package__).joinpath(name).read_text("utf-8")
