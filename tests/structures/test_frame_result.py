import tracemalloc

import numpy as np
import pytest

from oast_mm.structures.frame import Frame, FrameResult
from oast_mm.structures.masks import FrameMasks


def test_objects_partition_the_union_and_ids_may_exceed_255():
    id_map = np.zeros((8, 12), np.int32)
    id_map[1:4, 1:4], id_map[4:7, 6:11] = 70_000, 3
    result = FrameResult(0, "0", (83, 121), np.float32(id_map > 0), coarse_objects=id_map)
    assert result.object_ids == (3, 70_000)
    assert np.array_equal(np.asarray(result.masks).sum(axis=0), result.mask)
    assert (result.labels[25, 25], result.labels[55, 85], result.labels[5, 110]) == (70_000, 3, 0)
    assert result.masks[1][25, 25] and not result.masks[0][25, 25]


def test_foreground_without_an_id_takes_the_nearest_id():
    result = FrameResult(0, "0", (1, 6), np.ones((1, 6), np.float32), None, np.int32([[9, 0, 0, 0, 0, 4]]))
    assert result.labels.tolist() == [[9, 9, 9, 4, 4, 4]]


def test_an_empty_result_has_no_objects():
    result = FrameResult(0, "0", (4, 6), np.zeros((2, 3), np.float32))
    assert (result.object_ids, np.asarray(result.masks).shape, result.scores.shape) == ((), (0, 4, 6), (0,))


@pytest.mark.parametrize(("scores", "expected"), [(None, [0.7, 0.9]), ({2: 0.1, 300: 0.2}, [0.1, 0.2])])
def test_each_pixel_belongs_to_its_most_probable_object(scores, expected):
    frame = Frame(0, "0", np.zeros((1, 4, 3), np.uint8), (1, 4))
    probabilities = np.float32([[[0.9, 0.55, 0, 0.2]], [[0, 0.6, 0.8, 0.1]]])
    result = FrameMasks(frame, probabilities, (300, 2), scores=scores).to_result()
    assert result.labels.tolist() == [[300, 2, 2, 0]]
    np.testing.assert_allclose(result.probability, [[0.9, 0.6, 0.8, 0.2]])
    np.testing.assert_allclose(result.scores, expected, rtol=1e-6)


def test_100_objects_at_4k_need_no_array_per_object():
    id_map = np.arange(1, 101, dtype=np.int32).reshape(10, 10)
    result = FrameResult(0, "0", (2160, 3840), np.ones((10, 10), np.float32), coarse_objects=id_map)
    tracemalloc.start()
    areas = [np.count_nonzero(mask) for mask in result.masks]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert areas == [216 * 384] * 100
    assert peak_bytes < 25 * 2160 * 3840
