"""The base model of section 3.2, with the training losses of section 3.3."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import torch
from mmengine.model import BaseModel
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from torch import nn

from oast_mm.errors import ConfigError
from oast_mm.fileio.cache import compute_digest
from oast_mm.fileio.checkpoints import load_strictly
from oast_mm.fileio.masks import VOID
from oast_mm.registry import MODELS, ComponentConfig, build_component

from ..backbones.feature_cache import FeatureCache
from ..decoders.base import Decoded, concatenate_slices, resize_features
from ..discriminators.reversal import compute_adversarial_loss
from ..pretrained import IMAGENET_MEAN, IMAGENET_STD, normalize_images

_OBJECT_LOSS_WEIGHT = 0.3  # datasets leave many objects unlabeled, so this target is noisy


@MODELS.register_module()
class FlowSegmentor(BaseModel):
    """A backbone and a decoder over a frame and its flow.

    A backbone maps normalized (N, 3, H, W) images to a list of feature maps, finest first. It may have
    ``mean`` and ``std`` (ImageNet's by default) and ``out_channels`` (found by a trial run by default).

    Args:
        flow_in_backbone: The backbone also sees the flow image, as a second slice. Otherwise only the
            decoder sees motion.
        losses: The terms of equation 1.
        instance_loss: Trains a decoder's instance embedding on ``gt_instance_map``. ``losses`` then train its
            object logits too.
        discriminator: Turns on adversarial training for batches that hold unlabeled samples.
        domain_weight: The weight of the domain loss in equation 3.
        cache_features: In training, keep a frozen backbone's features on disk.
    """

    def __init__(
        self,
        data_preprocessor: ComponentConfig,
        backbone: ComponentConfig,
        decoder: ComponentConfig,
        flow_in_backbone: bool = False,
        losses: Sequence[ComponentConfig] = (),
        discriminator: ComponentConfig | None = None,
        domain_weight: float = 1e-4,
        cache_features: bool = False,
        instance_loss: ComponentConfig | None = None,
    ) -> None:
        super().__init__(build_component(MODELS, data_preprocessor))
        self.backbone = build_component(MODELS, backbone)
        # An inflated backbone cannot run on one slice, so swapping one in needs no other change.
        self.slices = 2 if flow_in_backbone or getattr(self.backbone, "inflation", None) else 1
        self.domain_weight = domain_weight
        motion_channels = self.data_preprocessor.motion_channels
        self.frozen_backbone = not any(weight.requires_grad for weight in self.backbone.parameters())
        # A backbone with weights of its own is cacheable only if it is frozen and can digest them.
        is_cacheable = not self.backbone.state_dict() or hasattr(self.backbone, "compute_identity")
        self.caches_features = cache_features and self.frozen_backbone and is_cacheable
        self.backbone_cfg = backbone

        channels = getattr(self.backbone, "out_channels", None) or self._probe_channels()
        if str(decoder["type"]).startswith("mmseg."):
            decoder = dict(type="MMSegHead", head=decoder)
        self.decoder = build_component(
            MODELS, decoder, in_channels=channels, motion_channels=motion_channels, slices=self.slices
        )
        self.losses = nn.ModuleList(build_component(MODELS, loss) for loss in losses)
        self.instance_loss = build_component(MODELS, instance_loss) if instance_loss else None
        self.discriminator = None
        if discriminator:
            aligned = self.decoder.embedding_channels if self.frozen_backbone else self.slices * channels[-1]
            self.discriminator = build_component(MODELS, discriminator, in_channels=aligned)

    @cached_property
    def feature_cache(self) -> FeatureCache:
        """Created on first use, when the backbone's weights have been loaded."""
        identity = [self.backbone.compute_identity()] if self.backbone.state_dict() else []
        return FeatureCache(compute_digest(self.backbone_cfg, *identity))

    def extract_features(self, inputs: torch.Tensor) -> list[torch.Tensor]:
        """(B, 3 + M, H, W) inputs to backbone maps, each (slices * B, C, h, w)."""
        images = inputs[:, :3]
        if self.slices == 2:
            images = torch.cat([images, self.data_preprocessor.motion.to_image(inputs[:, 3:])])
        if self.caches_features and self.training:
            return self.feature_cache(images, self._run_backbone)
        return self._run_backbone(images)

    def decode(
        self, inputs: torch.Tensor, features: Sequence[torch.Tensor], with_instances: bool = False
    ) -> Decoded:
        if not torch.is_autocast_enabled(inputs.device.type):  # a frozen backbone keeps its own precision
            features = [level.to(inputs.dtype) for level in features]
        return self.decoder(inputs, features, True) if with_instances else self.decoder(inputs, features)

    def select_aligned_features(self, features: Sequence[torch.Tensor], decoded: Decoded) -> torch.Tensor:
        """The maps of equation 2: the backbone's last or, where it cannot learn, the decoder's embedding."""
        if self.frozen_backbone and decoded.embedding is not None:
            return decoded.embedding
        return concatenate_slices(features[-1], self.slices)

    def forward(
        self, inputs: torch.Tensor, data_samples: list[SegDataSample] | None = None, mode: str = "tensor"
    ) -> torch.Tensor | list[SegDataSample] | dict[str, torch.Tensor]:
        """Mode ``tensor`` gives (B, 1, H, W) logits, ``predict`` data samples, and ``loss`` a dict."""
        features = self.extract_features(inputs)
        decoded = self.decode(inputs, features, mode == "loss" and self.instance_loss is not None)
        logits = resize_features(decoded.logits.float(), inputs.shape[2:])
        if mode == "tensor":
            return logits
        samples = data_samples or [SegDataSample() for _ in logits]
        if mode == "loss":
            losses = self._compute_losses(logits, self.select_aligned_features(features, decoded), samples)
            return losses | self._compute_instance_losses(decoded, samples)
        for sample, sample_logits in zip(samples, logits, strict=True):
            sample.seg_logits = PixelData(data=sample_logits)
            sample.pred_sem_seg = PixelData(data=(sample_logits > 0).long())
        return samples

    def load_weights(self, weights: Mapping[str, torch.Tensor], origin: str) -> None:
        """Strict, except that the discriminator serves only training and may be absent on either side."""
        prefix = "discriminator."
        model_state = {key: value for key, value in self.state_dict().items() if key.startswith(prefix)}
        loaded = {key: value for key, value in weights.items() if model_state or not key.startswith(prefix)}
        load_strictly(self, model_state | loaded, origin)

    def _compute_losses(
        self, logits: torch.Tensor, aligned: torch.Tensor, samples: list[SegDataSample]
    ) -> dict[str, torch.Tensor]:
        """Equation 3. Samples without ``gt_sem_seg`` are the unlabeled ones."""
        is_labeled = torch.tensor(["gt_sem_seg" in sample for sample in samples], device=logits.device)
        labels = torch.cat([sample.gt_sem_seg.data for sample in samples if "gt_sem_seg" in sample]).long()
        labeled_logits = logits if is_labeled.all() else logits[is_labeled]
        losses = {
            str(loss.loss_name): loss(labeled_logits, labels, ignore_index=VOID) for loss in self.losses
        }
        if self.discriminator:
            if is_labeled.all():
                raise ConfigError("model.discriminator needs train_cfg.unlabelled_dataloader")
            losses["loss_domain"], losses["domain_accuracy"] = compute_adversarial_loss(
                self.discriminator, aligned, is_labeled, self.domain_weight
            )
        return losses

    def _compute_instance_losses(
        self, decoded: Decoded, samples: list[SegDataSample]
    ) -> dict[str, torch.Tensor]:
        if self.instance_loss is None or decoded.object_logits is None or decoded.instance_embedding is None:
            return {}
        indices = [index for index, sample in enumerate(samples) if "gt_instance_map" in sample]
        if not indices:
            raise ConfigError("model.instance_loss needs a dataset with object ids, such as SceneDataset")
        instance_map = torch.cat([samples[index].gt_instance_map.data for index in indices])
        logits = resize_features(decoded.object_logits[indices], instance_map.shape[1:])
        labels = (instance_map > 0).long()
        losses = {
            f"object_{loss.loss_name}": _OBJECT_LOSS_WEIGHT * loss(logits, labels) for loss in self.losses
        }
        return losses | dict(
            loss_instance=self.instance_loss(decoded.instance_embedding[indices], instance_map)
        )

    def _run_backbone(self, images: torch.Tensor) -> list[torch.Tensor]:
        mean, std = getattr(self.backbone, "mean", IMAGENET_MEAN), getattr(self.backbone, "std", IMAGENET_STD)
        return list(
            self.backbone(normalize_images(images, mean, std).contiguous(memory_format=torch.channels_last))
        )

    @torch.no_grad()
    def _probe_channels(self) -> list[int]:
        self.backbone.eval()
        maps = self._run_backbone(torch.zeros(self.slices, 3, 64, 64))
        self.backbone.train()
        return [level.shape[1] for level in maps]
