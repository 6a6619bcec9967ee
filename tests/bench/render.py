"""Results as Markdown tables and SVG plots.

`python tests/bench/render.py docs/performance.md` draws that page's plots again, from its tables.
"""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from cases import CPU_PEERS, GPU_PEERS, LARGEST_FOR_ALL_VARIANTS, SOLVERS, Case, Result

Row = dict[str, Result]  # by solver, without failures
Cells = dict[str, str]  # by heading
PEERS = ("cuSOLVER", "cuBLAS", "cudaMemcpy", *GPU_PEERS, *CPU_PEERS)
SUMMARIES = {
    "host": "From NumPy arrays, against the fastest peer",
    "device": "On the GPU, against cuSOLVER",
    "columns": "Many columns on the GPU, against cuSOLVER",
    "factor": "Factors alone, against cuSOLVER",
    "matmul": "Products on the GPU, against cuBLAS",
    "kept": "From kept factors, against cuSOLVER",
    "cpu": "On the CPU, against SciPy",
}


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
            | {"Columns": str(case.columns) if case.columns > 1 else ""}
            | figures(row)
            | {name: f"({_times(row)[name]})" for name in row if row[name].case != case}
            | {"Towline's method": ours.method}
            | {"Backward error": f"{ours.backward_error:.0e}" if ours.backward_error else ""}
        )
    return _markdown(lines)


def _markdown(lines: list[Cells]) -> list[str]:
    headings = list(dict.fromkeys(heading for cells in lines for heading in cells))
    headings = [heading for heading in headings if any(cells.get(heading) for cells in lines)]
    body = [[cells.get(heading, "") for heading in headings] for cells in lines]
    return [f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *body)]


def _place(case: Case) -> tuple[str, str, int, str]:
    """Return a case's summary, what that counts in its rows, the row, and the column."""
    if case.suite == "kept":
        return "kept", "Columns", case.columns, f"{case.dtype}, n = {case.n}"
    heading = case.dtype
    heading += ", by columns" * (case.suite in ("host", "cpu") and case.order == "F")
    heading += f", {case.matrix}" * (case.matrix != "random")
    heading += f", {case.columns} columns" * (case.columns > 1)
    return "columns" if case.columns > 1 else case.suite, "n", case.n, heading


def _summaries(results: list[Result]) -> dict[str, str]:
    """Return the tables of docs/performance.md by title."""
    lines: dict[str, dict[int, Cells]] = {}
    for suite in SUMMARIES:
        for case, row in _rows(results, suite).items():
            summary, counted, count, heading = _place(case)
            for solver, suffix in (("Towline", ""), ("Towline full", ", full")):
                if speedup := _speedup(row, solver):
                    cells = lines.setdefault(summary, {}).setdefault(count, {counted: str(count)})
                    cells[heading + suffix] = f"{_times(row)[solver]} ({_ratio(speedup)})"
    return {
        title: "\n".join(_markdown([cells for _, cells in sorted(lines[summary].items())]))
        for summary, title in SUMMARIES.items()
        if summary in lines
    }


def _steps(results: list[Result]) -> dict[str, dict[str, dict[int, float]]]:
    """Return curves of milliseconds by their labels, for each thing that is counted."""
    times = {case: row["Towline"].seconds * 1e3 for case, row in _rows(results, "steps").items()}
    orders = {case.n: time for case, time in times.items() if case.columns == 1}
    wide = sorted({case.n for case in times if case.columns > 1})
    columns = {f"n = {n}": {c.columns: t for c, t in times.items() if c.n == n} for n in wide}
    return {"n": {"One column": orders}, "Columns": columns} if times else {}


def steepest_cliff(curve: dict[int, float]) -> tuple[float, int, int]:
    """Return the most that a solve is slower than one at least as large, and both their sizes."""
    return max((curve[a] / curve[b], a, b) for a in curve for b in curve if a <= b)


