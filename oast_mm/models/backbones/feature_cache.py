"""A disk cache of a frozen backbone's features, so that training computes them once."""

from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
import xxhash

from oast_mm.fileio.atomic import write_atomically
from oast_mm.fileio.cache import get_cache_directory


class FeatureCache:
    """Keys features by a hash of the input pixels, so a changed pipeline never reads stale entries."""

    def __init__(self, backbone_key: str) -> None:
        self.directory = get_cache_directory("features") / backbone_key

    def __call__(
        self, images: torch.Tensor, backbone: Callable[[torch.Tensor], list[torch.Tensor]]
    ) -> list[torch.Tensor]:
        """Returns ``backbone(images)`` for (B, 3, H, W) ``images`` in [0, 1], quantized to 8 bits."""
        batch_features = []
        for image in images:
            path = self._get_path(image)
            if not path.exists():
                features = {
                    str(index): level[0].permute(1, 2, 0).contiguous()
                    for index, level in enumerate(backbone(image[None]))
                }
                with write_atomically(path) as temporary_path:
                    safetensors.torch.save_file(features, temporary_path)
            features = safetensors.torch.load_file(path)
            batch_features.append([features[str(level)] for level in range(len(features))])
        return [
            torch.stack(level).to(images.device).permute(0, 3, 1, 2)
            for level in zip(*batch_features, strict=True)
        ]

    def _get_path(self, image: torch.Tensor) -> Path:
        pixels = (image * 255).round().byte().cpu().numpy()
        key = xxhash.xxh3_128_hexdigest(pixels.tobytes(), seed=image.shape[2])
        return self.directory / f"{key}.safetensors"
