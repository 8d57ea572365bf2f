"""One model's predictions for lists of (frame, view) requests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched, chain

import numpy as np
import torch

from oast_mm.models.decoders.base import Decoded, resize_features
from oast_mm.ops.views import View
from oast_mm.structures.frame import Size
from oast_mm.utils.devices import enable_mixed_precision
from oast_mm.utils.parallel import ordered_map

from .feature_store import FeatureStore, ViewRequest, build_inputs
from .segmentor import Segmentor


@dataclass(eq=False)
class ViewPrediction:
    """
    Attributes:
        probability: (H, W) float32, in the frame's coordinates.
        valid_mask: (H, W) float32, 1 where the view covers the frame and 0 elsewhere.
        embeddings: (h, w, C) float32 ``Decoded.instance_embedding``, in the view's coordinates.
    """

    probability: np.ndarray
    valid_mask: np.ndarray
    embeddings: np.ndarray | None = None


class ViewPredictor:
    """With a ``store.batch_size`` of 1, each request runs on its own thread; otherwise they run in batches.

    Args:
        cache_logits: Keep the logits of retained frames for `get_latest_logits`.
    """

    def __init__(self, model: Segmentor, store: FeatureStore, cache_logits: bool = False) -> None:
        self.model, self.store, self.cache_logits = model, store, cache_logits
        self._logits: dict[tuple[int, View], torch.Tensor] = {}

    def predict_views(
        self, requests: Sequence[ViewRequest], with_embeddings: bool = False
    ) -> list[ViewPrediction]:
        return self._map_batches(lambda batch: self._predict_batch(batch, with_embeddings), requests)

    def extract_features(self, requests: Sequence[ViewRequest]) -> list[torch.Tensor]:
        """The backbone's last (C, h, w) map for the RGB slice of each request."""
        return self._map_batches(
            lambda batch: [levels[-1][0] for levels in self.store.get_features(self.model, batch)], requests
        )

    def get_latest_logits(self, requests: Sequence[ViewRequest]) -> list[torch.Tensor]:
        """The (1, 1, h, w) logits of each request's last prediction, computed now if they are not cached."""
        missing = [request for request in requests if (request.frame.index, request.view) not in self._logits]
        computed = self._map_batches(lambda batch: self.decode_batch(batch).logits.float().split(1), missing)
        logits = self._logits | {
            (frame.index, view): row for (frame, view), row in zip(missing, computed, strict=True)
        }
        return [logits[frame.index, view] for frame, view in requests]

    def decode_batch(
        self,
        requests: Sequence[ViewRequest],
        motion_dropout_mask: np.ndarray | None = None,
        with_instances: bool = False,
    ) -> Decoded:
        """One decoder call for views of one size, in the caller's thread and gradient mode.

        Args:
            motion_dropout_mask: (B,) bool, the samples whose motion channels the decoder gets as zeros.
        """
        inputs = build_inputs(self.model, requests)
        # A batch lists the RGB slices of all samples first.
        levels = [
            torch.cat([sample[index : index + 1] for index in range(self.model.slices) for sample in level])
            for level in zip(*self.store.get_features(self.model, requests, inputs), strict=True)
        ]
        if motion_dropout_mask is not None:
            inputs[motion_dropout_mask, 3:] = 0
        with enable_mixed_precision(inputs.device):
            return self.model.decode(inputs, levels, with_instances)

    def _predict_batch(self, requests: Sequence[ViewRequest], with_embeddings: bool) -> list[ViewPrediction]:
        has_instance_head = getattr(self.model.decoder, "instance_head", None) is not None
        decoded = self.decode_batch(requests, with_instances=with_embeddings and has_instance_head)
        logits = decoded.logits.float()
        for (frame, view), row in zip(requests, logits.split(1), strict=True):
            if self.cache_logits and self.store.is_retained(frame):
                self._logits[frame.index, view] = row
        probabilities = resize_features(logits, requests[0].view.size).sigmoid()[:, 0].cpu().numpy()
        embeddings = None
        if with_embeddings and decoded.instance_embedding is not None:
            embeddings = decoded.instance_embedding.permute(0, 2, 3, 1).float().cpu().numpy()

        def unwarp_prediction(index: int) -> ViewPrediction:
            frame, view = requests[index]
            probability, valid_mask = view.unwarp_map(probabilities[index], frame.image.shape[:2])
            return ViewPrediction(probability, valid_mask, None if embeddings is None else embeddings[index])

        return list(ordered_map(unwarp_prediction, range(len(requests))))

    def _map_batches[Result](
        self, function: Callable[[Sequence[ViewRequest]], Sequence[Result]], requests: Sequence[ViewRequest]
    ) -> list[Result]:
        """Apply ``function`` without gradients to batches of one view size. Results are in request order."""
        self.store.reserve_entries(requests)
        indices_by_size: dict[Size, list[int]] = {}
        for index, request in enumerate(requests):
            indices_by_size.setdefault(request.view.size, []).append(index)
        batch_size = self.store.batch_size
        batches = [
            batch
            for indices in indices_by_size.values()
            for batch in batched(indices, batch_size, strict=False)
        ]

        @torch.no_grad()
        def run_batch(indices: Sequence[int]) -> Sequence[Result]:
            return function([requests[index] for index in indices])

        outputs = ordered_map(run_batch, batches) if batch_size == 1 else map(run_batch, batches)
        results = dict(zip(chain(*batches), chain.from_iterable(outputs), strict=True))
        return [results[index] for index in range(len(requests))]
