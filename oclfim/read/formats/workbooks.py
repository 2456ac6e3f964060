"""What calamine does not tell of a workbook: its size before it is loaded, and formulas that have no saved value.

It does not know the merged cells of an OpenDocument sheet either.
"""

import functools
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree import ElementTree

from oclfim.core.errors import InputError

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column, from 0, of its first cell and of its last
PIECE = 1 << 20
# What calamine takes while it loads a sheet, as measured: for each cell, and for a byte of each kind of file.
CELL_BYTES, STRINGS_FACTOR, ODS_FACTOR, BINARY_FACTOR = 112, 2, 2, 12
FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f[^<]*(?:</f>)?(?:<v ?/>|<v>([^<]*)</v>)?</c>')
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class SeveralSheets(InputError):
    """Several sheets hold data, and none was named."""

    filled: dict[int, str]  # their names, by their numbers from 1


@dataclass
class Survey:
    nbytes: int = 0  # that loading the sheet takes
    has_values: bool = False  # if this is known without loading it
    unsaved: dict[int, int] = field(default_factory=dict)  # for a column, the first row whose formula has no value


def cell_name(row: int, column: int) -> str:
    """B3 for row 2 and column 1."""
    letters, column = "", column + 1
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"


class Workbook:
    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, 2)
        self._archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
        sizes = {member.filename: member.file_size for member in self._archive.infolist()} if self._archive else {}
        self.is_ods, self._is_xlsx = "content.xml" in sizes, "xl/workbook.xml" in sizes
        self._surveys: dict[str, Survey] = {}
        # calamine holds the file and the strings of all sheets; in the other formats, the sheets too.
        if self._is_xlsx:
            self.shared_bytes = 2 * size + STRINGS_FACTOR * sizes.get("xl/sharedStrings.xml", 0)
        else:
            self.shared_bytes = 2 * size + (ODS_FACTOR if self.is_ods else BINARY_FACTOR) * (
                sum(sizes.values()) or size
            )

    def survey(self, sheet: str) -> Survey:
        if sheet not in self._surveys:
            self._surveys[sheet] = self._survey(self._members[sheet]) if sheet in self._members else Survey()
        return self._surveys[sheet]

    def merged_in_ods(self, sheet: str) -> list[Range]:
        if not any(b"-spanned=" in piece for piece in self._pieces("content.xml", b"<")):
            return []
        assert self._archive is not None
        merged, name, row, column = [], None, 0, 0
        for event, element in ElementTree.iterparse(self._archive.open("content.xml"), ("start", "end")):
            tag = element.tag.removeprefix(TABLE)

            def number(of: str, element: ElementTree.Element = element) -> int:
                return int(element.get(f"{TABLE}number-{of}", 1))

            if event == "start" and tag == "table":
                name, row = element.get(f"{TABLE}name"), 0
            elif event == "end" and tag == "table-row":
                row, column = row + number("rows-repeated"), 0
                element.clear()
            elif event == "end" and tag in ("table-cell", "covered-table-cell"):
                last = row + number("rows-spanned") - 1, column + number("columns-spanned") - 1
                if name == sheet and last != (row, column):
                    merged.append(((row, column), last))
                column += number("columns-repeated")
        return merged

    @functools.cached_property
    def _members(self) -> dict[str, str]:
        """The member of an xlsx archive that holds each sheet."""
        if self._archive is None or not self._is_xlsx:
            return {}
        links = ElementTree.fromstring(self._archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")).lstrip("/") for link in links}
        sheets = ElementTree.fromstring(self._archive.read("xl/workbook.xml")).findall(".//{*}sheet")
        ids = [next((value for key, value in sheet.items() if key.endswith("}id")), None) for sheet in sheets]
        members = {sheet.get("name", ""): targets.get(own, "") for sheet, own in zip(sheets, ids, strict=True)}
        return {name: member for name, member in members.items() if member in self._archive.namelist()}

    def _survey(self, member: str) -> Survey:
        """Writers that cannot calculate leave a formula's value out, or write 0 for all and ask for a recalculation."""
        assert self._archive is not None
        survey = Survey()
        zeros: dict[int, int] = {}
        may_be_zeroed = b'fullCalcOnLoad="1"' in self._archive.read("xl/workbook.xml")
        for piece in self._pieces(member, b"<row"):
            cells = piece.count(b"</c>") + piece.count(b":c>")
            survey.nbytes += cells * CELL_BYTES + (len(piece) // 4 if b"<is>" in piece else 0)
            survey.has_values |= bool(re.search(rb"<[vt]>[^<]", piece))
            for letters, row, attributes, value in FORMULA.findall(piece) if b"<f" in piece else ():
                column = functools.reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0) - 1
                if value == b"0":
                    zeros.setdefault(column, int(row) - 1)
                elif value or b't="str"' in attributes:
                    may_be_zeroed = False
                else:
                    survey.unsaved.setdefault(column, int(row) - 1)
        survey.unsaved = (zeros if may_be_zeroed else {}) | survey.unsaved
        return survey

    def _pieces(self, member: str, start: bytes) -> Iterator[bytes]:
        """The member's text, cut only before `start` where there is one."""
        assert self._archive is not None
        with self._archive.open(member) as file:
            rest = b""
            while piece := file.read(PIECE):
                text = rest + piece
                end = found if (found := text.rfind(start)) > 0 else len(text)
                yield text[:end]
                rest = text[end:]
            yield rest
