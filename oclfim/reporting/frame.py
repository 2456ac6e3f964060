"""What every page shares: one HTML file that holds its styles, data and scripts, and may load nothing."""

import html
import importlib.resources
import json
import operator
import os
import string
from collections.abc import Iterable
from typing import Any

from oclfim.core.errors import UsageError
from oclfim.write.formats import CODECS, EXTENSIONS, FOREIGN

OTHER_EXTENSIONS = {*EXTENSIONS, *CODECS, *FOREIGN} - {"html", "htm"}


def document(title: str, body: str, data: Any = None, scripts: Iterable[str] = (), style: str = "") -> bytes:
    """A whole page, in the look of frame.css. `body` is HTML, in which the caller has escaped all text.

    The scripts run in order and share their names. They find `data` as JSON in the element whose id is `data`.
    A large part of it may be a function, which is called in its turn, so that the parts are never all in memory.
    """
    as_json = json.dumps(data, allow_nan=False, separators=(",", ":"), default=operator.call)
    page = string.Template(asset("frame.html")).substitute(
        title=html.escape(title),
        style=asset("frame.css") + style,
        body=body,
        data=as_json.replace("<", "\\u003c"),  # or a label could end the script element
        scripts="".join(f"<script>{script}</script>\n" for script in scripts),
    )
    return page.encode(errors="replace")  # a file's name may not be text


def refuse_other_formats(target: Any) -> None:
    """A page must not be saved under a name that promises another kind of file."""
    name = os.fspath(target) if isinstance(target, str | os.PathLike) else ""
    if (extension := os.path.splitext(name)[1].lower())[1:] in OTHER_EXTENSIONS:
        raise UsageError(
            f"{name}: a report is an HTML page, and not a {extension} file. Name it .html, or write a table of rules "
            "with `oclfim rules`."
        )


def asset(name: str) -> str:
    """A file of this folder."""
    return importlib.resources.files(__package__).joinpath(name).read_text("utf-8")
