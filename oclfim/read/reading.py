"""An input as a reader hands it over."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from oclfim.core.arrays import Vector
from oclfim.core.labels import Labels
from oclfim.read.batch import Batch


@dataclass
class Reading:
    """An input being read. `batches` can be walked once; the other fields are final when it ends."""

    name: str  # for messages: the file, or what kind of object it is
    layout: str  # "fimi", "baskets", "long", "onehot" or "categorical"
    labels: Callable[[Vector], Labels]  # the labels of these codes
    batches: Iterable[Batch] = field(default=())
    skipped: int = 0  # blank lines and rows that are not transactions
    least_count: Callable[[int], int] | None = None  # among so many transactions; a reader may drop rarer labels
    dropped: int = 0  # at least so many labels were, because there were too many for memory
