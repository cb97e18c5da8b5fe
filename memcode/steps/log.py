"""One transcript: numbered segments of JSON Lines, of which only the last is read."""

import logging
import os
from pathlib import Path

import msgspec

from memcode import disk
from memcode.steps.step import Answer, Intent, Result, Step

_decoder = msgspec.json.Decoder[Step](Step)
_encoder = msgspec.json.Encoder()

log = logging.getLogger(__name__)


class StepLog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        names = os.listdir(folder) if folder.is_dir() else []
        numbers = [name.removesuffix(".jsonl") for name in names]
        self._number = max((int(number) for number in numbers if number.isdigit()), default=1)
        self.steps: list[Step] = []
        for number, line in enumerate(disk.read_lines(self._file), 1):
            try:
                self.steps.append(_decoder.decode(line))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                log.warning("%s:%d is damaged and is passed over: %s", self._file, number, error)

    def append(self, *steps: Step) -> None:
        # The other steps can be made again, and are synced with the next one that can't.
        durable = any(isinstance(step, Answer | Intent | Result) for step in steps)
        disk.append(self._file, _encoder.encode_lines(steps), durable=durable)
        self.steps += steps

    def start_segment(self, *steps: Step) -> None:
        disk.write(self._folder / f"{self._number + 1:06}.jsonl", _encoder.encode_lines(steps))
        self._number += 1
        self.steps = list(steps)

    @property
    def _file(self) -> Path:
        return self._folder / f"{self._number:06}.jsonl"
