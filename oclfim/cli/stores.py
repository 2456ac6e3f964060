"""`oclfim build`, `oclfim drop` and `oclfim info`."""

import json
from collections.abc import Sequence

from oclfim.api import stores
from oclfim.api.store_info import StoreInfo
from oclfim.cli.parser import Parser, tell
from oclfim.core.sizes import format_size
from oclfim.results.summary import plural, reading_text


def build(name: str, arguments: Sequence[str]) -> None:
    parser = Parser(name, reads=True, needs_store=True)
    options = parser.options(arguments)
    if "source" not in options:
        parser.error("name the input")
    built = stores.build(**options)
    tell(built, _state(built), "profile" in options)


def drop(name: str, arguments: Sequence[str]) -> None:
    left = stores.drop(**Parser(name, needs_store=True).options(arguments))
    tell(left, f"dropped {plural(len(left.removed), 'group')}; {_state(left)}", False)


def info(name: str, arguments: Sequence[str]) -> None:
    parser = Parser(name, needs_store=True)
    parser.usual.add_argument("--verify", action="store_true", help="read every chunk, and check it against its hashes")
    # OCLFIM_FORMAT is the format of results, so this option has a variable of its own.
    parser.usual.add_argument("--format", choices=("text", "json"), env_var="OCLFIM_INFO_FORMAT", help="default: text")
    options = parser.options(arguments)
    as_json = options.pop("format", "text") == "json"
    described = stores.info(**options)
    print(json.dumps(described.to_json(), indent=2) if as_json else described)


def _state(store: StoreInfo) -> str:
    reading = reading_text(
        store.layout or "empty", store.transactions, store.items + store.dropped_items, store.skipped
    )
    groups = f", has {plural(len(store.groups), 'group')}" if store.groups else ""
    serves = f", serves min count {store.min_count:,} or more" if store.min_count > 1 else ""
    return f"the store takes {format_size(store.nbytes)}{groups}{serves} ({reading})"
