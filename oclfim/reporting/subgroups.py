"""The page of `oclfim subgroups`: each subgroup's rate or mean, with its interval, beside the overall one."""

from html import escape

from oclfim.discovery.table import Subgroup, SubgroupTable
from oclfim.reporting.frame import asset, document

CAUTION = (
    "These are associations, and need not be causes. An interval does not allow for the search that chose its "
    "subgroup, so in new data the gaps of the best subgroups tend to be a little smaller."
)


def page(table: SubgroupTable) -> bytes:
    summary = table.summary
    how = (
        "the plain best, with none dropped"
        if summary.unfiltered
        else "without those that repeat another or could be chance"
    )
    searched = summary.searched.rstrip(",")
    parts = [
        f"<p>{escape(summary.headline)}</p>",
        *(f'<p class="note">{escape(note)}</p>' for note in summary.notes),
        f"<section>{_table(table) if len(table) else f'<p>{escape(summary.nothing)}</p>'}</section>",
        f'<p class="muted">Ranked by {summary.by} quality, from {searched}: {how}. {CAUTION}</p>',
    ]
    return document(f"Subgroups for {summary.outcome}", "\n".join(parts), style=asset("subgroups.css"))


def _table(table: SubgroupTable) -> str:
    summary, subgroups = table.summary, list(table)
    name, overall = summary.level_name, summary.level_text(summary.overall)
    ends = [summary.overall, *(end for subgroup in subgroups for end in subgroup.interval)]
    low, high = min(ends), max(ends)
    head = (
        "<th>Subgroup<small>the transactions that meet all of these</small></th>"
        '<th class="number">Size<small>and share of all</small></th>'
        f'<th class="number">{name.title()}<small>and 95% interval</small></th>'
        f'<th class="plot">Beside the overall {name}<small>which is {overall}, at the dashed line</small></th>'
        f'<th class="number">Lift<small>times the overall {name}</small></th>'
        '<th class="number">P-value<small>allowing for the search</small></th>'
    )
    rows = "\n".join(_row(table, subgroup, low, high) for subgroup in subgroups)
    return f'<table class="stacks"><thead><tr>{head}</tr></thead><tbody>\n{rows}\n</tbody></table>'


def _row(table: SubgroupTable, subgroup: Subgroup, low: float, high: float) -> str:
    summary = table.summary
    _, size, share, level, overall, lift, p_value = map(escape, table.texts(subgroup))
    interval = " to ".join(map(summary.level_text, subgroup.interval))
    start, end, at, line = (
        100 * (value - low) / (high - low or 1) for value in (*subgroup.interval, subgroup.level, summary.overall)
    )
    items = "".join(f'<span class="item">{escape(str(item))}</span>' for item in subgroup.items)
    plot = (
        f'<span class="scale {"high" if subgroup.level > summary.overall else "low"}" role="img" '
        f'aria-label="{level}, from {interval}, where the whole has {overall}">'
        f'<span class="overall" style="left:{line:.2f}%"></span>'
        f'<span class="interval" style="left:{start:.2f}%;width:{end - start:.2f}%"></span>'
        f'<span class="level" style="left:{at:.2f}%"></span></span>'
    )
    return (
        f'<tr><td class="description">{items}</td>'
        f'<td class="number" data-name="Size">{size}<small>{share}</small></td>'
        f'<td class="number" data-name="{summary.level_name.title()}">{level}<small>{interval}</small></td>'
        f'<td class="plot">{plot}</td>'
        f'<td class="number" data-name="Lift">{lift}</td><td class="number" data-name="P-value">{p_value}</td></tr>'
    )
