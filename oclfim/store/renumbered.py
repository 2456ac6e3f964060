"""A store whose catalog numbers the items otherwise than its chunks do."""

from oclfim.core.arrays import Vector
from oclfim.core.records import record
from oclfim.store.store import Store


@record
class RenumberedStore(Store):
    """The chunks' numbers have gaps where items were dropped or lie in other groups, and differ from rank to rank."""

    items: Vector  # per item of the catalog: its number in these chunks, or one that they do not use
    entries: Vector  # per such number

    def own_items(self, items: Vector) -> Vector:
        return self.items[items]

    @property
    def own_entries(self) -> Vector:
        return self.entries
