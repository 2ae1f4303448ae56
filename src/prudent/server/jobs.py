"""A request to predict or decide, with its rows typed."""

import hashlib
import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prudent.server.bodies import Decide, Predict, Record
from prudent.server.fields import RequestRows

# The options that change the answer or the record, so that a retry must repeat them.
_IDENTIFYING = {"interval", "quantiles", "above", "base_rate", "references", "as_file", "skip"}


@dataclass(frozen=True)
class Job:
    body: Predict[Record]
    rows: RequestRows

    @property
    def key(self) -> str | None:
        return None

    @property
    def batch(self) -> Hashable:
        """Equal for jobs whose rows can go through the model together."""
        return type(self).__name__, repr(self.body.summaries), self.rows.layout or id(self)


@dataclass(frozen=True)
class DecisionJob(Job):
    body: Decide[Record]

    @property
    def key(self) -> str | None:
        return None if self.body.what_if else self.body.key

    @property
    def batch(self) -> Hashable:
        if self.body.as_file or self.body.prices is not None:
            return id(self)
        return super().batch, self.body.what_if, repr(self.body.base_rate)

    @property
    def to_record(self) -> list[int]:
        """The positions of the rows that are to be recorded."""
        skipped = set(self.body.skip)
        return [position for position in range(len(self.rows)) if position not in skipped]

    @property
    def digest(self) -> str:
        """Tells a retry from another request with the same key. Logs store it.

        With no options it is that of the rows alone, as in a log of version 1.
        """
        if self.key is None:
            return ""
        options = self.body.model_dump(include=_IDENTIFYING, exclude_defaults=True)
        request = [self.rows.records, options] if options else self.rows.records
        return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def slices(jobs: Sequence[Job]) -> list[slice]:
    """Where each job's rows are among those of the batch."""
    ends = accumulate(len(job.rows) for job in jobs)
    return [slice(end - len(job.rows), end) for job, end in zip(jobs, ends, strict=True)]
