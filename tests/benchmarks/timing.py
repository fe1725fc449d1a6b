"""How every benchmark times a call and prints its figures."""

import math
import time


def seconds_per_call(call, budget_s=0.5, batch_s=0.002):
    """The fastest of many short batches, after a first call that may compile."""
    call()
    start_s = time.perf_counter()
    call()
    best_s = time.perf_counter() - start_s
    calls = max(1, math.floor(batch_s / best_s))
    while time.perf_counter() - start_s < budget_s:
        before_s = time.perf_counter()
        for _ in range(calls):
            call()
        best_s = min(best_s, (time.perf_counter() - before_s) / calls)
    return best_s


def print_table(title, header, rows):
    """As Markdown, for docs/performance.md."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
