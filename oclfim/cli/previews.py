"""`oclfim preview`."""

from collections.abc import Sequence

from oclfim.api import previews
from oclfim.cli.parser import Parser, tell
from oclfim.results.summary import reading_text


def preview(arguments: Sequence[str]) -> None:
    parser = Parser("preview", "(INPUT... | --store DIR...) [LOWEST THRESHOLD] [options]", previews.PreviewKeywords)
    parser.add_inputs()
    options = parser.options(arguments)
    result = previews.preview(**options)
    print(result)
    about = result.summary
    reading = reading_text(about.layout, about.transactions, about.items, about.skipped)
    tell(about, f"previewed in {about.seconds:.2f} s ({reading})", "profile" in options)
