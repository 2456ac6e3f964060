"""DuckDB, which parses SQL conditions and evaluates them on blocks of rows. It can reach no file and no network."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.read.cells.columns import one_array, to_arrow, to_numpy
from oclfim.read.facts import UNKNOWN

Node = dict[str, Any]  # of the syntax tree that DuckDB's json_serialize_sql writes
NOT_OF_ONE_ROW = {"SUBQUERY", "STAR", "WINDOW", "PARAMETER", "POSITIONAL_REFERENCE"}
LOCKED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,  # which also keeps the rows in order
    "lock_configuration": True,
}


class SqlError(Exception):
    """What is wrong with a condition, in DuckDB's words or ours."""


class _Stream:
    """An Arrow table behind the C interface alone. Given the table itself, DuckDB may import pandas."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)


class Engine:
    def __init__(self, memory: int) -> None:
        self._connection = duckdb.connect(config={"memory_limit": f"{memory}B", **LOCKED})

    def parse(self, condition: str) -> Node:
        """The tree of one expression. Anything around it, such as a second statement, is refused."""
        tree = self._tree(f"SELECT {condition}")
        select = tree["statements"][0]["node"]
        bare = self._tree("SELECT 1")["statements"][0]["node"] | {"select_list": []}
        is_alone = len(tree["statements"]) == 1 and select | {"select_list": []} == bare
        if not is_alone or len(select["select_list"]) != 1 or select["select_list"][0]["alias"]:
            raise SqlError("it must be one condition, with AND or OR between its parts")
        expression: Node = select["select_list"][0]
        if any(node["class"] in NOT_OF_ONE_ROW for _, node in walk(expression)):
            raise SqlError("it may look only at the cells of one row")
        return expression

    def text_of(self, expression: Node) -> str:
        tree = self._tree("SELECT 1")
        tree["statements"][0]["node"]["select_list"] = [expression]
        return f"CAST(({self._call('json_deserialize_sql', json.dumps(tree)).removeprefix('SELECT ')}) AS BOOLEAN)"

    def check(self, sql: str, columns: pa.Table) -> None:
        """Whether the condition fits columns of these types. As a filter, it can hold no aggregate."""
        self._run(lambda: self._connection.from_arrow(_Stream(columns)).filter(sql).fetchall())

    def truth(self, sql: str, columns: pa.Table) -> Vector:
        """An int8 for each row: 1, 0 or `UNKNOWN`."""
        relation = self._connection.from_arrow(_Stream(columns))
        found = self._run(lambda: pa.RecordBatchReader.from_stream(relation.project(sql)).read_all())
        return to_numpy(pc.coalesce(one_array(found[0]).cast(pa.int8()), to_arrow(np.array([UNKNOWN], np.int8))[0]))

    def _tree(self, statement: str) -> Node:
        tree: Node = json.loads(self._call("json_serialize_sql", statement))
        if tree["error"]:
            raise SqlError(tree["error_message"])
        return tree

    def _call(self, function: str, text: str) -> str:
        return str(self._run(lambda: self._connection.execute(f"SELECT {function}(?)", [text]).fetchall())[0][0])

    @staticmethod
    def _run(work: Any) -> Any:
        try:
            return work()
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise SqlError(str(error).strip().splitlines()[0].rstrip(".!")) from None


def operands(node: Any) -> list[Node]:
    """The expressions directly within one."""
    found: list[Node] = []
    for part in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        found += [part] if isinstance(part, dict) and "class" in part else operands(part)
    return found


def walk(node: Node, parent: Node | None = None) -> Iterator[tuple[Node, Node]]:
    """Every expression, after the one that it is an operand of."""
    yield parent or {"class": "", "type": ""}, node
    for operand in operands(node):
        yield from walk(operand, node)


def constants(node: Node) -> list[tuple[str, str]]:
    """The kind and the text of each constant among the operands, or in a list there. The kind of text is STRING."""
    found = []
    for operand in operands(node):
        if operand["class"] == "CONSTANT":
            found.append((operand["literal"]["kind"], operand["literal"].get("text", "")))
        elif operand.get("function_name") == "list_value":
            found += constants(operand)
    return found
