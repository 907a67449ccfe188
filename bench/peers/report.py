"""The results as Markdown: a summary with a row for each job, then every form's figures."""

import math
from statistics import fmean, geometric_mean

from .contest import FORCED, LAMINA, PEERS, Contest, Entry
from .jobs import Setup, Target

SIDES = (LAMINA, *PEERS)
BLANK = "-"
BF16_LOSS_TOLERANCE = 0.05

Row = dict[str, str]


def table(rows: list[Row]) -> str:
    """Leaves out the columns that are blank throughout."""
    names = [name for name in rows[0] if any(row[name] != BLANK for row in rows)]
    lines = [names, ["---"] * len(names), *([row[name] for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |" for line in lines)


def format_time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def format_loss(entry: Entry) -> str:
    return f"{fmean(entry.first.losses):.4g}"


def format_speed(speed: float | None, of: str) -> str:
    if speed is None:
        return BLANK
    return f"{speed:.3g}x" if of == "peer" else f"{speed:.0%}"


def lamina_speeds(contest: Contest) -> dict[str, float]:
    """lamina's speed as a multiple of each thing that a target can name, where that is known."""
    lamina, peer = contest.best(LAMINA), contest.best(*PEERS)
    if lamina is None:
        return {}
    rival_seconds = {
        "peer": [peer.warm] if peer else [],
        "peak": [contest.job.flops / m.peak_flops for m in lamina.rounds if m.peak_flops],
        "forced": [entry.warm for entry in contest.timed(FORCED)],
        "GEMMs": [m.gemm_seconds for m in lamina.rounds if m.gemm_seconds],
    }
    return {of: min(seconds) / lamina.warm for of, seconds in rival_seconds.items() if seconds}


def losses_agree(contest: Contest, setup: Setup) -> bool:
    """Whether, for each model, the fastest forms of all sides end at about the same loss."""
    tolerance = contest.job.loss_tolerance
    if setup.precision == "bf16":
        tolerance = max(tolerance, BF16_LOSS_TOLERANCE)
    by_side = [best.first.losses for side in SIDES if (best := contest.best(side))]
    return all(
        all(map(math.isfinite, losses))
        and math.isclose(min(losses), max(losses), rel_tol=tolerance)
        for losses in zip(*by_side, strict=True)
    )


def verdict(contest: Contest, target: Target | None, speeds: dict[str, float]) -> str:
    if target is None:
        return BLANK
    unit = "" if target.of == "peer" else f" of {target.of}"
    goal = format_speed(target.least, target.of) + unit
    if target.of not in speeds:
        return f"{goal}: unmeasured"
    outcome = "met" if speeds[target.of] >= target.least else "**missed**"
    if target.of == "GEMMs":
        outcome += f" ({speeds[target.of]:.0%})"
    untimed = [entry for entry in contest.entries if not entry.rounds]
    if untimed and target.of == "peer":
        outcome += f", without {len(untimed)} of the peers' forms"
    return f"{goal}: {outcome}"


def times(contest: Contest, side: str) -> str:
    entries = contest.timed(side)
    if not entries:
        failed = any(entry.failure for entry in contest.entries if entry.side == side)
        return "no result" if failed else "skipped"
    warm, cold = min(e.warm for e in entries), min(e.first.cold for e in entries)
    return f"{format_time(warm)} ({format_time(cold)})"


def summary_row(contest: Contest, setup: Setup) -> Row:
    speeds = lamina_speeds(contest)
    losses = [format_loss(best) if (best := contest.best(side)) else BLANK for side in SIDES]
    flag = "" if losses_agree(contest, setup) else " **disagree**"
    return {
        "job": contest.job.name,
        **{side: times(contest, side) for side in SIDES},
        "to fastest peer": format_speed(speeds.get("peer"), "peer"),
        "of best path": format_speed(speeds.get("forced"), "forced"),
        "of peak": format_speed(speeds.get("peak"), "peak"),
        "target": verdict(contest, contest.job.target, speeds),
        "final losses": " / ".join(losses) + flag,
    }


def overall(contests: list[Contest], of: str, label: str) -> list[str]:
    speeds = {c.job.name: speed for c in contests if (speed := lamina_speeds(c).get(of))}
    if len(speeds) < 2:
        return []
    worst = min(speeds, key=speeds.__getitem__)
    return [
        f"{label}: geometric mean {format_speed(geometric_mean(speeds.values()), of)} over "
        f"{len(speeds)} jobs, worst {format_speed(speeds[worst], of)} ({worst})."
    ]


def remarks(entry: Entry) -> str:
    if not entry.rounds:
        return entry.failure or "skipped: over budget"
    peaks = [m.peak_flops for m in entry.rounds if m.peak_flops]
    peak = f"peak {max(peaks) / 1e9:,.0f} GFLOP/s" if peaks else ""
    return "; ".join(filter(None, [entry.first.remark, peak, entry.failure]))


def detail_row(contest: Contest, entry: Entry) -> Row:
    return {
        "job": contest.job.name,
        "side": f"{entry.side} ({entry.form})",
        "warm": format_time(entry.warm) if entry.rounds else BLANK,
        "cold": format_time(entry.first.cold) if entry.rounds else BLANK,
        "final loss": format_loss(entry) if entry.rounds else BLANK,
        "rounds": str(len(entry.rounds)),
        "remarks": remarks(entry),
    }


def report(contests: list[Contest], setup: Setup) -> str:
    peak = "cuBLAS's rate for a large product" if setup.gpu else "the threads' FMA rate"
    legend = (
        f"Device {setup.device}, threads {setup.threads}; lamina in {setup.precision}, the peers "
        f"in {setup.peer_precision}.\nTimes are warm (cold), each the best of the side's forms. "
        f"The peak is {peak}."
    )
    summary = table([summary_row(contest, setup) for contest in contests])
    details = table([detail_row(c, entry) for c in contests for entry in c.entries])
    means = overall(contests, "peer", "To the fastest peer")
    means += overall(contests, "forced", "Of the best forced path's speed")
    return "\n\n".join([legend, summary, *means, details])
