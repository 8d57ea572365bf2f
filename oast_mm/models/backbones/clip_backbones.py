"""ReferFormer's backbones: (B, T, 3, H, W) normalized clips to four (B * T, C, h, w) feature maps."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn
from torchvision.models import get_model, get_model_weights
from torchvision.models.swin_transformer import PatchMerging, SwinTransformerBlock
from torchvision.models.video import swin_transformer as video_swin
from torchvision.ops import FrozenBatchNorm2d

from oast_mm.errors import CheckpointError
from oast_mm.fileio.checkpoints import load_strictly, read_checkpoint
from oast_mm.models.referring.official import convert_swin_weights
from oast_mm.registry import MODELS

_HEAD_CHANNELS = 32


@MODELS.register_module()
class ClipResNet(nn.Module):
    """torchvision's ResNet with frozen batch normalization, stem and first stage.

    Args:
        pretrained: True for torchvision's IMAGENET1K_V1 weights, or the path of a state dict.
    """

    is_temporal = False

    def __init__(self, depth: int = 50, pretrained: bool | str = True) -> None:
        super().__init__()
        self.name, self.pretrained = f"resnet{depth}", pretrained
        self.body = get_model(self.name, norm_layer=FrozenBatchNorm2d)
        self.out_channels = [self.body.fc.in_features // 2**k for k in (3, 2, 1, 0)]
        del self.body.fc
        for module in (self.body.conv1, self.body.layer1):
            module.requires_grad_(False)

    def init_weights(self) -> None:
        if isinstance(self.pretrained, str):
            weights = read_checkpoint(Path(self.pretrained))["state_dict"]
        elif self.pretrained:
            try:
                weights = get_model_weights(self.name)["IMAGENET1K_V1"].get_state_dict(weights_only=True)
            except OSError as error:
                raise CheckpointError(
                    f"torchvision's {self.name} weights cannot be downloaded ({error}); "
                    "download them manually and set model.backbone.pretrained to the file"
                ) from error
        else:
            return
        body_weights = {
            k: w for k, w in weights.items() if not (k.startswith("fc.") or k.endswith("_tracked"))
        }
        load_strictly(self.body, body_weights, str(self.pretrained))

    def forward(self, clips: torch.Tensor) -> list[torch.Tensor]:
        body, images = self.body, clips.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        features = [body.maxpool(body.relu(body.bn1(body.conv1(images))))]
        for stage in (body.layer1, body.layer2, body.layer3, body.layer4):
            features.append(stage(features[-1]))
        return features[1:]


class _FixedWindowAttention(video_swin.ShiftedWindowAttention3d):
    """Pads and shifts a feature map smaller than the window, as the official Swin does.

    torchvision shrinks the window instead.
    """

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return video_swin.shifted_window_attention_3d(
            x,
            self.qkv.weight,
            self.proj.weight,
            self.get_relative_position_bias(self.window_size),
            self.window_size,
            self.num_heads,
            self.shift_size,
            qkv_bias=self.qkv.bias,
            proj_bias=self.proj.bias,
        )


@MODELS.register_module()
class ClipSwin(nn.Module):
    """Swin or, with ``video``, Video Swin with a temporal stride of 1.

    Args:
        width: Channels of the first stage.
        depths: Number of blocks in each stage.
        window: Spatial size of the attention window.
        drop_path: Stochastic depth probability of the last block.
        pretrained: Path of an official Swin or Video Swin classifier checkpoint.
    """

    def __init__(
        self,
        width: int = 96,
        depths: Sequence[int] = (2, 2, 6, 2),
        video: bool = False,
        window: int = 7,
        drop_path: float = 0.2,
        pretrained: str | None = None,
    ) -> None:
        super().__init__()
        self.is_temporal, self.pretrained = video, pretrained
        self.out_channels = [width * 2**stage for stage in range(4)]
        window_size = [8 if video else 1, window, window]
        drop_path_rates = iter(torch.linspace(0, drop_path, sum(depths), device="cpu").tolist())

        def build_block(channels: int, index: int) -> nn.Module:
            return SwinTransformerBlock(
                channels,
                max(1, channels // _HEAD_CHANNELS),
                window_size,
                [index % 2 * (length // 2) for length in window_size],
                stochastic_depth_prob=next(drop_path_rates),
                attn_layer=video_swin.ShiftedWindowAttention3d if video else _FixedWindowAttention,
            )

        self.patch_embed = video_swin.PatchEmbed3d([1, 4, 4], embed_dim=width, norm_layer=nn.LayerNorm)
        self.stages = nn.ModuleList(
            nn.Sequential(*(build_block(channels, index) for index in range(depth)))
            for channels, depth in zip(self.out_channels, depths, strict=True)
        )
        self.merges = nn.ModuleList(PatchMerging(channels) for channels in self.out_channels[:-1])
        self.norms = nn.ModuleList(nn.Identity() if video else nn.LayerNorm(c) for c in self.out_channels)

    def init_weights(self) -> None:
        if self.pretrained:
            weights = convert_swin_weights(read_checkpoint(Path(self.pretrained))["state_dict"])
            load_strictly(self, self.norms.state_dict(prefix="norms.") | weights, self.pretrained)

    def forward(self, clips: torch.Tensor) -> list[torch.Tensor]:
        # Stochastic depth is per sample, so the image model must have frames on the batch axis.
        tokens = clips.transpose(1, 2) if self.is_temporal else clips.flatten(0, 1)[:, :, None]
        features = []
        for downsample, stage, norm in zip(
            [self.patch_embed, *self.merges], self.stages, self.norms, strict=True
        ):
            tokens = stage(downsample(tokens))
            features.append(norm(tokens).flatten(0, 1).permute(0, 3, 1, 2))
        return features
