"""Results as Markdown tables, and as one chart."""

from __future__ import annotations

from html import escape

from results import Results, Target


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 or number == int(number) else f"{number:#.3g}"


def medians(results: Results) -> str:
    works = list(dict.fromkeys(work for work, _ in results.samples))
    rows: list[list[str]] = []
    for (work, tool), samples in sorted(results.samples.items(), key=lambda entry: works.index(entry[0][0])):
        cells = ["not measured", *[""] * 5]
        if samples:
            wall, cpu, peak, requests, *_ = results.median(work, tool)
            walls = [sample.wall for sample in samples]
            spread = f"{figure(min(walls))} to {figure(max(walls))}" if len(samples) > 1 else ""
            memory = f"{peak:.0f}" if peak else ""
            cells = [figure(wall), spread, figure(cpu), memory, f"{requests:,.0f}", str(len(samples))]
        rows.append([work, tool, *cells])
    return table(["Work", "Tool", "Wall s", "Range", "CPU s", "Peak MiB", "Requests", "Runs"], rows)


def verdicts(targets: list[Target]) -> str:
    def row(target: Target) -> list[str]:
        bound = f"{'at least' if target.is_minimum else 'at most'} {target.bound:g}"
        return [target.what, figure(target.measured), bound, "met" if target.is_met() else "**missed**"]

    return table(["What", "Measured", "Target", ""], [row(target) for target in targets])


def chart(results: Results, title: str, works: list[str]) -> str:
    """Bars of median wall time. Each work has its own linear scale."""
    left, longest, step = 190, 440, 20
    shapes, y = [f'<text x="12" y="24" font-size="15" font-weight="bold">{escape(title)}</text>'], 34
    for work in works:
        measured = [tool for (of, tool), samples in results.samples.items() if of == work and samples]
        walls = {tool: results.median(work, tool).wall for tool in measured}
        y += step + 6
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(work)}</text>')
        for tool, wall in sorted(walls.items(), key=lambda entry: entry[1]):
            y += step
            length = max(1.0, longest * wall / max(walls.values()))
            colour = "#0b6bcb" if tool.startswith("Windlass") else "#9aa4af"
            shapes.append(f'<text x="{left - 8}" y="{y}" text-anchor="end">{escape(tool)}</text>')
            shapes.append(f'<rect x="{left}" y="{y - 12}" width="{length:.1f}" height="15" fill="{colour}"/>')
            shapes.append(f'<text x="{left + length + 6:.1f}" y="{y}">{figure(wall)} s</text>')
    size = f'width="700" height="{y + 16}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
