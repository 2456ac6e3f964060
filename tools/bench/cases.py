"""The cases on which miners are compared."""

from dataclasses import dataclass, replace

from tools.bench import inputs
from tools.bench.miners import Job
from tools.bench.settings import Settings


@dataclass(frozen=True)
class Case:
    input: inputs.Input
    min_count: int  # before --shift and --size
    likely: str = ""  # the peers to try first; a good guess saves time, since it sets the others' time limit
    target: str = "all"

    def label(self, min_count: int) -> str:
        target = "" if self.target == "all" else f" {self.target}"
        return f"{self.input.name} {min_count}{target}"

    def name(self, settings: Settings) -> str:
        return self.label(self.input.min_count(self.min_count, settings))

    def job(self, settings: Settings) -> Job:
        min_count = self.input.min_count(self.min_count, settings)
        return Job(self.input.path(settings), min_count, self.target, self.input.universal_items)


def ladder(source: inputs.Input, min_counts: list[int], likely: str) -> list[Case]:
    return [Case(source, min_count, likely) for min_count in min_counts]


SPARSE = [Case(inputs.SPARSE_1M, 1000, "lcm eclat fpgrowth"), Case(inputs.SPARSE_1M, 100, "fpgrowth eclat lcm")]

# Public files have an easy, a low and a very low threshold. Mushroom and BMS-WebView-1 have none that keeps a peer
# counting for a second: the first runs out of thresholds, and the second overflows the peers' 64-bit counters.
MAIN = [
    *ladder(inputs.CHESS, [1918, 960, 400], "fpgrowth eclat lcm"),
    *ladder(inputs.CONNECT, [47290, 33778, 3000], "fpgrowth eclat lcm"),
    *ladder(inputs.MUSHROOM, [1625, 80, 1], "fpgrowth eclat lcm"),
    *ladder(inputs.RETAIL, [89, 3, 2], "eclat fpgrowth freqmine"),
    *ladder(inputs.T10, [100, 2, 1], "fpgrowth freqmine eclat"),
    *ladder(inputs.BMS, [60, 33, 29], "fpgrowth eclat lcm"),
    Case(inputs.T40, 100, "freqmine eclat lcm"),
    *SPARSE,
    *ladder(inputs.DOCUMENTS, [50_000, 37_500, 25_000], "freqmine eclat lcm"),
    Case(inputs.Q_SCALE, 10_000, "freqmine eclat lcm"),
]

CLOSED = [
    Case(inputs.CHESS, 900, "lcm fpgrowth", "closed"),
    Case(inputs.CONNECT, 10_000, "lcm fpgrowth", "closed"),
    Case(inputs.MUSHROOM, 10, "lcm fpgrowth", "closed"),
    Case(inputs.RETAIL, 2, "lcm fpgrowth", "closed"),
    Case(inputs.T10, 4, "lcm fpgrowth", "closed"),
    Case(inputs.BMS, 14, "fpgrowth lcm", "closed"),
    Case(inputs.T40, 300, "lcm eclat", "closed"),
]

TARGETS = [
    *CLOSED,
    *(replace(case, target="maximal") for case in CLOSED),
    Case(inputs.CHESS, 1300, "fpgrowth eclat", "rules"),
    Case(inputs.CONNECT, 47290, "fpgrowth eclat", "rules"),
    Case(inputs.RETAIL, 5, "eclat fpgrowth", "rules"),
    Case(inputs.T10, 5, "eclat fpgrowth", "rules"),
]

# Small enough for a Python object per result, and for mlxtend to end or be stopped within seconds.
FRAMES = [
    Case(inputs.CHESS, 1600),
    Case(inputs.CONNECT, 50_000),
    Case(inputs.RETAIL, 10),
    Case(inputs.T10, 10),
    Case(inputs.CHESS, 2400, target="rules"),
    Case(inputs.RETAIL, 10, target="rules"),
    Case(inputs.T10, 100, target="rules"),
]

LONG_TABLE = Case(replace(inputs.SHORT, transactions=5_000_000), 5000, target="rules")  # about 50M rows
