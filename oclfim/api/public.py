"""What every public function does alike: show its keywords, refuse unknown ones, and warn of its notes.

    @keywords
    class CountKeywords(Threshold, ReadOptions, Resources, Inputs): ...

    @takes(CountKeywords)
    def count(source: Any = None, **options: Any) -> Summary: ...

`help()` and notebooks read the signature that `takes` builds. Type checkers and editors take the same keywords from
the class. So does the command's `Parser`.
"""

import contextvars
import dataclasses
import functools
import inspect
import os
import sys
import warnings
from collections.abc import Callable
from typing import IO, Any, Literal, ParamSpec, Protocol, TypeVar, cast, overload

from oclfim.core.errors import NoteWarning
from oclfim.core.options import groups, refuse_unknown
from oclfim.results import Counts, Summary

Keywords = ParamSpec("Keywords")
Result = TypeVar("Result", covariant=True)
Written = TypeVar("Written", bound=Summary, covariant=True)
Target = str | os.PathLike[str] | IO[bytes]

_warns = contextvars.ContextVar("warns", default=True)  # unlike a filter of `warnings`, it affects no other thread


class Delivering(Protocol[Keywords, Result, Written]):
    """A function that returns its results, or their number with `count=True`, or its summary with `output`.

    For groups, the results or their numbers come as a `Grouped`, which builds on this module.
    """

    @overload
    def __call__(self, *sources: Any, group_by: str | int, **options: Any) -> Any: ...
    @overload
    def __call__(self, *sources: Any, each_group: Literal[True], **options: Any) -> Any: ...
    @overload
    def __call__(self, *sources: Any, count: Literal[True], **options: Any) -> Counts: ...
    @overload
    def __call__(self, *sources: Any, output: Target, **options: Any) -> Written: ...
    @overload
    def __call__(self, *sources: Keywords.args, **options: Keywords.kwargs) -> Result: ...


def takes(declaration: Callable[Keywords, object]) -> Callable[[Callable[..., Result]], Callable[Keywords, Result]]:
    """Make a function public. Its `**options` are the fields of a class that `keywords` marks."""

    def publish(function: Callable[..., Any]) -> Any:
        own = inspect.signature(function)
        named = [parameter for parameter in own.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        fields = {field.name: field for group in groups(declaration) for field in dataclasses.fields(group)}

        @functools.wraps(function)
        def public(*arguments: Any, **options: Any) -> Any:
            refuse_unknown([name for name in options if name not in own.parameters], *groups(declaration))
            before = _warns.set(False)  # a public function that calls another passes its notes on
            try:
                result = function(*arguments, **options)
            finally:
                _warns.reset(before)
            for note in getattr(result, "summary", result).notes if _warns.get() else ():
                warnings.warn(note, NoteWarning, stacklevel=_depth_of_caller())
            return result

        shown = [field for field in fields.values() if field.name not in own.parameters and _help(field) != ""]
        public.__signature__ = own.replace(parameters=[*named, *map(_parameter, shown)])  # type: ignore[attr-defined]
        lines = "".join(f"\n{field.name}: {_help(field)}" for field in shown if _help(field))
        public.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nKeywords\n--------{lines}"
        return public

    return publish


def delivers(
    declaration: Callable[Keywords, object], collected: type[Result], written: type[Written]
) -> Callable[[Callable[..., Any]], Delivering[Keywords, Result, Written]]:
    """`takes`, for a function whose result depends on `count` and `output`."""
    return cast(Any, takes(declaration))


def _depth_of_caller() -> int:
    """The `stacklevel` of the first frame outside this package, as a method may have called the function."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("oclfim."):
        frame, depth = frame.f_back, depth + 1
    return depth


def _help(field: dataclasses.Field) -> str | None:
    """Empty for a hidden option, and None for a keyword that is no option of the shell."""
    return field.metadata.get("help")


def _parameter(field: dataclasses.Field) -> inspect.Parameter:
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