def tables(machine: dict[str, str], results: list[Result]) -> str:
    """Return the summaries, a table for each suite that ran, then any failures."""

    def device(*, hard: bool) -> dict[Case, Row]:
        rows = _rows(results, "device").items()
        return {case: row for case, row in rows if (case.matrix == "ill-conditioned") == hard}

    sections: list[tuple[str, dict[Case, Row], Callable[[Row], Cells]]] = [
        ("From NumPy arrays to a NumPy array", _rows(results, "host"), _speedups),
        ("Arrays on the GPU", device(hard=False), _speedups),
        ("A matrix that defeats refinement", device(hard=True), _cost("Towline full")),
        ("Factors alone", _rows(results, "factor"), _speedups),
        ("From kept factors", _rows(results, "kept"), _speedups),
        ("Products", _rows(results, "matmul"), _speedups),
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
    for title, summary in _summaries(results).items():
        text += ["", f"### Summary: {title}", "", summary]
    for title, rows, figures in sections:
        if rows:
            text += ["", f"### {title}", "", *_table(rows, figures)]
        if any(each.case != case for case, row in rows.items() for each in row.values()):
            text += ["", "A time in brackets is repeated from the random matrix of that size."]
    if steps := _steps(results):
        text += ["", "### The steepest cliffs", ""]
        for counted, curves in steps.items():
            for label, curve in curves.items():
                ratio, smaller, larger = steepest_cliff(curve)
                text.append(f"- {label}: {_ratio(ratio)} from {counted} {smaller} to {larger}")
    if failed := [each for each in results if each.error]:
        text += ["", "### Not measured", ""]
        text += [f"- {each.solver}, {_label(each.case)}: {each.error}" for each in failed]
    return "\n".join(text) + "\n"


def _curves(table: str) -> dict[str, dict[int, float]]:
    """Return each column's speed-ups by order, from cells such as `2.50 (2.15x)`."""
    headings, _, *rows = (line.split("|")[1:-1] for line in table.splitlines())
    curves: dict[str, dict[int, float]] = {heading.strip(): {} for heading in headings[1:]}
    for n, *cells in rows:
        for curve, cell in zip(curves.values(), cells, strict=True):
            if speedup := re.search(r"\(([\d.]+)x\)", cell):
                curve[int(n)] = float(speedup[1])
    return curves


def _save(figure: Any, path: Path) -> None:
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "towline"}):
        figure.savefig(path, metadata={"Date": None})


def _draw(tables_by_title: Mapping[str, str], path: Path, title: str = "") -> None:
    # Imported late, so that the tables are already saved if Matplotlib is missing.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2 * len(tables_by_title)), layout="constrained")
    if title:
        figure.suptitle(title)
    for index, (name, table) in enumerate(tables_by_title.items(), 1):
        axes = figure.add_subplot(len(tables_by_title), 1, index)
        axes.set(title=name, xlabel=table.split("|")[1].strip(), ylabel="Towline's speed-up")
        axes.set_xscale("log", base=2)
        axes.axhline(1, color="grey", linewidth=1, linestyle="--")
        for label, curve in _curves(table).items():
            axes.plot(list(curve), list(curve.values()), marker="o", markersize=4, label=label)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}x")
        axes.grid(alpha=0.3)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    _save(figure, path)


def _draw_growth(title: str, table: str, path: Path) -> None:
    """Draw the time and the memory of each method against the order."""
    from matplotlib.figure import Figure

    headings, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
    )
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    figure.suptitle(title)
    for index, (unit, label) in enumerate({"s": "Seconds", "GB": "GPU memory, GB"}.items(), 1):
        axes = figure.add_subplot(
            1, 2, index, xscale="log", yscale="log", xlabel="Unknowns", ylabel=label
        )
        for method in ("Dense", "Compressed"):
            column = headings.index(f"{method}, {unit}")
            points = [(int(row[0]), float(row[column])) for row in rows if row[column]]
            axes.plot(*zip(*points, strict=True), marker="o", markersize=4, label=method)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    _save(figure, path)


def chart(machine: dict[str, str], results: list[Result], path: Path) -> None:
    """Draw the summaries' speed-ups."""
    if summaries := _summaries(results):
        _draw(summaries, path, machine["CPU" if machine["GPU"] == "none" else "GPU"])


def chart_steps(machine: dict[str, str], results: list[Result], path: Path) -> None:
    """Draw the time against the order, and against the count of columns."""
    if not (steps := _steps(results)):
        return
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    figure.suptitle(f"complex128 solves on the GPU: {machine['GPU'].partition(',')[0]}")
    for index, (counted, curves) in enumerate(steps.items(), 1):
        axes = figure.add_subplot(
            1, 2, index, xscale="log", yscale="log", xlabel=counted, ylabel="Milliseconds"
        )
        for label, curve in curves.items():
            axes.plot(list(curve), list(curve.values()), marker="o", markersize=3, label=label)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    _save(figure, path)


def draw_page(page: Path) -> None:
    """Draw each image of a page from the table that follows it."""
    for title, name, table in re.findall(r"!\[(.*)\]\((.*)\)\n\n((?:\|.*\n)+)", page.read_text()):
        if "Compressed, s" in table:
            _draw_growth(title, table, page.parent / name)
        else:
            _draw({title: table}, page.parent / name)


if __name__ == "__main__":
    draw_page(Path(sys.argv[1]))
