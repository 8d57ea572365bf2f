"""An output directory, which never holds incomplete or mixed results and is safe for concurrent runs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from oast_mm.errors import ConfigError, OutputError
from oast_mm.fileio.atomic import remove_path, remove_stale_temporary_files, write_atomically
from oast_mm.fileio.cache import compute_digest
from oast_mm.fileio.discovery import Discovery, discover_videos
from oast_mm.fileio.records import (
    OUTPUT_SUBDIRECTORIES,
    Provenance,
    Record,
    Request,
    get_record_path,
    read_record,
    write_record,
)
from oast_mm.fileio.sources import FrameSource
from oast_mm.fileio.storage import append_suffix, translate_write_errors
from oast_mm.outputs.record_migration import SettingsByModel, is_same_request
from oast_mm.outputs.writers import WRITERS
from oast_mm.structures.frame import FrameResult
from oast_mm.structures.ranking import ObjectRanking

type ResultWriter = Callable[[FrameResult], None]


class OutputDirectory:
    """Holds ``<output type>/<video>`` for each type in ``save``, and ``records/<video>.json``.

    A video's files change only under its lock in ``.locks``. Its record is written before its outputs, and
    lists an output type as finished only after that output is complete.

    Args:
        provenance: The ``version``, ``weights`` and ``settings`` of the model that produces the results.

    Attributes:
        request: Identifies the results of the same command under another version.
        default_settings: This version's settings of the packaged models; see `is_same_request`.
        pseudo_labelled: The content keys of the videos on whose pseudo labels the model was trained.
    """

    def __init__(
        self, root: Path, save: Sequence[str], provenance: Provenance, overwrite: bool = False
    ) -> None:
        if unknown_types := [output_type for output_type in save if output_type not in WRITERS]:
            raise ConfigError(f"cannot save '{unknown_types[0]}'; choose from {', '.join(WRITERS)}")
        self.root, self.save = root, list(dict.fromkeys(save))
        self.provenance, self.overwrite = provenance, overwrite
        self.request: Request | None = None
        self.default_settings: SettingsByModel = lambda model: None
        self.pseudo_labelled: Collection[str] = ()
        self._protected_paths: list[Path] = []

    def get_path(self, output_type: str, video_name: str) -> Path:
        return append_suffix(self.root / output_type / video_name, WRITERS[output_type].suffix)

    def discover_inputs(self, paths: Iterable[Path]) -> Discovery:
        """Search ``paths`` for videos, but not the results in this directory."""
        paths = list(paths)
        # If this directory is an input, a user's `masks` in it must be reported, not skipped.
        is_input = any(path.resolve() == self.root.resolve() for path in paths)
        found = discover_videos(
            paths, [] if is_input else [self.root / name for name in OUTPUT_SUBDIRECTORIES]
        )
        discovery = Discovery(errors=found.errors)
        for video in found.videos:
            try:
                self.validate_input_paths([video.path])
                discovery.videos.append(video)
            except OutputError as error:
                discovery.errors.append(error)
        return discovery

    def validate_input_paths(self, paths: Iterable[Path]) -> None:
        """Raise if an input is where outputs are written, and never overwrite that input."""
        directories = [(self.root / name).resolve() for name in OUTPUT_SUBDIRECTORIES]
        for path in paths:
            if any(map(path.resolve().is_relative_to, directories)):
                self._protected_paths.append(path.resolve())
                raise OutputError(f"{path}: this input is where results go; choose another output directory")

    @contextmanager
    def lock_video(self, video_name: str) -> Iterator[None]:
        """Wait for exclusive access to a video's files. The lock is reentrant, and a kill releases it."""
        path = self.root.absolute() / ".locks" / f"{compute_digest(video_name.casefold())}.lock"
        lock = FileLock(path, is_singleton=True)
        with translate_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_finished(self, video_name: str, source: FrameSource, texts: Sequence[str] = ()) -> bool:
        """Whether every requested output is complete, from this version or another."""
        if self.overwrite or (stored := read_record(self.root, video_name)) is None:
            return False
        expected = self._build_record(source, texts)
        return (
            not stored.damage
            and all(
                name in stored.finished and _has_output(self.get_path(name, video_name)) for name in self.save
            )
            and stored.has_same_input(expected)
            and (
                stored.has_same_provenance(expected)
                or is_same_request(stored, expected, self.default_settings)
            )
        )

    @contextmanager
    def open_writers(
        self, video_name: str, source: FrameSource, texts: Sequence[str] = ()
    ) -> Iterator[ResultWriter]:
        """Lock the video, and yield a function that writes the next result. The outputs appear on exit.

        Raises:
            OutputError: If different results exist for ``video_name``, unless ``overwrite`` is set.
        """
        with self.lock_video(video_name):
            record, stored = self._build_record(source, texts), read_record(self.root, video_name)
            record.pseudo_labelled = source.matches_content_keys(self.pseudo_labelled)
            all_paths = [self.get_path(output_type, video_name) for output_type in WRITERS]
            if stored and stored.has_same_input(record) and stored.has_same_provenance(record):
                record.finished, record.object_scores = stored.finished, stored.object_scores
                obsolete_paths = []
            else:
                obsolete_paths = list(filter(_has_output, all_paths))
            if obsolete_paths and not self.overwrite:
                raise OutputError(
                    f"{obsolete_paths[0]}: comes from another input, other settings or another version; "
                    "choose another output directory, or pass --overwrite"
                )
            for path in all_paths:
                if any(protected.is_relative_to(path.resolve()) for protected in self._protected_paths):
                    raise OutputError(f"{path}: is also an input; choose another output directory")
            for path in (*all_paths, get_record_path(self.root, video_name)):
                remove_stale_temporary_files(path)
            with ExitStack() as stack:
                temporary_paths = {
                    output_type: stack.enter_context(write_atomically(self.get_path(output_type, video_name)))
                    for output_type in self.save
                }
                with _open_writer_group(temporary_paths, source, record) as write_result:
                    yield write_result
                # Earlier results are removed only now that their replacements are complete.
                for path in obsolete_paths:
                    remove_path(path)
                unaffected_types = [name for name in record.finished if name not in self.save]
                record.damage = source.damage
                write_record(self.root, video_name, replace(record, finished=unaffected_types))
            write_record(
                self.root, video_name, replace(record, finished=sorted(unaffected_types + self.save))
            )

    def _build_record(self, source: FrameSource, texts: Sequence[str]) -> Record:
        return Record(
            input=str(source.path.resolve()),
            input_fingerprint=source.compute_fingerprint(),
            start=source.frame_range.start,
            end=source.frame_range.end,
            text=list(texts),
            request=self.request,
            **self.provenance,
        )


@contextmanager
def _open_writer_group(
    paths: Mapping[str, Path], source: FrameSource, record: Record
) -> Iterator[ResultWriter]:
    """Yield a function that passes a result to each output type's writer, and updates ``record``."""
    with ExitStack() as stack:
        writers = [stack.enter_context(closing(WRITERS[name](path, source))) for name, path in paths.items()]
        # Decoding again costs less than holding full-size frames while the model runs.
        frames = source.read_native_frames() if any(writer.needs_frame for writer in writers) else None

        ranking = ObjectRanking()

        def write_result(result: FrameResult) -> None:
            frame = next(frames) if frames else None
            for writer in writers:
                writer.write(result, frame)
            record.frames += 1
            if "objects" in paths:
                ranking.update(result)

        yield write_result
        record.object_scores |= {str(key): score for key, score in ranking.get_mean_scores().items()}


def _has_output(path: Path) -> bool:
    """A directory that only has subdirectories belongs to nested videos."""
    return any(not child.is_dir() for child in path.iterdir()) if path.is_dir() else path.exists()
