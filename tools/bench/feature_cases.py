"""Each feature and each awkward shape of input: how oclfim is asked, and who stands beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tools.bench.inputs import UNIVERSAL_ITEMS, Generated
from tools.bench.miners import CONFIDENCE_PERCENT

SIZES = {"small": 0.02, "large": 1, "10x": 10}


@dataclass(frozen=True)
class Series:
    """Quest inputs of each size. With a support, the answer stays about the same; with a min count, it grows too."""

    options: str  # {items} and {patterns} grow with the input
    transactions: int  # of the large input
    support: float = 0.0
    min_count: int = 4
    least: int = 500  # transactions

    def input(self, scale: float) -> Generated:
        transactions = max(self.least, round(self.transactions * scale))
        options = self.options.format(items=max(1000, transactions // 30), patterns=max(100, transactions // 10))
        return Generated(
            f"{options.replace('-', '').replace(' ', '')}D{transactions}", f"quest {options}", transactions
        )


BASKETS = Series("-T 10 -I 4 -N 1000", 100_000, support=0.005)  # the time goes on reading
SEARCHED = replace(BASKETS, support=0.0005)
FEW = replace(BASKETS, transactions=20_000)
NARROW = Series("-T 8 -I 4 -N 40", 100_000, support=0.02)
GROWING = Series("-T 10 -I 4 -N {items} -L {patterns}", 30_000, min_count=6)  # the time goes on the answer

BORGELT = ("fpgrowth", "eclat")
PROGRAMS = (*BORGELT, "lcm", "freqmine")
Options = Mapping[str, Any]  # keywords; text may name {scratch}, {weights}, and the {found} of the command before


@dataclass(frozen=True)
class Feature:
    name: str
    series: Series = GROWING
    options: Options = field(default_factory=dict)
    form: str = ""  # a key of forms.FORMS, or FIMI
    command: str = "mine"
    held: str = "path"  # a key of feature_jobs.HOLDERS
    shell: tuple[str, ...] | None = BORGELT  # the peers; None where the shell lacks the feature
    python: tuple[str, ...] | None = ("pyfim",)
    library: str = "oclfim"
    baseline: str = ""  # what the peers do instead, where they lack the feature; their answers then differ
    target: str = "all"
    threshold: bool = True  # whether oclfim is given the min count
    reads_input: bool = True
    before: tuple[str, ...] = ()  # an oclfim command on the input, outside the time
    universal_items: int = 0


def reader(name: str, form: str, series: Series = BASKETS, peer: str = "", **options: Any) -> Feature:
    """Without a peer, Borgelt's programs read the file as it is."""
    return Feature(f"read {name}", series, options, form, shell=(peer,) if peer else BORGELT, python=(peer or "pyfim",))


def held(name: str, form: str, holder: str, series: Series = BASKETS, **options: Any) -> Feature:
    return Feature(f"read {name}", series, options, form, held=holder, shell=None, python=("pyfim", "rusket"))


def rules(name: str, baseline: str = "", command: str = "rules", **options: Any) -> Feature:
    options = {"min_confidence": f"{CONFIDENCE_PERCENT}%", "max_consequent": 1, **options}
    return Feature(name, GROWING, options, command=command, target="rules", baseline=baseline)


def drop_in(name: str, command: str, holder: str = "one-hot", target: str = "all") -> Feature:
    feature = Feature(f"mlxtend {name}", Series("-T 8 -I 4 -N 200 -L 200", 20_000, support=0.005), target=target)
    return replace(feature, command=command, held=holder, shell=None, python=("mlxtend",), library="drop-in")


def shape(name: str, form: str, series: Series = SEARCHED, peers: tuple[str, ...] = PROGRAMS, **more: Any) -> Feature:
    return Feature(name, series, form=form, shell=peers, python=None, **more)


LONG: Options = {"id_column": "order", "item_column": "product"}
STORE = {"store": "{scratch}/store"}
SAVED = {"itemsets": "{scratch}/saved.parquet"}
BUILD = ("build", "--store", STORE["store"])
SAVE = ("mine", "--min-count", "{min_count}", "-o", SAVED["itemsets"])
COUNT = ("mine", "--min-count", "{min_count}", "--count")
FORMATS = ("fimi", "spmf", "csv", "jsonl", "parquet")
OUTPUT = "{scratch}/output"

