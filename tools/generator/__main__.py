"""Write the transactions that the command line asks for."""

import argparse
import dataclasses
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from oclfim.core.errors import Error
from tools.generator.driver import generate, open_device
from tools.generator.options import parser
from tools.generator.shop import orders


def text_for(options: argparse.Namespace) -> Iterable[bytes | memoryview]:
    if options.model is None:
        return orders(options.transactions, options.seed)
    settings = {field.name: getattr(options, field.name) for field in dataclasses.fields(options.model)}
    model = options.model(**settings).model(options.seed)
    return generate(model, options.transactions, options.seed, open_device(options.device))


def save(text: Iterable[bytes | memoryview], path: Path) -> None:
    """Write the file whole or not at all, so that a cache never holds half an input."""
    if path.exists() and not path.is_file():  # renaming would replace the pipe or device
        with path.open("wb") as stream:
            stream.writelines(text)
        return
    path = path.resolve()
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            stream.writelines(text)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def main(arguments: list[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        if options.output:
            save(text_for(options), options.output)
        else:
            sys.stdout.buffer.writelines(text_for(options))
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        # The reader has had enough. Without this, Python's own flush at exit would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except (Error, OSError) as error:
        print(f"generate: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
