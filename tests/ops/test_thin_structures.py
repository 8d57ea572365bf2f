import numpy as np
import pytest
from support import make_square_mask

from oast_mm.ops.thin_structures import enhance_thin_structures


@pytest.mark.parametrize("width", [1, 3])
def test_low_probability_line_is_enhanced_only_if_connected_to_the_object(width):
    body = make_square_mask((480, 854), left=300, top=200, side=100)
    probability = body.astype(np.float32)
    probability[100:200, 350 : 350 + width] = 0.2
    probability[100:200, 600 : 600 + width] = 0.2  # the same line, disconnected
    probability[200:300, 260:300] = 0.2  # a wide region, such as a shadow
    expected = body.copy()
    expected[100:199, 350 : 350 + width] = True  # the top-hat filter is zero in the row next to the object
    assert np.array_equal(enhance_thin_structures(probability, 0.1) > 0.5, expected)
