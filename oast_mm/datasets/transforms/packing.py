"""The last step of a pipeline."""

import numpy as np
import torch
from mmcv.transforms import BaseTransform, to_tensor
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from oast_mm.registry import TRANSFORMS


@TRANSFORMS.register_module()
class PackFlowInputs(BaseTransform):
    """Gives ``inputs`` (image, flow and any change map) and a `SegDataSample` with the labels."""

    def transform(self, results: dict) -> dict:
        sample = SegDataSample(
            metainfo=dict(img_path=results["img_path"], img_shape=results["img"].shape[:2])
        )
        if "gt_seg_map" in results:
            sample.gt_sem_seg = PixelData(data=to_tensor(results["gt_seg_map"][None]))
        if "gt_instance_map" in results:
            sample.gt_instance_map = PixelData(data=to_tensor(results["gt_instance_map"][None]))
        # Half precision, as in the flow cache, halves the bytes that leave the loader's workers.
        arrays = dict(
            image=results["img"], flow=torch.from_numpy(np.ascontiguousarray(results["flow"])).half()
        )
        if results.get("change") is not None:
            arrays["change"] = results["change"]
        inputs = {key: torch.as_tensor(np.ascontiguousarray(array)) for key, array in arrays.items()}
        return dict(inputs=inputs, data_samples=sample)
