import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from support import make_panning_frames, write_images
from torchvision.models import get_model

from oast_mm.fileio.cache import compute_digest
from oast_mm.fileio.sources import open_source
from oast_mm.flow.estimators import DISFlow, RAFTFlow, get_cache_identity
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.flow.stores import FlowCache


def test_raft_gives_equal_flow_on_concurrent_threads(tmp_path):
    torch.save(get_model("raft_small").state_dict(), tmp_path / "raft.pth")
    estimator = RAFTFlow("small", str(tmp_path / "raft.pth"), size=(128, 128), iterations=2)
    estimator.device = torch.device("cpu")
    pairs = [make_panning_frames(2, (128, 128), seed=seed) for seed in range(2)]
    expected = [estimator(*pair) for pair in pairs]

    # The context encoder runs after the pyramid is built and before it is read.
    barrier = threading.Barrier(2, timeout=30)

    def wait_for_other_thread(module, inputs):
        barrier.wait()

    estimator.network.context_encoder.register_forward_pre_hook(wait_for_other_thread)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_allclose(list(pool.map(lambda pair: estimator(*pair), pairs)), expected, atol=1e-6)


def test_dis_cache_key_is_that_of_version_0_3_0():
    identity = get_cache_identity(DISFlow(), dict(type="DISFlow", max_size=512))
    assert identity == dict(type="DISFlow", max_side=512)


def test_raft_cache_of_version_0_3_0_is_not_reused(tmp_path):
    source = open_source(write_images(tmp_path, make_panning_frames(2)))

    def uses_old_key(estimator):
        old_key = compute_digest(source.compute_fingerprint(), estimator, None, (1,), 960)
        return old_key in str(vars(FlowCache(source, FlowPipeline(estimator))))

    assert uses_old_key(dict(type="DISFlow"))
    assert not uses_old_key(dict(type="RAFTFlow"))
