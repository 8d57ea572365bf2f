"""timm models as backbones, in 2D or inflated to 3D, and the paper's two inflated architectures."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from oast_mm.errors import CheckpointError
from oast_mm.fileio.checkpoints import load_strictly, read_checkpoint
from oast_mm.registry import MODELS

from ..inflation import inflate


@MODELS.register_module()
class TimmBackbone(nn.Module):
    """Returns the feature maps of a timm model, finest first.

    Args:
        pretrained: True for timm's weights, or the path of the 2D classifier's state dict. ``init_weights``
            reads them, so nothing is downloaded when a full checkpoint is loaded.
        inflation: None for the 2D network; ``centre`` or ``average`` for a 3D one.
        options: Keyword arguments of ``timm.create_model``.
    """

    def __init__(
        self,
        model_name: str,
        pretrained: bool | str = True,
        inflation: str | None = None,
        options: dict[str, object] | None = None,
    ) -> None:
        super().__init__()
        self.model_name, self.pretrained, self.inflation = model_name, pretrained, inflation
        self.options = options or {}
        self.network = self._create_network()
        self.out_channels = self.network.feature_info.channels()
        self.mean, self.std = self.network.pretrained_cfg["mean"], self.network.pretrained_cfg["std"]
        self.channels_last = getattr(self.network, "output_fmt", None) == "NHWC"

    def init_weights(self) -> None:
        if not self.pretrained:
            return
        overlay = {}
        if isinstance(self.pretrained, str):
            overlay = {"state_dict": read_checkpoint(Path(self.pretrained))["state_dict"]}
        try:
            if overlay:  # with features_only=True, timm ignores missing tensors
                load_strictly(self._create_timm_model(), overlay["state_dict"], self.pretrained)  # type: ignore[arg-type]
            network = self._create_network(pretrained=True, pretrained_cfg_overlay=overlay)
        except (OSError, RuntimeError) as error:
            raise CheckpointError(
                f"timm's weights for {self.model_name} cannot be downloaded ({type(error).__name__}); "
                "download them manually and set model.backbone.pretrained to the file"
            ) from error
        self.network.load_state_dict(network.state_dict())

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        features = self.network(images)
        return [level.permute(0, 3, 1, 2) for level in features] if self.channels_last else features

    def _create_timm_model(self, **options: object) -> nn.Module:
        import timm

        return timm.create_model(self.model_name, **options)

    def _create_network(self, **weights: object) -> Any:
        network = self._create_timm_model(features_only=True, **self.options, **weights)
        return inflate(network, self.inflation) if self.inflation else network


@MODELS.register_module()
class MobileViT3D(TimmBackbone):
    """The paper's encoder; ``size`` is ``xxs``, ``xs`` or ``s``. Attention is computed per depth slice."""

    def __init__(self, size: str = "s", pretrained: bool | str = True, inflation: str = "centre") -> None:
        super().__init__(f"mobilevit_{size}.cvnets_in1k", pretrained, inflation)


@MODELS.register_module()
class ResNet3D(TimmBackbone):
    """The paper's convolutional baseline; ``depth`` is 18, 50 or 101."""

    def __init__(self, depth: int = 101, pretrained: bool | str = True, inflation: str = "centre") -> None:
        super().__init__(f"resnet{depth}.a1_in1k", pretrained, inflation)
