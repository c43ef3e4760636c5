"""What the Python peers share: their options, their memory, and answering when it is their turn (see ../processes.ts)."""

import json
import multiprocessing
import resource
import sys
from pathlib import Path
from types import SimpleNamespace

PROFILED_STEPS = 4
LONGEST_NAME = 80


def options():
    return SimpleNamespace(**json.loads(sys.argv[1]))


def private_bytes(pid):
    """What a forked process does not share with its parent. Only Linux tells."""
    rollup = Path(f"/proc/{pid}/smaps_rollup")
    lines = rollup.read_text().splitlines() if rollup.exists() else []
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Private_"))


def peak_memory():
    """This process's resident peak, and what its DataLoader's workers hold now."""
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return own + sum(private_bytes(worker.pid) for worker in multiprocessing.active_children())


def by_kernel(launches):
    """Totals for one step, as `KernelTime` has them, from the name and the seconds of each launch."""
    totals = {}
    for name, seconds in launches:
        total = totals.setdefault(name, {"kernel": name[:LONGEST_NAME], "calls": 0, "seconds": 0, "flops": 0, "bytes": 0})
        total["calls"] += 1 / PROFILED_STEPS
        total["seconds"] += seconds / PROFILED_STEPS
    return sorted(totals.values(), key=lambda total: -total["seconds"])


def answer_turns(measure, profile=list):
    """Answers each line of standard input, "compile", "profile" or a number for `measure`, with a line of JSON."""
    for line in sys.stdin:
        if line.strip() == "compile":
            answer = {}
        elif line.strip() == "profile":
            kernels = by_kernel(profile())
            answer = {"kernels": kernels} if kernels else {}
        else:
            answer = measure(int(line))
        print(json.dumps(answer), flush=True)
