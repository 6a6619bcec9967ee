"""Results as Markdown tables and an SVG chart."""

from collections.abc import Callable, Iterable
from pathlib import Path

from cases import CPU_PEERS, DOUBLES, GPU_PEERS, LARGEST_FOR_ALL_VARIANTS, SOLVERS, Case, Result

Row = dict[str, Result]  # by solver, without failures
Cells = dict[str, str]  # by heading
PEERS = ("cuSOLVER", "cudaMemcpy", *GPU_PEERS, *CPU_PEERS)


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def _label(case: Case) -> str:
    return f"{case.suite} {case.dtype} {case.n} {case.order} {case.matrix} x{case.columns}"


def line(result: Result) -> str:
    """Describe one measurement as it comes in."""
    figures = f"{_number(result.seconds * 1e3):>7} ms {result.backward_error:.0e} {result.method}"
    return f"{_label(result.case):<48} {result.solver:<12} {result.error or figures}"


def _rows(results: list[Result], suite: str) -> dict[Case, Row]:
    def place(case: Case) -> tuple[int, str, str, str, int]:
        return case.columns, case.matrix, case.dtype, case.order, case.n

    rows: dict[Case, Row] = {}
    for result in sorted(results, key=lambda result: place(result.case)):
        if result.case.suite == suite and not result.error:
            rows.setdefault(result.case, {})[result.solver] = result
    asked = {(result.case, result.solver) for result in results}
    for case, row in rows.items():
        if case.n > LARGEST_FOR_ALL_VARIANTS and case.matrix != "ill-conditioned":
            plain = rows.get(case.plain(), {})
            row |= {p: plain[p] for p in PEERS if p in plain and (case, p) not in asked}
    return rows


def _speedup(row: Row, solver: str = "Towline", peers: Iterable[str] = PEERS) -> float | None:
    times = [row[peer].seconds for peer in peers if peer in row]
    return min(times) / row[solver].seconds if times and solver in row else None


def _ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}x"


def _times(row: Row) -> Cells:
    return {name: _number(row[name].seconds * 1e3) if name in row else "" for name in SOLVERS}


def _speedups(row: Row) -> Cells:
    return _times(row) | {
        "Speed-up": _ratio(_speedup(row)),
        "Speed-up, full": _ratio(_speedup(row, "Towline full")),
    }


def _cost(reference: str) -> Callable[[Row], Cells]:
    def cells(row: Row) -> Cells:
        return _times(row) | {
            f"Towline / {reference}": _ratio(_speedup(row, reference, ["Towline"]))
        }

    return cells


def _extras(row: Row) -> Cells:
    return {
        f"{name}, {unit}": _number(value)
        for name, result in row.items()
        for unit, value in result.extra.items()
    }


def _table(rows: dict[Case, Row], figures: Callable[[Row], Cells]) -> list[str]:
    lines = []
    for case, row in rows.items():
        ours = row.get("Towline", Result(case, ""))
        lines.append(
            {"Matrix": case.matrix, "Type": case.dtype, "Order": case.order, "n": str(case.n)}
            | figures(row)
            | {name: f"({_times(row)[name]})" for name in row if row[name].case != case}
            | {"Towline's method": ours.method}
            | {"Backward error": f"{ours.backward_error:.0e}" if ours.backward_error else ""}
        )
    headings = list(dict.fromkeys(heading for cells in lines for heading in cells))
    headings = [heading for heading in headings if any(cells.get(heading) for cells in lines)]
    body = [[cells.get(heading, "") for heading in headings] for cells in lines]
    return [f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *body)]


def tables(machine: dict[str, str], results: list[Result]) -> str:
    """Return a table for each suite that ran, then any failures."""

    def device(*, hard: bool, columns: int) -> dict[Case, Row]:
        return {
            case: row
            for case, row in _rows(results, "device").items()
            if (case.matrix == "ill-conditioned", case.columns) == (hard, columns)
        }

    sections: list[tuple[str, dict[Case, Row], Callable[[Row], Cells]]] = [
        ("From NumPy arrays to a NumPy array", _rows(results, "host"), _speedups),
        ("Arrays on the GPU", device(hard=False, columns=1), _speedups),
        ("Arrays on the GPU, 1000 right-hand sides", device(hard=False, columns=1000), _speedups),
        ("A matrix that defeats refinement", device(hard=True, columns=1), _cost("Towline full")),
        ("On the CPU", _rows(results, "cpu"), _cost("SciPy")),
        (
            "First call in a process",
            _rows(results, "first"),
            lambda row: _times(row) | _extras(row),
        ),
        ("Memory that a solve adds to a started GPU", _rows(results, "memory"), _extras),
        (
            "Upload from pinned memory",
            _rows(results, "upload"),
            lambda row: _cost("cudaMemcpy")(row) | _extras(row),
        ),
    ]
    named = ("Towline", "cuSOLVER", *GPU_PEERS, *CPU_PEERS)
    versions = {each.solver: each.version for each in results if each.version}
    facts = machine | {name: versions[name] for name in named if name in versions}
    text = [
        "; ".join(f"{name}: {value}" for name, value in facts.items()) + ".",
        "",
        "Times are medians in milliseconds. A speed-up is the fastest peer's time over Towline's.",
    ]
    for title, rows, figures in sections:
        if rows:
            text += ["", f"### {title}", "", *_table(rows, figures)]
        if any(each.case != case for case, row in rows.items() for each in row.values()):
            text += ["", "A time in brackets is repeated from the random matrix of that size."]
    if failed := [each for each in results if each.error]:
        text += ["", "### Not measured", ""]
        text += [f"- {each.solver}, {_label(each.case)}: {each.error}" for each in failed]
    return "\n".join(text) + "\n"


def chart(machine: dict[str, str], results: list[Result], path: Path) -> None:
    """Draw the speed-ups on random matrices, in the slower of the storage orders."""
    # Imported late, so that the tables are already saved if Matplotlib is missing.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    titles = {
        "host": "From NumPy arrays, against the fastest peer",
        "device": "Arrays on the GPU, against cuSOLVER",
        "cpu": "On the CPU, against SciPy",
    }
    curves: dict[str, dict[str, dict[int, float]]] = {}
    for suite in titles:
        for case, row in _rows(results, suite).items():
            drawn = (case.matrix, case.columns) == ("random", 1) and case.dtype in DOUBLES
            if drawn and (speedup := _speedup(row)):
                curve = curves.setdefault(suite, {}).setdefault(case.dtype, {})
                curve[case.n] = min(speedup, curve.get(case.n, speedup))
    shown = list(curves)[:2]
    if not shown:
        return
    figure = Figure(figsize=(5 * len(shown), 3.6), layout="constrained")
    figure.suptitle(f"Towline's speed-up ({machine['CPU' if shown == ['cpu'] else 'GPU']})")
    for index, suite in enumerate(shown, 1):
        axes = figure.add_subplot(1, len(shown), index, title=titles[suite], xlabel="n")
        axes.set_xscale("log", base=2)
        axes.axhline(1, color="grey", linewidth=1, linestyle="--")
        for dtype, curve in curves[suite].items():
            sizes = sorted(curve)
            axes.plot(sizes, [curve[n] for n in sizes], marker="o", label=dtype)
            axes.set_xticks(sizes, [str(n) for n in sizes])
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter("{x:g}x")
        axes.grid(alpha=0.3)
        axes.legend()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "towline"}):
        figure.savefig(path, metadata={"Date": None})
