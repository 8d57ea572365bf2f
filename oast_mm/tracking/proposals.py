"""Dividing one frame's foreground into object proposals.

SciPy is avoided in this package, because importing it adds a second to every command.
"""

import cv2
import numpy as np

from oast_mm.structures.frame import fill_with_nearest_id

_MAX_CLUSTER_POINTS = 600
_MAX_CLUSTERS = 24
_MAX_COMPONENTS = 1000  # per cluster; bounds the pairwise comparison on noise


def propose_objects(
    mask: np.ndarray, embedding: np.ndarray | None, max_gap_ratio: float, min_area_ratio: float
) -> np.ndarray:
    """Cluster the embedding, then split each cluster where its components lie apart.

    Args:
        mask: (H, W) bool foreground.
        embedding: (H, W, C) float32, in which an object's pixels lie within distance 1 of their mean.
        max_gap_ratio: Components of one cluster are one object if the gap between their boxes is at most
            this fraction of the longer box, as behind a post.
        min_area_ratio: A proposal below this fraction of its connected foreground joins its neighbor.

    Returns:
        (H, W) int32: 0 outside ``mask``, and consecutive indices from 1 inside.
    """
    if embedding is None or not mask.any():
        return group_components(mask, max_gap_ratio)
    clusters, proposals = np.zeros(mask.shape, np.int32), np.zeros(mask.shape, np.int32)
    clusters[mask] = 1 + compute_distances(embedding[mask], find_cluster_centers(embedding[mask])).argmin(
        axis=1
    )
    components = cv2.connectedComponents(mask.view(np.uint8))[1]
    component_areas = np.bincount(components[mask])
    for cluster in range(1, clusters.max() + 1):
        is_member = clusters == cluster
        area_ratios = np.bincount(
            components[is_member], minlength=len(component_areas)
        ) / component_areas.clip(1)
        is_member[is_member] = area_ratios[components[is_member]] >= min_area_ratio
        proposals[is_member] = proposals.max() + group_components(is_member, max_gap_ratio)[is_member]
    return (
        fill_with_nearest_id(proposals) * mask if proposals.any() else group_components(mask, max_gap_ratio)
    )


def find_cluster_centers(vectors: np.ndarray) -> np.ndarray:
    """(K, C) modes of (N, C) vectors, densest first and about distance 1 or more apart."""
    points = vectors[:: -(-len(vectors) // _MAX_CLUSTER_POINTS)]
    is_close = compute_distances(points, points) < 0.5
    centers: list[np.ndarray] = []
    is_free = np.ones(len(points), bool)
    while is_free.any() and len(centers) < _MAX_CLUSTERS:
        densities = is_free * np.count_nonzero(is_close[:, is_free], axis=1)
        if centers and densities.max() < max(2, 0.01 * len(points)):
            break
        seed_index = densities.argmax()
        centers.append(points[is_close[seed_index] & is_free].mean(axis=0))
        is_free &= np.linalg.norm(points - centers[-1], axis=1) >= 1
    return np.array(centers)


def group_components(mask: np.ndarray, max_gap_ratio: float) -> np.ndarray:
    """(H, W) int32 indices from 1 for the groups of nearby connected components of a bool mask."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if not 2 < count <= _MAX_COMPONENTS:
        return labels
    starts, lengths = stats[1:, :2], stats[1:, 2:4]
    ends, long_edges = starts + lengths, lengths.max(axis=1)
    gaps = (np.maximum(starts[:, None], starts) - np.minimum(ends[:, None], ends)).max(axis=2)
    is_near = gaps <= max_gap_ratio * np.maximum(long_edges[:, None], long_edges)
    groups = np.arange(count - 1)
    while ((lowest := np.where(is_near, groups, count).min(axis=1)) != groups).any():
        groups = lowest[lowest]
    return np.pad(np.unique(groups, return_inverse=True)[1] + 1, (1, 0)).astype(np.int32)[labels]


def compute_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) Euclidean distances between (N, C) and (M, C) vectors."""
    squares = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1) - 2 * first @ second.T
    return np.sqrt(squares.clip(min=0))


def find_boxes(id_map: np.ndarray) -> dict[int, tuple[slice, slice]]:
    """The rows and columns that each positive id of an (H, W) map spans."""
    boxes = {}
    for object_id in np.unique(id_map[id_map > 0]).tolist():
        left, top, width, height = cv2.boundingRect((id_map == object_id).view(np.uint8))
        boxes[object_id] = np.s_[top : top + height, left : left + width]
    return boxes
