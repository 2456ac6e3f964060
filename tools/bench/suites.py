"""The cases, by suite."""

from dataclasses import replace
from typing import Any

from tools.bench import inputs
from tools.bench.cases import FASTEST, Case, Way
from tools.bench.inputs import Input, quest

MILLION = 10**6


def ladder(source: Input, min_counts: list[int], likely: str, target: str = "all") -> list[Case]:
    """Headline cases, in which every fast peer is tried, and the likely winner first."""
    rivals = tuple(sorted(FASTEST, key=likely.__ne__))
    return [Case(source, count, target, rivals=rivals, written=True) for count in min_counts]


def beside(case: Case, *rivals: str | Way, written: bool = False, **changes: Any) -> Case:
    """The same job, with a row for each rival."""
    return replace(case, rivals=rivals, each=True, written=written, **changes)


# Public files have an easy, a low and a very low threshold. Mushroom and BMS-WebView-1 have none that keeps a peer
# counting for a second: the first runs out of thresholds, and the second overflows the peers' 64-bit counters.
MAIN = [
    *ladder(inputs.CHESS, [1918, 960, 400], "fpgrowth"),
    *ladder(inputs.CONNECT, [47290, 33778, 3000], "fpgrowth"),
    *ladder(inputs.MUSHROOM, [1625, 80, 1], "fpgrowth"),
    *ladder(inputs.RETAIL, [89, 3, 2], "eclat"),
    *ladder(inputs.T10, [100, 2, 1], "freqmine"),
    *ladder(inputs.BMS, [60, 34, 31], "fpgrowth"),
    *ladder(inputs.JOURNEY, [16, 4], "freqmine"),
    *ladder(inputs.FASHION, [38_000, 35_000], "freqmine"),
    *ladder(inputs.MANY_CHESS, [300_000], "freqmine"),
    *ladder(inputs.MANY_MUSHROOMS, [20_000], "freqmine"),
    *ladder(inputs.MANY_BASKETS, [70], "shafem"),
    *ladder(inputs.REQUESTS, [900], "shafem"),
    *ladder(inputs.LOG, [30_000, 9_000], "freqmine"),
    *ladder(inputs.T40, [100], "freqmine"),
    *ladder(inputs.SPARSE_1M, [1000, 100], "fpgrowth"),
    *ladder(inputs.DOCUMENTS, [50_000, 37_500, 25_000], "freqmine"),
    *ladder(inputs.Q_SCALE, [10_000], "freqmine"),
]

CONDENSED = {
    inputs.CHESS: 900,
    inputs.CONNECT: 10_000,
    inputs.MUSHROOM: 10,
    inputs.RETAIL: 2,
    inputs.T10: 4,
    inputs.BMS: 14,
    inputs.JOURNEY: 6,
    inputs.FASHION: 38_000,
    inputs.MANY_CHESS: 400_000,
    inputs.MANY_MUSHROOMS: 2_500,
    inputs.MANY_BASKETS: 60,
    inputs.REQUESTS: 900,
    inputs.LOG: 30_000,
    inputs.T40: 300,
}
RULES = {inputs.CHESS: 1300, inputs.CONNECT: 47290, inputs.RETAIL: 5, inputs.T10: 5}
TARGETS = [
    case
    for target, jobs, likely in (("closed", CONDENSED, "lcm"), ("maximal", CONDENSED, "fpgrowth"), ("rules", RULES, ""))
    for source, min_count in jobs.items()
    for case in ladder(source, [min_count], likely, target)
]