FEATURES = [
    reader("FIMI", ""),
    reader("words", "words.txt"),
    reader("gzip", "dat.gz", peer="pyfim"),
    reader("SPMF", "spmf.txt", peer="pyfim"),
    reader("baskets CSV", "baskets.csv", layout="baskets", header=False),
    reader("JSON Lines", "jsonl", peer="pyfim"),
    reader("xlsx", "xlsx", replace(FEW, transactions=5000), "pyfim", layout="baskets", header=False),
    reader("long CSV", "long.csv", peer="rusket", **LONG),
    reader("long Parquet", "long.parquet", peer="rusket", **LONG),
    reader("one-hot CSV", "onehot.csv", NARROW, "rusket"),
    reader("categorical CSV", "categorical.csv", NARROW, "rusket", layout="categorical", header=True, missing="?"),
    reader("ARFF", "arff", NARROW, "rusket"),
    replace(reader("weights", "", weights="{weights}"), baseline="no weights"),
    held("lists of str", "words.txt", "loaded"),
    held("long pandas", "long.parquet", "loaded", **LONG),
    held("long Polars", "long.parquet", "polars", **LONG),
    held("one-hot pandas", "onehot.csv", "loaded", NARROW),
    replace(held("Arrow lists", "", "arrow"), python=("pyfim",)),
    held("sparse matrix", "long.parquet", "sparse"),
    *(Feature(f"method {name}", options={"method": name}, shell=PROGRAMS) for name in ("levelwise", "tid", "deep")),
    *(Feature(name, options={"target": name}, target=name, shell=(*BORGELT, "lcm")) for name in ("closed", "maximal")),
    Feature("generators", options={"target": "generators"}, target="generators"),
    Feature("max length", options={"max_length": 3}),
    Feature("min length", options={"min_length": 5}),
    Feature("top-k (peers are told the threshold)", GROWING, {"top_k": "{found}"}, threshold=False, before=COUNT),
    Feature("require", options={"require": "7"}, baseline="no constraint"),
    Feature("exclude", options={"exclude": "7"}, baseline="no constraint"),
    *(Feature(f"write {name}", options={"output": OUTPUT, "format": name}, python=None) for name in FORMATS),
    Feature("write sorted", options={"output": OUTPUT, "sort": True}),
    *(Feature(name, command=f"mine.{name}", shell=None) for name in ("list", "to_pandas", "to_arrow", "to_polars")),
    Feature("load", options=SAVED, command="load", threshold=False, before=SAVE, shell=None),
    rules("rules"),
    *(replace(rules(f"rules to {name}", output=OUTPUT, format=name), python=None) for name in FORMATS),
    rules("rules, best 100", "every rule", best=100),
    rules("rules, not redundant", "every rule", drop_redundant=True),
    rules("rules, Fisher's test", "every rule", max_adjusted_p_value="0.01"),
    replace(rules("recommend", "matching only", "recommend"), held="sparse", shell=None, python=("scipy",)),
    replace(rules("report", "every rule", "report", output=f"{OUTPUT}.html"), series=SEARCHED),
    Feature("preview", command="preview", baseline="only the lowest threshold"),
    Feature(
        "support (peers mine them again)",
        options={**SAVED, "output": OUTPUT},
        command="support",
        threshold=False,
        before=SAVE,
    ),
    Feature("build", BASKETS, STORE, command="build", threshold=False, baseline="mining the text"),
    Feature(
        "append", BASKETS, {**STORE, "append": True}, "", "build", threshold=False, before=BUILD, baseline="mining it"
    ),
    Feature("mine a store", BASKETS, STORE, reads_input=False, before=BUILD),
    drop_in("apriori", "apriori"),
    drop_in("fpgrowth", "fpgrowth"),
    drop_in("fpmax", "fpmax"),
    drop_in("association_rules", "fpgrowth", target="rules"),
    replace(drop_in("TransactionEncoder", "TransactionEncoder", "loaded"), series=FEW),
]

SHAPES = [
    shape("plain", ""),
    shape("very long transactions", "", Series("-T 5000 -I 4 -N 200K -L 200K", 200, 0.07, min_count=14, least=100)),
    shape("a million distinct items", "distinct.dat"),
    shape("long labels", "long-labels.txt", replace(SEARCHED, transactions=20_000), BORGELT),
    shape("identical transactions", "identical.dat"),
    shape("items in every transaction", "universal.dat", universal_items=UNIVERSAL_ITEMS),
    shape("sorted rows", "sorted.dat"),
    shape("clustered rows", "clustered.dat", replace(SEARCHED, support=0.0001)),
]
