"""Low-quality camera artifacts."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from oast_mm.registry import TRANSFORMS


@TRANSFORMS.register_module()
class RandomDegrade(BaseTransform):
    """Each artifact is applied to ``img`` independently, with its own probability."""

    def __init__(
        self, gray: float = 0.12, low_resolution: float = 0.15, noise: float = 0.1, compression: float = 0.15
    ) -> None:
        self.probabilities = np.array([gray, low_resolution, noise, compression])

    def transform(self, results: dict) -> dict:
        image = results["img"]
        gray, low_resolution, noise, compression = np.random.rand(4) < self.probabilities
        size = image.shape[1::-1]
        if low_resolution:
            scale = np.random.uniform(0.25, 0.7)
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if noise:
            noise_map = np.random.normal(0, np.random.uniform(3, 12), (*image.shape[:2], 1)).astype(
                np.float32
            )
            image = (image + noise_map).clip(0, 255).astype(np.uint8)
        if compression:
            encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, np.random.randint(15, 60)])[1]
            image = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
        if gray:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        results["img"] = cv2.resize(image, size)
        return results
