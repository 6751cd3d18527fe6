"""Time and memory."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def seconds(work: Callable[..., Any], *arguments: Any, rest: float = 0.3) -> float:
    # BLAS threads spin for a while after their last product, and would take a core from whatever is timed next.
    time.sleep(rest)
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def best_seconds(work: Callable[..., Any], *arguments: Any) -> float:
    """The least of three runs, or of as many as start within five seconds."""
    times = [seconds(work, *arguments)]
    while len(times) < 3 and sum(times) < 5:
        times.append(seconds(work, *arguments))
    return min(times)


def extra_bytes(work: Callable[..., Any], *arguments: Any) -> int:
    """How far the resident memory rises, on Linux. Use a fresh process, as an allocator reuses what it holds."""

    def status(field: str) -> int:
        return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    work(*arguments)
    return status("VmHWM") - before
