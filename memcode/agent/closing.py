"""Ending a turn: when it is over, what is sent, and the footer that shows what happened."""

from collections import Counter

from memcode.agent.turn import Turn, of
from memcode.steps.step import Answer, Ended, Result

_UNFINISHED = ("pause_turn", "schema_enforcement_failed", "model_context_window_exceeded")
_REFUSED = "The model declined to answer that. Rephrase it, or start afresh with /reset."
_CUT_OFF = '(The answer reached its length limit. Say "continue" for the rest.)'


def ending(turn: Turn, most_steps: int) -> Ended | None:
    """None while the turn has to go on."""
    answer = turn.answer
    if answer is None or turn.compacting:
        return None
    if answer.stop == "refusal":
        return end(turn, _REFUSED, failed=True)
    if not answer.calls and answer.stop not in _UNFINISHED:
        parts = [*_spoken(turn), _CUT_OFF if answer.stop == "max_tokens" else ""]
        text = "\n\n".join(filter(None, parts))
        return end(turn, text or "(The model finished without a reply.)")
    if len(of(Answer, turn.steps)) >= most_steps:
        return end(
            turn,
            f"I stopped at the limit of {most_steps} steps for one task (limits.steps in"
            ' gateway.yaml). Say "continue" to go on.',
            failed=True,
        )
    return None


def end(turn: Turn, text: str, *, failed: bool = False) -> Ended:
    files = [file for result in of(Result, turn.steps) for file in result.files]
    return Ended(text, _footer(turn), files, failed)


def _spoken(turn: Turn) -> list[str]:
    """The last answer, and the ones just before it that paused only to take a note."""
    texts: list[str] = []
    for step in reversed(turn.steps):
        if isinstance(step, Result) and not step.mark.endswith("memory") and any(texts):
            break
        if isinstance(step, Answer) and step.text.strip() not in texts:
            texts.append(step.text.strip())
    return texts[::-1]


def _footer(turn: Turn) -> str:
    usages = [answer.usage for answer in of(Answer, turn.steps)]
    results = of(Result, turn.steps)
    parts = [f"{turn.seconds:.1f}s"]
    if usages:
        sent, received = sum(u.sent for u in usages), sum(u.output for u in usages)
        parts.append(f"{short(sent)}↑ {short(received)}↓")
    if turn.prefix and turn.prefix.remedy == "overloaded":
        parts.append(f"fell back to {turn.prefix.model}")
    marks = Counter(result.mark for result in results if result.mark and not result.failed)
    marks.update(
        f"{result.name} {'interrupted' if result.interrupted else 'failed'}"
        for result in results
        if result.failed
    )
    parts += [mark if count == 1 else f"{mark} ×{count}" for mark, count in marks.items()]
    return " · ".join(parts)


def short(tokens: int) -> str:
    return str(tokens) if tokens < 1000 else f"{tokens / 1000:.1f}k"
