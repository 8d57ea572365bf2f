"""Finding and naming the videos under the paths that a user gives."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from oast_mm.errors import InputError, OastError
from oast_mm.structures.video_index import VideoEntry

from .images import IMAGE_SUFFIXES, is_multi_frame_image, list_visible_children
from .records import OUTPUT_SUBDIRECTORIES, is_output_directory

VIDEO_SUFFIXES = {
    ".264", ".265", ".3g2", ".3gp", ".apng", ".asf", ".avi", ".dv", ".f4v", ".flv", ".gif", ".h264", ".h265",
    ".hevc", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mj2", ".mjpeg", ".mjpg", ".mkv", ".mod", ".mov",
    ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".qt", ".tod", ".ts", ".vob", ".webm", ".wmv",
    ".y4m",
}  # fmt: skip


@dataclass
class Discovery:
    """The videos that were found, and an error for each path that cannot be used."""

    videos: list[VideoEntry] = field(default_factory=list)
    errors: list[OastError] = field(default_factory=list)


def discover_videos(paths: Iterable[str | Path], excluded: Collection[Path] = ()) -> Discovery:
    """Search ``paths``, each a video file, an image, a directory of frames, or a tree of videos.

    A video in a tree is named by its relative path, without the suffix. The results in output directories
    within a tree, and the ``excluded`` directories, are not searched.
    """
    discovery, excluded = Discovery(), {path.resolve() for path in excluded}
    videos_by_name: dict[str, dict[Path, VideoEntry]] = defaultdict(dict)
    for path in map(Path, paths):
        for video in _search_input(path, excluded, discovery.errors):
            # Case-insensitive file systems would give names that differ only in case the same output path.
            videos_by_name[video.name.casefold()].setdefault(video.path.resolve(), video)
    unique_videos: dict[str, VideoEntry] = {}
    for group in videos_by_name.values():
        for video in _qualify_names(list(group.values())):
            first = unique_videos.setdefault(video.name.casefold(), video)
            if first.path != video.path:
                message = f"{video.path}: it and {first.path} would both be named '{video.name}'; rename one"
                discovery.errors.append(InputError(message))
    discovery.videos = list(unique_videos.values())
    return discovery


def find_videos(paths: Iterable[str | Path], excluded: Collection[Path] = ()) -> list[VideoEntry]:
    """Like `discover_videos`, but raise the first error."""
    discovery = discover_videos(paths, excluded)
    if discovery.errors:
        raise discovery.errors[0]
    return discovery.videos


def find_image_directories(root: Path) -> dict[str, Path]:
    """Return the directories below ``root``, at any depth, that contain images, by their relative paths."""
    errors: list[OastError] = []
    directories = {
        directory.relative_to(root).as_posix(): directory
        for directory, files in _walk_tree(root, (), errors)
        if directory != root and any(map(_has_image_suffix, files))
    }
    if errors:
        raise errors[0]
    return directories


def contains_images(directory: Path) -> bool:
    return directory.is_dir() and any(map(_has_image_suffix, list_visible_children(directory)))


def _has_image_suffix(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _is_image_stack(path: Path) -> bool:
    try:
        return path.is_file() and is_multi_frame_image(path)
    except Exception:  # reported when the image's video is read
        return False


def _search_input(root: Path, excluded: Collection[Path], errors: list[OastError]) -> list[VideoEntry]:
    try:
        root.stat()
    except OSError as error:
        errors.append(_describe_error(root, error))
        return []
    if not root.is_dir():
        return [VideoEntry(root.stem, root)]
    videos, has_frames, error_count = [], False, len(errors)
    for directory, files in _walk_tree(root, excluded, errors):
        images = list(filter(_has_image_suffix, files))
        # Only the first image is opened unless it is a stack or an animation, since directories can be large.
        stacks = set(filter(_is_image_stack, images)) if images and _is_image_stack(images[0]) else set()
        if len(images) > len(stacks):
            if directory == root:
                has_frames = True
            else:
                videos.append(VideoEntry(directory.relative_to(root).as_posix(), directory))
        videos += [
            VideoEntry(file.relative_to(root).with_suffix("").as_posix(), file)
            for file in files
            if file in stacks or (file.suffix.lower() in VIDEO_SUFFIXES and file.is_file())
        ]
    if has_frames and (sibling := next((video for video in videos if video.path.parent == root), None)):
        message = (
            f"{root}: contains both images and videos (such as {sibling.path.name}), so the images may "
            "not be frames; move them to a directory of their own"
        )
        errors.append(InputError(message))
    elif has_frames:
        videos.insert(0, VideoEntry(Path(os.path.abspath(root)).name, root))
    elif not videos and len(errors) == error_count:
        errors.append(InputError(f"{root}: the directory holds no videos or frames"))
    return videos


def _walk_tree(
    root: Path, excluded: Collection[Path], errors: list[OastError]
) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each directory with its visible files, in natural order. Symbolic links are followed."""
    pending: list[tuple[Path, tuple[Path, ...]]] = [(root, ())]
    while pending:
        directory, ancestors = pending.pop()
        resolved = directory.resolve()
        if ancestors and resolved in excluded:
            continue
        if any(ancestor.is_relative_to(resolved) for ancestor in ancestors):
            errors.append(InputError(f"{directory}: is a symbolic link to a directory that contains it"))
            continue
        try:
            children = list_visible_children(directory)
        except OSError as error:
            errors.append(_describe_error(directory, error))
            continue
        if is_output_directory(directory):
            children = [child for child in children if child.name not in OUTPUT_SUBDIRECTORIES]
        files, subdirectories = [], []
        for child in children:
            if child.is_dir():
                subdirectories.append(child)
                continue
            try:
                if not _has_image_suffix(child):  # an unreadable frame is reported when its video is read
                    child.stat()
                files.append(child)
            except OSError as error:
                errors.append(_describe_error(child, error))
        yield directory, files
        pending += [(child, (*ancestors, resolved)) for child in reversed(subdirectories)]


def _describe_error(path: Path, error: OSError) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(
            f"{path}: {'broken symbolic link' if path.is_symlink() else 'no such file or directory'}"
        )
    return InputError(f"{path}: cannot be read ({error.strerror})")


def _qualify_names(videos: list[VideoEntry]) -> list[VideoEntry]:
    """Rename equally named ``videos`` to their paths relative to their common ancestor directory."""
    if len(videos) == 1:
        return videos
    paths = [Path(os.path.abspath(video.path)) for video in videos]
    bases = [path.parents[video.name.count("/")] for path, video in zip(paths, videos, strict=True)]
    ancestor = os.path.commonpath(bases)
    return [
        VideoEntry((base.relative_to(ancestor) / video.name).as_posix(), video.path)
        for base, video in zip(bases, videos, strict=True)
    ]
