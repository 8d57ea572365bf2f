"""Generators of media files for tests."""

import struct
from fractions import Fraction

import av
import numpy as np
from PIL import ImageCms

from oast_mm.fileio.sources import open_source

GREEN = (39, 199, 60)
_DISPLAY_P3_PRIMARIES = dict(
    r=(0.5151, 0.2412, -0.0011), g=(0.2920, 0.6922, 0.0419), b=(0.1571, 0.0666, 0.7841)
)


def decode_images(path):
    return [frame.image for frame in open_source(path)]


def fill_image(color, size=(32, 48), dtype=np.uint8):
    return np.full((*size, *np.shape(color)), color, dtype)


def create_counter_images(count, size=(32, 48)):
    """Frame n is the gray level 2 * n + 8."""
    return [fill_image([2 * index + 8] * 3, size) for index in range(count)]


def create_yuv_frame(yuv, pixel_format="yuv444p", size=(32, 48), **tags):
    frame = av.VideoFrame(size[1], size[0], pixel_format)
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    for plane, value in zip(frame.planes, yuv, strict=True):
        np.frombuffer(plane, dtype)[:] = value
    for name, value in tags.items():
        setattr(frame, name, value)
    return frame


def encode_video(
    path,
    frames,
    codec="ffv1",
    pixel_format=None,
    rate=25,
    options=None,
    configure=None,
    edit_packet=None,
    **kwargs,
):
    """``frames`` are RGB or RGBA arrays, or PyAV frames, whose color tags become the stream's."""
    frames = [
        av.VideoFrame.from_ndarray(frame, "rgb24" if frame.shape[2] == 3 else "rgba")
        if isinstance(frame, np.ndarray)
        else frame
        for frame in frames
    ]
    with av.open(str(path), "w", **kwargs) as container:
        stream, first = container.add_stream(codec, rate, options), frames[0]
        stream.cctx.height, stream.cctx.width = first.height, first.width
        stream.cctx.pix_fmt = pixel_format or (
            "yuv420p" if first.format.name == "rgb24" else first.format.name
        )
        if not first.format.is_rgb:
            for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
                setattr(stream.cctx, tag, getattr(first, tag))
        if configure:
            configure(stream)
        for index, frame in enumerate([*frames, None]):
            if frame is not None:
                frame.pts, frame.time_base, frame.pict_type = index, 1 / Fraction(rate), 0
            for packet in stream.encode(frame):
                if edit_packet:
                    edit_packet(packet)
                container.mux(packet)
    return path


def _pack_fixed_point(*values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def _build_profile(device_class, color_space, connection_space, tags):
    tags = {"wtpt": b"XYZ \0\0\0\0" + _pack_fixed_point(0.9642, 1, 0.8249)} | tags
    table, data = struct.pack(">I", len(tags)), b""
    for name, value in tags.items():
        table += struct.pack(">4sII", name.encode(), 132 + 12 * len(tags) + len(data), len(value))
        data += value + b"\0" * (-len(value) % 4)
    header = bytearray(create_srgb_profile()[:128])
    header[:4] = struct.pack(">I", 128 + len(table) + len(data))
    header[8:24] = b"\2\x40\0\0" + device_class + color_space + connection_space
    return bytes(header) + table + data


def create_srgb_profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def create_display_p3_profile():
    curve = b"para\0\0\0\0\0\3\0\0" + _pack_fixed_point(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    tags = {
        f"{name}XYZ": b"XYZ \0\0\0\0" + _pack_fixed_point(*xyz) for name, xyz in _DISPLAY_P3_PRIMARIES.items()
    }
    return _build_profile(b"mntr", b"RGB ", b"XYZ ", tags | {f"{name}TRC": curve for name in "rgb"})


def create_linear_gray_profile():
    return _build_profile(b"mntr", b"GRAY", b"XYZ ", {"kTRC": b"curv" + bytes(8)})


def create_gray_cmyk_profile():
    """A profile that maps every ink combination without black to neutral gray of L* = 50."""
    identity, ramp = _pack_fixed_point(*np.eye(3).ravel()), bytes(range(256))
    table = (
        b"mft1\0\0\0\0"
        + bytes([4, 3, 2, 0])
        + identity
        + ramp * 4
        + bytes([128, 128, 128, 0, 128, 128] * 8)
        + ramp * 3
    )
    return _build_profile(b"prtr", b"CMYK", b"Lab ", {"A2B0": table})
