"""Frozen networks from Hugging Face, by name or from a directory."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from oast_mm.errors import CheckpointError
from oast_mm.utils.devices import get_compute_dtype

if TYPE_CHECKING:
    from transformers import PreTrainedModel

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
MODEL_FILES = ("config.json", "model.safetensors")
# The commits that the bundled models were trained and evaluated with. Other models use their main branch.
PINNED_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
}


def normalize_images(
    images: torch.Tensor, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
) -> torch.Tensor:
    """Normalize (B, 3, H, W) RGB in 0..1 by each channel's ``mean`` and ``std``."""
    return (images - images.new_tensor(mean)[:, None, None]) / images.new_tensor(std)[:, None, None]


@cache
def resolve_model_directory(name: str, option: str, files: tuple[str, ...] = MODEL_FILES) -> Path:
    """The directory with a model's files. The network is used only when they are not yet on disk.

    Args:
        option: The flag or config key that takes a directory instead, for the error message.
    """
    if Path(name).is_dir():
        if missing := [file for file in files if not (Path(name) / file).is_file()]:
            raise CheckpointError(f"{name}: the directory lacks {' and '.join(missing)}")
        return Path(name)
    if Path(name).is_absolute():
        raise CheckpointError(f"{name}: no such directory; pass the model's directory with {option}")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = PINNED_REVISIONS.get(name)
    try:
        cached = [try_to_load_from_cache(name, file, revision=revision) for file in files]
        if all(isinstance(file, str) for file in cached):
            return Path(str(cached[0])).parent
        return [Path(hf_hub_download(name, file, revision=revision)).parent for file in files].pop()
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        source = f"https://huggingface.co/{name}/tree/{revision or 'main'}"
        raise CheckpointError(
            f"{name} is not a directory, is not cached and cannot be downloaded; put {' and '.join(files)} "
            f"from {source} in a directory, and pass that with {option}"
        ) from error


def load_frozen_model(
    class_name: str, directory: Path, device: torch.device, portable: bool = False, **options: object
) -> PreTrainedModel:
    """A transformers model in evaluation mode, at the device's fastest precision.

    Args:
        portable: In float32, with eager attention, for export.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.AttentionInterface.register("matmul", _compute_matmul_attention)
    dtype = torch.float32 if portable else get_compute_dtype(device)
    use_matmul = portable or (device.type, dtype) == ("cpu", torch.bfloat16)
    try:
        model, report = getattr(transformers, class_name).from_pretrained(
            directory,
            dtype=dtype,
            attn_implementation="matmul" if use_matmul else "sdpa",
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
    except Exception as error:
        raise CheckpointError(
            f"{directory}: cannot be loaded as a {class_name} ({type(error).__name__})"
        ) from error
    if report["missing_keys"]:
        raise CheckpointError(f"{directory}: not a {class_name}; it lacks {min(report['missing_keys'])}")
    return model.to(device).eval().requires_grad_(False)


def _compute_matmul_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None = None,
    *,
    scaling: float,
    **unused: object,
) -> tuple[torch.Tensor, None]:
    """In bfloat16 on a CPU, two matrix products are faster than PyTorch's fused kernel."""
    scores = (query * scaling) @ key.transpose(-1, -2)
    if attention_mask is not None:
        scores = scores + attention_mask
    return (scores.softmax(-1) @ value).transpose(1, 2).contiguous(), None
