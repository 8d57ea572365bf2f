"""Segmenting the objects that text prompts refer to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image

from oast_mm.errors import ConfigError
from oast_mm.models.referring.layers import apply_batched, apply_per_frame
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.ops.text import swap_left_right
from oast_mm.ops.views import View, resize_to_max_size
from oast_mm.registry import PREDICTORS
from oast_mm.structures.frame import Frame, FrameResult, Size
from oast_mm.structures.masks import FrameMasks
from oast_mm.structures.prompts import Prompt, TextPrompt
from oast_mm.structures.window import FrameWindow

from .base import BaseVideoPredictor, VideoSession

if TYPE_CHECKING:
    from oast_mm.models.segmentors.referformer import ReferFormer

_MAX_SIZE = 1280  # the benchmarks' frames are not resized
_MAX_ASPECT_RATIO = 4  # memory grows with the long edge, so narrower frames get a smaller short edge


class ClipView(NamedTuple):
    min_size: int
    flip: bool


class QueryTrack:
    """The state of one text in one view, across windows."""

    def __init__(self, text: str, flip: bool) -> None:
        self.text, self.flip = swap_left_right(text) if flip else text, flip
        self.logits, self.confidence = np.empty((0, 0, 0), np.float32), 0.0

    def select_query(self, scores: np.ndarray, first_masks: np.ndarray) -> int:
        """The query for a window, from (T, Q) scores and the (Q, h, w) masks of its first frame.

        That frame is the previous window's last. The IoU with its mask there is added to each query's mean
        score, weighted by that mask's score.
        """
        total = scores.mean(axis=0)
        if len(self.logits) and (previous := self.logits[-1] > 0).any():
            total = total + self.confidence * np.array(
                [compute_mask_iou(previous, mask) for mask in first_masks]
            )
        query = int(total.argmax())
        self.confidence = float(scores[-1, query])
        return query

    def compute_probability(self, index: int, size: Size) -> np.ndarray:
        logits = cv2.resize(self.logits[index], size[::-1]).clip(-30, 30)
        return 1 / (1 + np.exp(-(logits[:, ::-1] if self.flip else logits)))


@PREDICTORS.register_module()
class ReferringPredictor(BaseVideoPredictor["ReferFormer"]):
    """Each view selects its own query, and the views' probabilities are averaged.

    Args:
        scales: The lengths of the short edge to which frames are resized.
        flip: Also flip each scale horizontally, with "left" and "right" swapped in the text.
        window: The frames in one call of the model, which bounds memory. Windows overlap by one frame.
    """

    prompt_types = frozenset({TextPrompt})
    encoder_key = "text_encoder"

    def __init__(
        self, model: ReferFormer, scales: Sequence[int] = (360,), flip: bool = False, window: int = 36
    ) -> None:
        if window < 2:
            raise ConfigError("inference.window must be 2 or more")
        self.model, self.window = model, window
        self.views = [ClipView(scale, flipped) for scale in scales for flipped in (False, True)[: 1 + flip]]

    def validate_prompts(self, prompts: Sequence[Prompt]) -> None:
        super().validate_prompts(prompts)
        for prompt in prompts:
            self.model.text_encoder.tokenize_text(prompt.text)

    def create_session(self, frames: Iterable[Frame]) -> ReferringSession:
        return ReferringSession(self, frames)


class ReferringSession(VideoSession["ReferFormer"]):
    def __init__(self, predictor: ReferringPredictor, frames: Iterable[Frame]) -> None:
        self.predictor, self.frames = predictor, frames
        self._outputs: dict[int, list[TextPrompt]] = {}
        self._tracks: dict[str, list[QueryTrack]] = {}  # by text, one for each view
        self._overlap: list[Frame] = []  # the previous window's last frame

    def add_prompt(self, prompt: Prompt) -> None:
        self._outputs.setdefault(prompt.output_index, []).append(prompt)
        self._tracks.setdefault(
            prompt.text, [QueryTrack(prompt.text, view.flip) for view in self.predictor.views]
        )

    def read_windows(self) -> Iterator[FrameWindow]:
        """The video counts as one shot."""
        resized = (replace(frame, image=resize_to_max_size(frame.image, _MAX_SIZE)) for frame in self.frames)
        lookahead, is_first = list(islice(resized, 1)), True
        while lookahead:
            frames = [*lookahead, *islice(resized, self.predictor.window - (1 if is_first else 2))]
            lookahead = list(islice(resized, 1))
            yield FrameWindow(frames, frozenset(frame.index for frame in frames), is_first, not lookahead)
            is_first = False

    def predict_window(self, window: FrameWindow, model: ReferFormer) -> Iterator[list[FrameResult]]:
        for index, view in enumerate(self.predictor.views):
            tracks = [view_tracks[index] for view_tracks in self._tracks.values()]
            _update_tracks(model, _make_clip([*self._overlap, *window.frames], view), tracks)
        for index, frame in enumerate(window.frames, start=len(self._overlap)):
            probabilities = {
                text: np.mean(
                    [track.compute_probability(index, frame.image.shape[:2]) for track in tracks], axis=0
                )
                for text, tracks in self._tracks.items()
            }
            yield [
                FrameMasks(
                    frame,
                    np.stack([probabilities[prompt.text] for prompt in prompts]),
                    tuple(prompt.object_id for prompt in prompts),
                ).to_result(prompts[0].text if len(prompts) == 1 else None)
                for _, prompts in sorted(self._outputs.items())
            ]
        self._overlap = window.frames[-1:]
        window.frames.clear()


@torch.no_grad()
def _update_tracks(model: ReferFormer, clip: torch.Tensor, tracks: Sequence[QueryTrack]) -> None:
    clips = model.data_preprocessor.stack([clip])
    map_frames = apply_per_frame if clips.pixels.is_cpu else apply_batched
    features, head = model.extract_features(clips, map_frames), model.mask_head
    for track in tracks:
        mask_features, *outputs = model.decode_queries(features, [track.text], map_frames)
        states, logits, _, centers = (layers[:, -1] for layers in outputs)
        first_masks = head(mask_features[:1], states[:1], centers[:1])[0] > 0
        query = [track.select_query(logits.sigmoid().cpu().numpy(), first_masks.cpu().numpy())]
        track.logits = (
            map_frames(head, mask_features, states[:, query], centers[:, query])[:, 0].cpu().numpy()
        )
        del mask_features  # the largest tensor, which would otherwise coexist with the next text's


def _make_clip(frames: Sequence[Frame], clip_view: ClipView) -> torch.Tensor:
    """Pillow's filter and this rounding are those that the official weights were tested with."""
    (height, width), scale = frames[0].size, clip_view.min_size
    base = max(min(height, width), max(height, width) // _MAX_ASPECT_RATIO)
    view = View((max(1, scale * height // base), max(1, scale * width // base)), flip=clip_view.flip)
    images = (
        Image.fromarray(frame.image).resize(view.size[::-1], Image.Resampling.BILINEAR) for frame in frames
    )
    return torch.from_numpy(np.stack([view.warp_map(np.asarray(image)) for image in images]))
