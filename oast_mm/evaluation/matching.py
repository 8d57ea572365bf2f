"""Matching predicted objects (proposals) to ground-truth objects."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

# One frame's J and F by (proposal id, object id). Id 0 stands for any id that is absent from the frame.
type PairScores = Mapping[tuple[int, int], tuple[float, float]]

MAX_PROPOSALS = 20
_MIN_MATCH_IOU = 0.5


def match_proposals(frames: Sequence[PairScores], confidences: Mapping[int, float]) -> dict[int, np.ndarray]:
    """Match one to one on mean J&F, and return (frames, 2) J and F for each ground-truth object.

    Only the ``MAX_PROPOSALS`` proposals with the highest ``confidences`` take part; lower ids win ties.
    """
    proposal_ids, object_ids = (
        sorted({pair[axis] for frame in frames for pair in frame} - {0}) for axis in (0, 1)
    )
    if not object_ids:
        return {}
    proposal_ids = sorted(proposal_ids, key=lambda key: -confidences.get(key, 0))[:MAX_PROPOSALS]
    proposal_ids += [0] * (len(object_ids) - len(proposal_ids))
    curves = np.array(
        [
            [
                [_get_pair_score(frame, proposal_id, object_id) for frame in frames]
                for proposal_id in proposal_ids
            ]
            for object_id in object_ids
        ]
    )
    if len(proposal_ids) == 1:  # saves half a second of importing SciPy in the usual case
        return {object_ids[0]: curves[0, 0]}
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(curves.mean(axis=(2, 3)), maximize=True)
    return {object_ids[row]: curves[row, column] for row, column in zip(rows, columns, strict=True)}


def count_id_switches(frames: Iterable[PairScores], object_id: int) -> int:
    """Count the changes of an object's best-matching proposal, over the frames where its IoU is >= 0.5."""
    matched_ids = []
    for frame in frames:
        ious = {pair[0]: iou for pair, (iou, _) in frame.items() if pair[0] and pair[1] == object_id}
        if ious and ious[best_id := max(ious, key=ious.__getitem__)] >= _MIN_MATCH_IOU:
            matched_ids.append(best_id)
    return sum(previous != current for previous, current in pairwise(matched_ids))


def _get_pair_score(frame: PairScores, proposal_id: int, object_id: int) -> tuple[float, float]:
    pairs = ((proposal_id, object_id), (proposal_id, 0), (0, object_id), (0, 0))
    return next(frame[pair] for pair in pairs if pair in frame)
