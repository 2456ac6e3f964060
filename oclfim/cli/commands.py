"""The commands, and what the help of each begins with. Nothing here is slow to import."""

from typing import NamedTuple

INPUTS = "(INPUT... | --store DIR...)"
SIZE = "min_support min_count"
TABLES = "id_column item_column layout where"  # what most exports need


class Command(NamedTuple):
    runner: str  # a function of this package that takes the command's name and its arguments
    keywords: str  # the class in oclfim.api that declares its options, if it has one
    summary: str
    usage: str
    example: str
    usual: str = ""  # the options that its help leads with


COMMANDS = {
    "mine": Command(
        "jobs.find",
        "mining.MineKeywords",
        "find the frequent itemsets of files or of a store",
        f"{INPUTS} THRESHOLD [-o FILE] [options]",
        "baskets.dat --min-support 1% -o itemsets.csv",
        f"{SIZE} output count target max_length top_k {TABLES}",
    ),
    "rules": Command(
        "jobs.find",
        "rules.RulesKeywords",
        "find association rules, in files, a store or saved itemsets",
        f"({INPUTS} THRESHOLD | --itemsets FILE) [--min-confidence X] [-o FILE] [options]",
        "sales.csv --id-column Order --item-column Product --min-support 1% --min-confidence 50% -o rules.xlsx",
        f"{SIZE} min_confidence min_lift output best max_length consequent {TABLES} group_by",
    ),
    "subgroups": Command(
        "jobs.subgroups",
        "subgroups.SubgroupsKeywords",
        "find the combinations that go with an outcome, such as errors, cost or change",
        f"{INPUTS} (--outcome ITEM|COLUMN | --outcome-where SQL | --against INPUT | --group NAME) [options]",
        "requests.csv --outcome status=500",
        "outcome outcome_where against output best direction ignore_column where",
    ),
    "report": Command(
        "jobs.report",
        "reports.ReportKeywords",
        "write one HTML page with plots and a table of the itemsets and rules",
        f"{INPUTS} THRESHOLD [--min-confidence X] -o FILE.html [options]",
        "sales.csv --id-column Order --item-column Product --min-support 1% --min-confidence 30% -o report.html",
        f"{SIZE} min_confidence output title max_length {TABLES}",
    ),
    "preview": Command(
        "jobs.preview",
        "previews.PreviewKeywords",
        "show how many itemsets each of a range of thresholds would give",
        f"{INPUTS} [LOWEST THRESHOLD] [options]",
        "baskets.dat",
        f"seconds target max_length {TABLES}",
    ),
    "support": Command(
        "jobs.support",
        "lookups.SupportKeywords",
        "count a given list of itemsets in files or a store",
        f"{INPUTS} --itemsets FILE [-o FILE] [options]",
        "february.dat --itemsets january.parquet -o counts.csv",
        "itemsets output group_by where",
    ),
    "recommend": Command(
        "jobs.find",
        "recommending.RecommendKeywords",
        "suggest items for each basket, by saved rules",
        f"{INPUTS} --rules FILE [-k K] [-o FILE] [options]",
        "carts.csv --rules rules.parquet -k 3 -o offers.csv",
        "rules k by output id_column",
    ),
    "evaluate": Command(
        "jobs.find",
        "evaluating.EvaluateKeywords",
        "measure saved rules on other transactions, and how often their suggestions are right",
        f"{INPUTS} --rules FILE [-k K] [-o FILE] [options]",
        "february.csv --rules january.parquet -o measured.csv",
        "rules k output where",
    ),
    "match": Command(
        "jobs.find",
        "matching.MatchKeywords",
        "tell which transactions hold each of some itemsets or antecedents",
        f"{INPUTS} (--itemsets FILE | --rules FILE) [-o FILE] [options]",
        "sales.csv --itemsets itemsets.parquet -o matches.parquet",
        "itemsets rules output",
    ),
    "build": Command(
        "stores.build",
        "stores.BuildKeywords",
        "save transactions as a store, to mine them many times or from several disks",
        "INPUT... --store DIR [--store DIR ...] [--append] [options]\n"
        "A threshold drops the rarer items for good, and such a store takes no appends.",
        "tonight.csv --store sales --id-column Order --item-column Product --append",
        f"append group group_by {TABLES}",
    ),
    "drop": Command(
        "stores.drop",
        "stores.DropKeywords",
        "remove groups from a store, and free their space",
        "--store DIR [--store DIR ...] --group NAME [--group NAME ...]",
        "--store sales --group '2026-01-*'",
        "group",
    ),
    "info": Command(
        "stores.info",
        "",
        "describe a store, and check it with --verify",
        "--store DIR [--store DIR ...] [--verify] [--format json]",
        "--store sales",
    ),
    "devices": Command(
        "hardware.devices", "", "list the OpenCL devices, each with its self-test", "[options]", "--check"
    ),
    "tune": Command(
        "hardware.tune",
        "",
        "time tile, group and chunk sizes on each device, and keep the best for later jobs",
        "[options]",
        "--devices gpu",
    ),
}
