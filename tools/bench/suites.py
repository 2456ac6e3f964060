"""The suites: which experiment runs on which case."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from tools.bench import cases, cluster, feature_cases, features, frames, inputs, kernels, long_table, methods, scale
from tools.bench.cases import Case
from tools.bench.race import race
from tools.bench.results import Row
from tools.bench.settings import Settings

MILLION = 10**6


@dataclass(frozen=True)
class Task:
    name: str  # what --cases matches
    measure: Callable[[Settings], Iterable[Row]]


def each(experiment: Callable[[Case, Settings], Iterable[Row]], chosen: Iterable[Case], kind: str = "") -> list[Task]:
    return [Task(f"{case.label(case.min_count)} {kind}".strip(), partial(experiment, case)) for case in chosen]


SUITES = {
    "main": each(race, cases.MAIN),
    "targets": each(race, cases.TARGETS),
    "frames": [
        *each(frames.frame_to_frame, cases.FRAMES),
        *each(frames.drop_in, cases.FRAMES, "drop-in"),
        *each(long_table.file_to_rules, [cases.LONG_TABLE], "long CSV"),
    ],
    "features": [Task(feature.name, partial(features.measure, feature)) for feature in feature_cases.FEATURES],
    "shapes": [Task(shape.name, partial(features.measure, shape)) for shape in feature_cases.SHAPES],
    "methods": each(methods.compare_methods, cases.MAIN),
    "apfms": [
        *each(methods.sorted_against_unsorted, [Case(inputs.SPARSE_100K, 100), Case(inputs.SPARSE_1M, 1000)], "order"),
        *each(methods.store_size, [Case(inputs.SPARSE_1M, 100)], "store"),
        *each(partial(race, options=("--method", "tid"), write=False), cases.SPARSE, "tid"),
    ],
    "kernels": [
        Task("pairs", kernels.pair_rate),
        *each(kernels.reading_rate, [Case(inputs.DOCUMENTS, 50_000), Case(inputs.Q_SCALE, 10_000)], "reading"),
        Task("start-up", kernels.start_up),
    ],
    "scale": [
        Task("Q-Scale piped", partial(scale.piped, inputs.Q_SCALE, [10 * MILLION], 0.01)),
        Task("short piped", partial(scale.piped, inputs.SHORT, [10 * MILLION, 100 * MILLION], 0.001)),
        Task("uncached pass", scale.overlap),
    ],
    "ablations": [Task("pipeline", scale.ablations)],
    "cluster": [Task("second rank", cluster.second_rank), Task("projection", cluster.projection)],
}
