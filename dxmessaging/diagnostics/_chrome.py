"""Writes records in the Chrome trace format."""

from __future__ import annotations

import json
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from .._tracing.records import CallRecord, EmitRecord


def save_chrome_trace(roots: list[EmitRecord], file: str | PathLike[str]) -> None:
    document = {"displayTimeUnit": "ms", "traceEvents": list(_events(roots))}
    Path(file).write_text(json.dumps(document), encoding="utf-8")


def _events(roots: list[EmitRecord]) -> Iterator[dict[str, object]]:
    """A span for each emit and each listener's call, and an arrow from each post to its emit."""
    zero = min((root.started for root in roots), default=0.0)
    threads: dict[int, int] = {}
    arrows = 0

    def moment(record: EmitRecord | CallRecord, thread: int) -> dict[str, object]:
        tid = threads.setdefault(thread, len(threads) + 1)
        return {"ts": round((record.started - zero) * 1e6, 3), "pid": 1, "tid": tid}

    def span(record: EmitRecord | CallRecord, thread: int) -> dict[str, object]:
        return {"ph": "X", **moment(record, thread), "dur": round(record.duration * 1e6, 3)}

    for emit in (record for root in roots for record in root.walk()):
        details = {
            "message": emit.message,
            "address": emit.address,
            "sender": emit.sender,
            "line": f"{emit.file}:{emit.line}",
            "outcome": emit.ending,
        }
        name = emit.message_type.__name__
        yield {"name": name, "cat": "emit", **span(emit, emit.thread), "args": details}
        for call in emit.calls:
            verdict = {"verdict": call.verdict} if call.verdict else {}
            times = span(call, emit.thread)
            yield {"name": call.listener, "cat": call.role, **times, "args": verdict}
            for posted in (effect for effect in call.emits if effect.posted):
                arrows += 1
                arrow = {"name": "post", "cat": "post", "id": arrows}
                yield {**arrow, "ph": "s", **moment(call, emit.thread)}
                yield {**arrow, "ph": "f", "bp": "e", **moment(posted, posted.thread)}
