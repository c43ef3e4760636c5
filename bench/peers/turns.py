"""What the Python peers share: their options, their memory, and answering when it is their turn (see ../processes.ts)."""

import json
import multiprocessing
import resource
import sys
from pathlib import Path
from types import SimpleNamespace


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


def answer_turns(measure):
    """Gives `measure` the number on each line of standard input, and prints its result as a line of JSON."""
    for line in sys.stdin:
        print(json.dumps(measure(int(line))), flush=True)
