"""The faults of one document, each listed once under the key at which it is written."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trialdesign.protocol.checks.common import Idle
from trialdesign.protocol.layers import MERGED, REPLACED
from trialdesign.protocol.problems import Document, Fault, Key, Problem, ProtocolError, gather, locate


class Findings:
    def __init__(self, document: Document, path: Path | None) -> None:
        self.document, self.path = document, path
        self.problems: dict[tuple[str, str], Problem] = {}
        self._idle: set[tuple[Key, str, str]] = set()

    def report(self, faults: Iterable[Fault], design: str = "proposed") -> list[Key]:
        """Returns the keys that are at fault for certain."""
        keys = []
        for key, message in gather(faults):
            written = self._written_at(key, design)
            if isinstance(message, Idle) and written[0] != "designs":
                self._idle.add((written, message, design))
                continue
            keys.append(key)
            problem = locate(self.document, written, str(message))
            inherited = design != "proposed" and written[0] != "designs"
            note = f' (in the design "{design}")' if inherited else ""
            self.problems.setdefault((problem.key, message), problem._replace(message=message + note))
        return keys

    def report_idle(self, designs: Iterable[str]) -> None:
        """A key of the body is at fault only if it is idle in every design that inherits it."""
        counts = Counter((key, message) for key, message, _ in sorted(self._idle, key=str))
        for (key, message), count in counts.items():
            if count == sum(self._written_at(key, design) == key for design in designs):
                self.report([(key, "".join(message))])

    def stop_if_any(self) -> None:
        if self.problems:
            raise ProtocolError(self.problems.values(), self.path)

    def _written_at(self, key: Key, design: str) -> Key:
        if key[0] == "scenarios" and key[2:3] == ("accrual",) and len(key) > 3:
            from_body = self._has(key[:3]) and not self._has(key[:4]) and self._has(key[2:4])
            return key[2:] if from_body else key
        depth = 1 if key[0] in REPLACED else 2 + MERGED.index(key[0]) if key[0] in MERGED else 0
        changed = design != "proposed" and depth and self._has(("designs", design, *key[:depth]))
        return ("designs", design, *key) if changed else key

    def _has(self, key: Key) -> bool:
        value: Any = self.document
        for part in key:
            if not isinstance(value, dict) or part not in value:
                return False
            value = value[part]
        return True
