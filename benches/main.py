"""Times whlfactory and its peers, and prints a table of medians, spread and peak memory."""

from __future__ import annotations

import argparse
import itertools
import json
import re
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path
from statistics import median

import chart
import cross
import growth
import libraries
import many_cores
import overhead
import own_backend
import projects
import rust
import warm_cache
from measure import Bench, Contender, Sample

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "target/bench"
CASES = [*projects.SDISTS, *own_backend.CASES, *many_cores.REPLAYED]
CASES += ["sleeping", "launcher", "cross", "rust", "warm-cache", "gigabyte", "growth"]

Results = dict[str, dict[str, list[Sample]]]


def contenders(bench: Bench, case: str) -> list[Contender]:
    if case in projects.SDISTS:
        return projects.contenders(bench, case)
    if case in own_backend.CASES:
        return own_backend.contenders(bench, case)
    if case in many_cores.REPLAYED:
        return many_cores.replayed(bench, many_cores.REPLAYED[case])
    if case == "sleeping":
        return many_cores.synthetic(bench)
    if case == "launcher":
        return overhead.contenders(bench)
    if case == "warm-cache":
        return warm_cache.contenders(bench)
    if case == "cross":
        return cross.contenders(bench)
    if case == "rust":
        return rust.contenders(bench)
    return libraries.contenders(bench) if case == "gigabyte" else growth.contenders(bench)


def load() -> Results:
    saved = json.loads((OUT / "results.json").read_text())
    return {
        case: {name: [Sample(**sample) for sample in samples] for name, samples in by_name.items()}
        for case, by_name in saved.items()
    }


def table(results: Results) -> str:
    rows = ["| case | contender | runs | median s | spread s | peak MB | other |", "|---" * 7 + "|"]
    for case, by_name in results.items():
        for name, samples in by_name.items():
            times = [sample.seconds for sample in samples]
            notes = "; ".join(
                f"{key}: {median(it.notes[key] for it in samples):.2f}" for key in samples[0].notes
            )
            spread = f"{min(times):.2f} to {max(times):.2f}" if len(times) > 1 else ""
            peak = max(sample.peak for sample in samples) / 1e6
            rows.append(
                f"| {case} | {name} | {len(times)} | {median(times):.2f} | {spread} | {peak:.0f} | {notes} |"
            )
    return "\n".join(rows)


def save(results: Results) -> None:
    (OUT / "results.json").write_text(json.dumps(results, default=asdict, indent=1))
    compared = {case: by_name for case, by_name in results.items() if case not in ("growth", "launcher")}
    medians = {
        case: {name: median(it.seconds for it in samples) for name, samples in by_name.items()}
        for case, by_name in compared.items()
    }
    (OUT / "performance.svg").write_text(chart.draw(medians))


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("--tools", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--case", action="append", choices=CASES, help="may be repeated; default: all")
    parser.add_argument("--only", default="", help="a regular expression for the contenders' names")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--add", action="store_true", help="add to the last results")
    options = parser.parse_args()

    OUT.mkdir(parents=True, exist_ok=True)
    bench = Bench(ROOT / "target/release/whlfactory", options.tools)
    results = load() if options.add else {}
    for case in options.case or CASES:
        chosen = [it for it in contenders(bench, case) if re.search(options.only, it.name)]
        # Round by round, and back and forth, so that a slow spell of the machine falls on all alike.
        rounds = [chosen[::-1] if number % 2 else chosen for number in range(options.runs)]
        for contender in itertools.chain(*rounds):
            subprocess.run(["sync"], check=True)
            with tempfile.TemporaryDirectory(prefix="whlfactory-bench-") as folder:
                sample = contender.run(Path(folder))
            print(f"{case}, {contender.name}: {sample.seconds:.2f} s {sample.notes}", flush=True)
            results.setdefault(case, {}).setdefault(contender.name, []).append(sample)
            save(results)
    print(table(results))
    print(f"The samples and a chart are in {OUT}")


if __name__ == "__main__":
    main()
