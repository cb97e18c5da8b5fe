"""Replaying a change on a file that may have moved on since."""

import bisect
from difflib import SequenceMatcher
from typing import NamedTuple


class Replayed(NamedTuple):
    content: bytes | None
    clean: bool
    """False if part of the change was left out, because its lines have been changed since."""


def replay(before: bytes | None, after: bytes | None, current: bytes | None) -> Replayed:
    """Make the change from `before` to `after` in `current`. None is a missing file.

    Unlike git's merge, neighbouring lines don't conflict: in a list of notes, every line is
    a neighbour of the next one that was added.
    """
    if current in (before, after):
        return Replayed(after, True)
    if current is None or any(b"\0" in (content or b"") for content in (before, after, current)):
        return Replayed(current, False)
    old, new, now = ((content or b"").splitlines() for content in (before, after, current))
    place = _matches(old, now)
    kept = sorted(place)
    lines = current.splitlines(keepends=True)
    ending = b"\r\n" if b"\r\n" in current else b"\n"
    clean = True
    for start, end, added in reversed(_hunks(old, new)):
        above, below = bisect.bisect_left(kept, start), bisect.bisect_left(kept, end)
        top = place[kept[above - 1]] + 1 if above else 0
        bottom = place[kept[below]] if below < len(kept) else len(now)
        gap = set(now[top:bottom])
        if below - above < end - start:
            clean &= (
                gap.issuperset(added)
                and gap.isdisjoint(old[start:end])
                and (bool(added) or not gap)
            )
            continue
        for index in reversed(range(start, end)):
            del lines[place[index]]
        if end > start or not gap.issuperset(added):
            at = place[start] if end > start else top
            if added and at == len(lines) and lines and not lines[-1].endswith(b"\n"):
                lines[-1] += ending
            lines[at:at] = [line + ending for line in added]
    content = b"".join(lines)
    return Replayed(None if after is None and not content else content, clean)


def _matches(one: list[bytes], other: list[bytes]) -> dict[int, int]:
    """Where each surviving line of `one` stands in `other`."""
    # The matcher is quadratic at worst, and most changes touch a small stretch of a file.
    shorter = min(len(one), len(other))
    head = next((n for n in range(shorter) if one[n] != other[n]), shorter)
    tail = next((n for n in range(shorter - head) if one[~n] != other[~n]), shorter - head)
    middle = SequenceMatcher(None, one[head : len(one) - tail], other[head : len(other) - tail])
    blocks = [(head + i, head + j, size) for i, j, size in middle.get_matching_blocks()]
    blocks = [(0, 0, head), *blocks, (len(one) - tail, len(other) - tail, tail)]
    return {i + n: j + n for i, j, size in blocks for n in range(size)}


def _hunks(old: list[bytes], new: list[bytes]) -> list[tuple[int, int, list[bytes]]]:
    """Each stretch of `old` that is replaced, with the lines that replace it."""
    hunks, start, new_start = [], 0, 0
    for i, j in [*_matches(old, new).items(), (len(old), len(new))]:
        if i > start or j > new_start:
            hunks.append((start, i, new[new_start:j]))
        start, new_start = i + 1, j + 1
    return hunks
