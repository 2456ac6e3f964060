"""oclfim against the fastest peer, on one case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tools.bench import miners
from tools.bench.cases import Case
from tools.bench.miners import Job, Miner
from tools.bench.process import BenchmarkError
from tools.bench.results import Figures, Row
from tools.bench.settings import Settings
from tools.bench.timing import Side, alternate

MAX_OUTPUT_BYTES = 5 * 10**9
RULE_BYTES = 100  # a generous line, for where oclfim's count gives no lengths
STOPPED = "peer stopped, so the ratio is a lower bound and the answer is unchecked"


def race(case: Case, settings: Settings, options: Sequence[str] = (), write: bool = True) -> Iterator[Row]:
    """Yield a row for counting, and one for writing a file unless the file would be too large."""
    job, name = case.job(settings), " ".join([case.name(settings), *options])
    order = dict.fromkeys([*case.likely.split(), *miners.PEERS])
    peers = [miners.PEERS[key] for key in order if key in settings.peers and job.target in miners.PEERS[key].targets]

    ours = Side(miners.oclfim("oclfim", *options), job)
    warm_up = ours.attempt(settings.time_limit)
    total = ours.total(warm_up)
    peer, notes = fastest_peer(peers, job, total, warm_up.seconds, settings)
    yield finish(f"{name} counted", ours, peer, total, notes, settings)

    size = output_bytes(job, miners.counts_by_length(warm_up.stdout), total)
    if write and size < MAX_OUTPUT_BYTES:
        ours = Side(ours.miner, replace(job, output=settings.scratch / "output.txt", output_bytes=int(size)))
        ours.check(warm_up := ours.attempt(settings.time_limit), total)
        if peer and (peer.stopped or peer.seconds > settings.patience):
            # Writing cannot make a peer faster, so this errs in the peer's favour.
            notes = {peer.miner.name: "timed counting only"}
        else:
            peers.sort(key=lambda miner: miner.name == "freqmine" or bool(miner.module))  # these write slowly
            peer, notes = fastest_peer(peers, ours.job, total, warm_up.seconds, settings)
        yield finish(f"{name} written", ours, peer, total, notes, settings)


def fastest_peer(
    peers: list[Miner], job: Job, total: int, our_seconds: float, settings: Settings
) -> tuple[Side | None, dict[str, str]]:
    """Give each peer as long as the best so far took. Return the best, and what became of the others.

    A peer that is stopped at `peer_limit` stands as the best, with the time that it had, until another ends sooner.
    Whatever the patience, a second peer is tried, and so is every program while none has ended.
    """
    limit = min(settings.time_limit, settings.peer_limit * max(1.0, our_seconds))
    best: Side | None = None
    notes = {}
    disputes = []
    spent = 0.0
    for peer in peers:
        is_owed = not spent or (best and best.stopped and not peer.module)
        if best and not is_owed and spent + best.seconds > settings.patience:
            notes[peer.name] = "not tried"
            continue
        side = Side(peer, job, settings.peer_memory)
        result = side.attempt(best.seconds if best else limit)
        if best:
            spent += result.seconds
        if result.timed_out and not best:
            best, side.runs, notes[peer.name] = side, [result], "slower"
            continue
        if result.failure:
            notes[peer.name] = "slower" if best and result.timed_out else result.failure
            continue
        if (found := side.total(result)) != total:
            # Not fatal while another peer agrees with oclfim: some peers count in 32 bits.
            notes[peer.name] = f"wrong answer {found:,}"
            disputes.append(f"{peer.name} found {found:,}")
            continue
        side.runs.append(result)
        notes[peer.name] = "slower"
        if best is None or best.stopped or side.seconds < best.seconds:
            best = side
    if disputes and (not best or best.stopped):
        raise BenchmarkError(f"oclfim found {total:,}, and no peer agrees: {', '.join(disputes)}")
    if best:
        del notes[best.miner.name]
    return best, notes


def output_bytes(job: Job, counts_by_length: dict[int, int], total: int) -> float:
    """Estimate the size of the output as text, from the width of the input's first items."""
    if not counts_by_length:
        return total * RULE_BYTES
    with job.path.open("rb") as file:
        head = file.read(1 << 16)
    item_bytes = len(head) / len(head.split())
    count_bytes = len(f"({job.min_count})\n")
    return sum(count * (length * item_bytes + count_bytes) for length, count in counts_by_length.items())


def finish(name: str, ours: Side, peer: Side | None, total: int, notes: dict[str, str], settings: Settings) -> Row:
    sides = [ours, peer] if peer else [ours]
    alternate([side for side in sides if not side.stopped], total, settings)
    figures: Figures = {
        "found": total,
        "oclfim s": ours.seconds,
        "peer s": peer.seconds if peer else None,
        "ratio": peer.seconds / ours.seconds if peer else None,
        "fastest peer": peer.miner.name if peer else None,
        "oclfim MB": ours.peak_megabytes,
        "peer MB": peer.peak_megabytes if peer else None,
        "notes": "; ".join(filter(None, [STOPPED if peer and peer.stopped else "", _grouped(notes)])),
    }
    return Row(name, figures, {side.miner.name: side.times for side in sides})


def _grouped(notes: dict[str, str]) -> str:
    groups: dict[str, list[str]] = {}
    for name, note in notes.items():
        groups.setdefault(note, []).append(name)
    return "; ".join(f"{note}: {', '.join(names)}" for note, names in groups.items())
