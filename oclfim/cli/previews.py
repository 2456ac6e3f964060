"""`oclfim preview`."""

from collections.abc import Sequence

from oclfim.api import previews
from oclfim.cli.parser import Parser, tell


def preview(arguments: Sequence[str]) -> None:
    parser = Parser("preview", "(INPUT... | --store DIR...) [LOWEST THRESHOLD] [options]", previews.PreviewKeywords)
    parser.add_inputs()
    options = parser.options(arguments)
    result = previews.preview(**options)
    print(result)
    about = result.summary
    tell(about, f"previewed in {about.seconds:.2f} s ({about.reading})", "profile" in options)
