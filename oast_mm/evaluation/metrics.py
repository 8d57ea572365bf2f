"""The protocols as an mmengine metric."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmengine.dist import all_gather_object
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from natsort import natsorted

from oast_mm.registry import METRICS
from oast_mm.structures.ranking import ObjectRanking

from .protocols import get_protocol
from .table import format_table, get_columns


@dataclass
class _VideoScores:
    frames: dict[str, object]
    ranking: ObjectRanking
    pseudo_labelled: bool


@METRICS.register_module()
class VideoMetric(BaseMetric):
    """Scores samples that hold a ``video`` and a ``result``. Only this class opens a test set's masks.

    Args:
        protocol: A name that ``oast-mm eval --protocol`` accepts. It prefixes the metrics, as in
            ``davis2016/J&F``.
    """

    def __init__(self, protocol: str = "davis2016", prefix: str | None = None) -> None:
        super().__init__(prefix=prefix or protocol)
        self.protocol = get_protocol(protocol)
        self.videos: dict[str, _VideoScores] = {}

    def process(self, data_batch: object, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            video, result = sample["video"], sample["result"]
            scores = self.videos.setdefault(
                video.name, _VideoScores({}, ObjectRanking(), sample.get("pseudo_labelled", False))
            )
            if self.protocol.output_type == "objects":
                scores.ranking.update(result)
            if result.name in self.protocol.select_frames(video.name, list(video.masks)):
                scores.frames[result.name] = self.protocol.score_frame(result, video.masks[result.name])

    def evaluate(self, size: int) -> dict[str, float]:
        """Gather whole videos; mmengine would interleave the results and truncate them to ``size``."""
        videos = [item for shard in all_gather_object(self.videos) for item in shard.items()]
        self.videos = {}
        return {f"{self.prefix}/{name}": value for name, value in self.compute_metrics(videos).items()}

    def compute_metrics(self, results: list[tuple[str, _VideoScores]]) -> dict[str, float]:
        videos = dict(natsorted(results, key=lambda item: item[0]))
        report = self.protocol.build_report(
            {name: video.frames for name, video in videos.items()},
            {name: video.ranking.get_mean_scores() for name, video in videos.items()},
        )
        report["pseudo_labelled"] = [name for name, video in videos.items() if video.pseudo_labelled]
        print_log(f"{self.prefix}\n{format_table(report)}", logger="current")
        metrics = {name: report[name] for name in get_columns(report)}
        if report["pseudo_labelled"]:
            metrics["pseudo_labelled_videos"] = len(report["pseudo_labelled"])
        return metrics