# What users would pick instead. These are small enough for an object per result, and for mlxtend to end in minutes.
MODEST = [Case(inputs.CHESS, 1600), Case(inputs.CONNECT, 50_000), Case(inputs.RETAIL, 10), Case(inputs.T10, 10)]
MODEST_RULES = [Case(inputs.CHESS, 2400, "rules"), Case(inputs.RETAIL, 10, "rules"), Case(inputs.T10, 100, "rules")]
FAMILIAR = [
    beside(case, "arules", "spark", written=True)
    for case in (MODEST[0], MODEST[2], MODEST_RULES[1], Case(inputs.JOURNEY, 20), Case(inputs.SHORT, 1000))
]
LIBRARIES = ("mlxtend", "rusket", "rusket-negfin", "pyfim")
IN_FRAMES = [*MODEST, *MODEST_RULES, *(replace(case, target="all rules") for case in MODEST_RULES)]
LONG: dict[str, Any] = {"id_column": "order", "item_column": "product"}
LONG_TABLE = replace(inputs.SHORT, transactions=5 * MILLION, form="long.csv")  # about 50 million rows
FRAMES = [
    *(beside(case, *LIBRARIES, held="one-hot") for case in IN_FRAMES),
    *(
        beside(case, "mlxtend", title="{job} drop-in", held="one-hot", ours=Way("drop-in", library="drop-in"))
        for case in IN_FRAMES
        if case.target != "rules"
    ),
    # rusket's frames are backed by Arrow, where the others hold a Python object for each itemset.
    *(
        beside(case, "rusket", "rusket-negfin", title="{job} to Arrow", held="one-hot", command="mine.to_arrow")
        for case in MODEST
    ),
    Case(LONG_TABLE, 5000, "rules", "long CSV to rules", options=LONG, rivals=("pyfim",)),
    Case(LONG_TABLE, 5000, "rules", "long CSV to rules in 1G", options=LONG | {"memory": "1G"}, rivals=("pyfim",)),
]

