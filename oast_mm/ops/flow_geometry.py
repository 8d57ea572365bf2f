"""Flow arrays are (h, w, 2) float32, in fractions of the frame's width and height."""

import cv2
import numpy as np

_CAMERA_SAMPLES = 24  # along each side
_CAMERA_TOLERANCE = 0.002  # of the frame


def make_pixel_grid(height: int, width: int) -> np.ndarray:
    """(h, w, 2) pixel centers, as fractions of the frame."""
    grid = np.empty((height, width, 2), np.float32)
    grid[..., 0] = (np.arange(width) + 0.5) / width
    grid[..., 1] = (np.arange(height)[:, None] + 0.5) / height
    return grid


def estimate_homography(flow: np.ndarray) -> np.ndarray | None:
    """The 3x3 homography, in fractions of the frame, that explains most of the flow; None if degenerate."""
    grid = make_pixel_grid(*flow.shape[:2])
    sampled = np.ix_(*(np.linspace(0, side - 1, _CAMERA_SAMPLES).astype(int) for side in flow.shape[:2]))
    points, vectors = grid[sampled].reshape(-1, 2), flow[sampled].reshape(-1, 2)
    return cv2.findHomography(points, points + vectors, cv2.RANSAC, _CAMERA_TOLERANCE, maxIters=100)[0]


def remove_camera_motion(flow: np.ndarray) -> np.ndarray:
    """Subtract the camera's homography, leaving the flow of independently moving objects."""
    if (homography := estimate_homography(flow)) is None:
        return flow - np.median(flow, axis=(0, 1))
    grid = make_pixel_grid(*flow.shape[:2])
    return np.clip(flow + grid - cv2.perspectiveTransform(grid, homography), -1, 1)


def warp_backward(values: np.ndarray, flow: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Sample a neighboring frame's ``values`` along the flow from this frame to that one."""
    height, width = values.shape[:2]
    steps = cv2.resize(flow * np.array([width, height], np.float32), (width, height))
    return cv2.remap(
        values, steps, None, interpolation | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
