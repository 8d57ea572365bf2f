"""Ranking the objects of a video by confidence."""

from collections import Counter, defaultdict

from .frame import FrameResult


class ObjectRanking:
    """Accumulates each object's score over the frames in which it is visible."""

    def __init__(self) -> None:
        self._totals: dict[int, float] = defaultdict(float)
        self._frame_counts: Counter[int] = Counter()

    def update(self, result: FrameResult) -> None:
        self._frame_counts.update(result.object_ids)
        for object_id, score in zip(result.object_ids, result.scores.tolist(), strict=True):
            self._totals[object_id] += score

    def get_mean_scores(self) -> dict[int, float]:
        return {key: total / self._frame_counts[key] for key, total in self._totals.items()}