# The inputs of features. On the first the time goes on reading, and on the last on the answer.
BASKETS, FEW, SHEET = ((replace(inputs.SHORT, transactions=rows), rows // 200) for rows in (MILLION, 200_000, 50_000))
COLUMNS = quest("T8I4N40", "-T 8 -I 4 -N 40", MILLION), 20_000
SEARCHED, SPARSE = (inputs.SHORT, 500), (inputs.SPARSE_1M, 1000)
BORGELT, BY_HAND = ("fpgrowth", "eclat"), ("by hand",)
STORE, SAVED = {"store": "{scratch}/store"}, {"itemsets": "{scratch}/saved.parquet"}
AT_THRESHOLD, NO_THRESHOLD = {"min_count": "{min_count}"}, {"min_count": None}
BUILD, SAVE = ("build", STORE), ("mine", AT_THRESHOLD | {"output": SAVED["itemsets"]})
ANSWERED = inputs.SHORT, 40


def feature(
    title: str,
    job: tuple[Input, int] = ANSWERED,
    form: str = "",
    shell: Any = BORGELT,
    python: Any = ("pyfim",),
    **more: Any,
) -> list[Case]:
    """A case for the shell and one for Python, each with its peers, or left out if they are None."""
    source = replace(job[0], form=form, universal_items=inputs.UNIVERSAL_ITEMS if form == "universal.dat" else 0)
    case = Case(source, job[1], smaller={"1/100": 0.01, "1/10": 0.1}, **more)
    ways = {f"{title}, shell": (shell, ""), f"{title}, Python": (python, case.held or "path")}
    return [
        replace(case, title=name, rivals=peers, held=held) for name, (peers, held) in ways.items() if peers is not None
    ]


def reader(name: str, form: str, job: tuple[Input, int] = BASKETS, peer: str = "", **options: Any) -> list[Case]:
    """Without a peer, Borgelt's programs read the file as it is."""
    return feature(f"read {name}", job, form, (peer,) if peer else BORGELT, (peer or "pyfim",), options=options)


def held(name: str, form: str, holder: str, job: tuple[Input, int] = BASKETS, **options: Any) -> list[Case]:
    peers = ("pyfim",) if holder == "arrow" else ("pyfim", "rusket")
    return feature(f"read {name}", job, form, None, peers, held=holder, options=options)


def sales(title: str, min_count: int, **options: Any) -> list[Case]:
    return feature(title, (inputs.SHORT, min_count), "sales.parquet", BY_HAND, BY_HAND, options=LONG | options)


def applied(command: str) -> list[Case]:
    """The rules are those of the baskets themselves. The shell writes Parquet."""
    rules, job = {"rules": "{scratch}/rules.parquet"}, (FEW[0], 200)
    mining = "rules", AT_THRESHOLD | {"min_confidence": 0.5, "max_consequent": 1, "output": rules["rules"]}
    how: dict[str, Any] = {"command": command, "before": mining}
    return [
        *feature(command, job, "", BY_HAND, None, options=NO_THRESHOLD | rules | {"output": "out.parquet"}, **how),
        *feature(command, job, "", None, BY_HAND, options=NO_THRESHOLD | rules, **how),
    ]


def subgroups(title: str, baseline: str = "", **options: Any) -> list[Case]:
    job, peers = (replace(inputs.LOG, transactions=300_000), 100), ("pysubgroup",)
    options = {"outcome": "f0=v2", **options}
    return feature(title, job, "fields.parquet", peers, peers, command="subgroups", options=options, baseline=baseline)


FORMATS = ("fimi", "spmf", "csv", "jsonl", "parquet", "csv.zst")
FEATURES = [
    subgroups("subgroups, unfiltered", max_length=3, unfiltered=True),
    subgroups("subgroups", "the unfiltered list", max_length=3),
    sales("where", 1000, where="quantity > 1"),
    sales("groups", 100, group_by="shop"),
    sales("level", 1000, item_info="{item_info}", level="shelf"),
    *map(applied, ("recommend", "evaluate", "match")),
    reader("FIMI", ""),
    reader("words", "words.txt"),
    reader("gzip", "dat.gz", peer="pyfim"),
    reader("SPMF", "spmf.txt", peer="pyfim"),
    reader("baskets CSV", "baskets.csv", layout="baskets", header=False),
    reader("JSON Lines", "jsonl", peer="pyfim"),
    reader("xlsx", "xlsx", SHEET, "pyfim", layout="baskets", header=False),
    reader("long CSV", "long.csv", peer="rusket", **LONG),
    reader("long Parquet", "long.parquet", peer="rusket", **LONG),
    reader("one-hot CSV", "onehot.csv", COLUMNS, "rusket"),
    reader("categorical CSV", "categorical.csv", COLUMNS, "rusket", layout="categorical", header=True, missing="?"),
    reader("ARFF", "arff", COLUMNS, "rusket"),
    feature("read weights", BASKETS, options={"weights": "{weights}"}, baseline="no weights"),
    held("lists of str", "words.txt", "loaded"),
    held("long pandas", "long.parquet", "loaded", **LONG),
    held("long Polars", "long.parquet", "polars", **LONG),
    held("one-hot pandas", "onehot.csv", "loaded", COLUMNS),
    held("Arrow lists", "", "arrow"),
    held("sparse matrix", "long.parquet", "sparse"),
    *(
        feature(f"method {name}", SPARSE, shell=FASTEST, options={"method": name})
        for name in ("levelwise", "tid", "deep")
    ),
    *(feature(name, shell=FASTEST, target=name) for name in ("closed", "maximal", "generators", "rules")),
    feature("max length", options={"max_length": 3}),
    feature("min length", options={"min_length": 5}),
    feature(
        "top-k (peers are told the threshold)",
        options=NO_THRESHOLD | {"top_k": "{found}"},
        before=("mine", AT_THRESHOLD | {"count": True}),
    ),
    *(feature(name, options={name: "7"}, baseline="no constraint") for name in ("require", "exclude")),
    *(feature(f"write {name}", python=None, options={"output": f"out.{name}"}) for name in FORMATS),
    *(feature(f"rules to {name}", python=None, target="rules", options={"output": f"out.{name}"}) for name in FORMATS),
    feature("write sorted", options={"output": "out.fimi", "sort": True}),
    *(feature(name, shell=None, command=f"mine.{name}") for name in ("list", "to_arrow", "to_polars")),
    feature("rules, best 100", target="rules", options={"best": 100}, baseline="every rule"),
    feature("rules, not redundant", target="rules", options={"drop_redundant": True}, baseline="every rule"),
    feature("rules, Fisher's test", target="rules", options={"max_adjusted_p_value": "0.01"}, baseline="every rule"),
    feature(
        "report", SEARCHED, target="rules", command="report", options={"output": "out.html"}, baseline="every rule"
    ),
    feature("preview", command="preview", baseline="only the lowest threshold"),
    feature(
        "support (peers mine them again)",
        command="support",
        options=NO_THRESHOLD | SAVED | {"output": "out.fimi"},
        before=SAVE,
    ),
    feature("build", BASKETS, command="build", options=NO_THRESHOLD | {"store": "store"}, baseline="mining the text"),
    feature("mine a store", BASKETS, options=STORE, before=BUILD),
]
SHAPES = [
    feature(title, SEARCHED, form, FASTEST, None)
    for title, form in {
        "plain": "",
        "a million distinct items": "distinct.dat",
        "identical transactions": "identical.dat",
        "items in every transaction": "universal.dat",
        "sorted rows": "sorted.dat",
        "clustered rows": "clustered.dat",
    }.items()
] + [
    feature("long labels", (FEW[0], 100), "long-labels.txt", python=None),
    feature(
        "very long transactions", (quest("T5000", "-T 5000 -I 4 -N 200K -L 200K", 20_000), 1400), "", FASTEST, None
    ),
]

METHODS = [beside(case, *(Way(name, {"method": name}) for name in ("levelwise", "tid", "deep"))) for case in MAIN]

# APFMS orders items by falling support, and CSFPM, which it improves on, does not. The search alone is timed, from a
# store and in Python, as start-up and reading would hide the difference that the paper measures.
TID = {"method": "tid"}
SORTED, UNSORTED = Way("sorted", store={}), Way("unsorted", {"tuning": "sort_items=0"}, store={})
APFMS = [
    *(
        beside(case, UNSORTED, title="{job} order", ours=SORTED, held="path", options=TID | {"count": True})
        for case in (Case(inputs.SPARSE_100K, 100), Case(inputs.SPARSE_1M, 1000))
    ),
    *(Case(inputs.SPARSE_1M, count, title="{job} tid", options=TID) for count in (1000, 100)),
]


def streamed(name: str, tuning: str = "", shards: int = 1, devices: int = 1, build: str | None = None) -> Way:
    """SGMiner's pipeline: every pass reads a store that is not cached. PoCL's two devices split the same cores."""
    options = {"tuning": f"resident=0,{tuning}"} | ({"devices": "0,1"} if devices == 2 else {})
    environment = {"POCL_DEVICES": "pthread pthread"} if devices == 2 else {}
    return Way(name, options, {"tuning": build}, shards, uncached=True, environment=environment)


def pipeline(title: str, *ways: Way) -> Case:
    return beside(
        Case(inputs.NARROW, 400_000, title=title, options={"method": "levelwise"}, ours=streamed("defaults")), *ways
    )


def settings_of(name: str, *values: int) -> list[Way]:
    return [streamed(f"{name}={value}", f"{name}={value}") for value in values]


ABLATIONS = [
    pipeline(
        "disks and devices",
        streamed("two shards", shards=2),
        streamed("two devices", devices=2),
        streamed("both", "", 2, 2),
    ),
    pipeline(
        "chunk width", *(streamed(f"chunk_width={n}", build=f"chunk_width={n}") for n in (1024, 4096, 16384, 65536))
    ),
    pipeline("copies", *settings_of("async_reads", 0), *settings_of("ring_size", 1, 2, 4, 8, 16)),
    pipeline("queues", *settings_of("queues", 1, 4, 8)),
]
SCALE = [
    *(
        Case(
            source,
            count,
            title=title,
            options={"memory": "512M"},
            ours=Way(piped=True),
            rivals=(),
            smaller={"1/10": 0.1},
        )
        for title, source, count in (
            ("Q-Scale piped", replace(inputs.Q_SCALE, transactions=10 * MILLION), 100_000),
            ("short piped", replace(inputs.SHORT, transactions=100 * MILLION), 100_000),
        )
    ),
    pipeline("uncached pass", replace(streamed("cached"), uncached=False)),
]
PAIRS = Case(inputs.DENSE, 10_000, title="pairs")  # measured by pairs.py
KERNELS = [
    PAIRS,
    Case(inputs.Q_SCALE, 10_000, title="reading Q-Scale", options={"max_length": 1}, held="path", rivals=()),
    Case(replace(inputs.SHORT, transactions=4), 2, title="start-up", rivals=()),
]

SUITES = {
    "main": MAIN,
    "targets": TARGETS,
    "familiar": FAMILIAR,
    "frames": FRAMES,
    "features": [case for cases in FEATURES for case in cases],
    "shapes": [case for cases in SHAPES for case in cases],
    "methods": METHODS,
    "apfms": APFMS,
    "ablations": ABLATIONS,
    "scale": SCALE,
    "kernels": KERNELS,
    "cluster": [beside(Case(inputs.Q_SCALE, 10_000), Way("one rank", ranks=1), ours=Way("two ranks", ranks=2))],
}
