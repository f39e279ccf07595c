"""Makes video files that are unusual or damaged."""

import os
import struct
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from tests.video_folder import clips

ODD_NAMES = ["UPPER.MP4", "a b [1]#&; é.mp4", "c:d%03d.mp4", '<script>a"b.mp4']
NOT_UTF8 = os.fsdecode(b"caf\xe9.mp4")
ALPHA = {
    "prores.mov": ("prores_ks", "yuva444p10le"),
    "rle.mov": ("qtrle", "argb"),
    "alpha.webm": ("libvpx-vp9", "yuva420p"),
}
MID_GOP = {"late-h264.mkv": "libx264", "late-hevc.mkv": "libx265", "late-mpeg4.mkv": "mpeg4"}
COLOR_CASES = [
    (matrix, full, bits, width)
    for matrix in (601, 709)
    for full in (False, True)
    for bits, width in ((8, 64), (10, 64), (8, 63))
]
DAMAGED = {
    "a.mp4": ("libx264", {"movflags": "faststart"}),
    "hevc.mp4": ("libx265", {"movflags": "faststart"}),
    "a.mkv": ("libx264", {}),
    "a.webm": ("libvpx-vp9", {}),
    "a.avi": ("mpeg4", {}),
    "a.ts": ("libx264", {}),
}


def tagged(frame):
    def setup(stream):
        codec = stream.codec_context
        codec.colorspace, codec.color_range = frame.colorspace, frame.color_range

    return setup


def write_good_files(root):
    picture = clips.quadrants()
    for degrees in (90, 180, 270):
        for mirror in (False, True):
            clips.write_video(
                root / f"turn{degrees}{mirror}.mp4",
                [picture] * 2,
                setup=lambda s, d=degrees, m=mirror: s.set_display_rotation(d, hflip=m),
            )
    for matrix, full, bits, width in COLOR_CASES:
        frame = clips.yuv_frame(clips.quadrants(48, width), matrix, full, bits)
        clips.write_video(
            root / f"{matrix}-{full}-{bits}-{width}.mp4", [frame], setup=tagged(frame)
        )
    halved = clips.yuv_frame(picture, 709, False).reformat(format="yuv420p")
    clips.write_video(root / "709-420.mp4", [halved], setup=tagged(halved))
    clips.write_video(root / "odd420.webm", [clips.quadrants(47, 63)], "libvpx-vp9")
    for name, ratio in {"wide": Fraction(3, 2), "near": Fraction(201, 200)}.items():
        clips.write_video(
            root / f"{name}.mp4",
            [clips.quadrants(48, 256)],
            setup=lambda s, r=ratio: setattr(s.codec_context, "sample_aspect_ratio", r),
        )
    clips.write_video(root / "sparse.mp4", clips.counting(20), rate=30, pts=range(0, 60, 3))
    clips.write_video(root / "uncounted.webm", clips.counting(9), "libvpx-vp9", live="1")
    clips.write_video(root / "raw.h264", clips.counting(9))
    clips.write_video(root / "b-frames.avi", clips.counting(24))
    avi = clips.write_video(root / "miscounted.avi", clips.counting(9), "mpeg4")
    data = bytearray(avi.read_bytes())
    for at in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        assert data[at] == 9
        data[at] = 200
    avi.write_bytes(data)
    for name in ODD_NAMES:
        clips.write_video(root / name, clips.counting(3))
    clips.write_frames(root / "numbered", clips.counting(12))
    clips.write_frames(root / "png", [picture], "{}.PNG")
    clips.write_frames(root / "grey", clips.counting(3), "{}.png", "L")
    clear = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
    clear[:24, :32, 3] = 0
    clips.write_frames(root / "rgba", [clear], "{}.png", "RGBA")
    for name, (codec, format) in ALPHA.items():
        frame = av.VideoFrame.from_ndarray(clear, "rgba").reformat(format=format)
        clips.write_video(root / name, [frame], codec)
    padded = av.VideoFrame.from_ndarray(clear * np.uint8([1, 1, 1, 0]), "rgba")
    clips.write_video(root / "padded.avi", [padded.reformat(format="bgra")], "rawvideo")
    exif = Image.Exif()
    exif[0x0112] = 6
    (root / "turned").mkdir()
    Image.fromarray(np.rot90(picture)).save(root / "turned/1.jpg", exif=exif)


def write_unusual_files(root):
    clips.write_video(root / NOT_UTF8, clips.counting(2))
    clips.write_video(root / "caf\\xe9.mp4", clips.counting(3))
    titled = clips.write_video(
        root / "latin-title.avi",
        clips.counting(3),
        "mpeg4",
        setup=lambda stream: stream.metadata.update(title="caf_"),
    )
    titled.write_bytes(titled.read_bytes().replace(b"caf_", b"caf\xe9"))
    part = clips.write_video(root / "joined.ts", clips.counting(15)).read_bytes()
    (root / "joined.ts").write_bytes(part * 2)
    for name, codec in MID_GOP.items():
        write_from_mid_gop(root / name, codec)
    write_with_aperture(root / "aperture.mp4")
    r, g, b = np.moveaxis(clips.quadrants().astype(float), 2, 0)
    ycgco = np.stack([r / 4 + g / 2 + b / 4, 128 + g / 2 - r / 4 - b / 4, 128 + r / 2 - b / 2])
    grey = np.full_like(ycgco, 128)
    tags = ("ycgco.mp4", ycgco, 8), ("constant-luminance.mp4", grey, 10), ("ictcp.mp4", grey, 14)
    for name, planes, tag in tags:
        frame = av.VideoFrame.from_ndarray(planes.round().astype(np.uint8), "yuv444p")
        frame.colorspace, frame.color_range = tag, 2
        clips.write_video(root / name, [frame], setup=tagged(frame))


def write_from_mid_gop(path, codec):
    """Key frames at 0, 10 and 20, without the first four packets."""
    fixed = "keyint=10:scenecut=0:bframes=0:open-gop=0"
    options = {
        "libx264": {"x264-params": fixed},
        "libx265": {"x265-params": f"{fixed}:log-level=none:pools=none"},
        "mpeg4": {"g": "10", "sc_threshold": "1000000000"},
    }[codec]
    whole = clips.write_video(
        path.with_suffix(".tmp.mkv"),
        clips.counting(30),
        codec,
        setup=lambda stream: setattr(stream.codec_context, "options", options),
    )
    with av.open(whole) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux())[4:-1]:
            packet.stream = stream
            target.mux(packet)
    whole.unlink()


def write_with_aperture(path):
    """Grey inside a red border of 8 pixels, which a `clap` box hides."""
    picture = np.full((48, 64, 3), (255, 0, 0), np.uint8)
    picture[8:-8, 8:-8] = 128
    frame = clips.yuv_frame(picture, 601, False)
    data = bytearray(clips.write_video(path, [frame]).read_bytes())
    box = struct.pack(">I4s8i", 40, b"clap", 48, 1, 32, 1, 0, 1, 0, 1)
    at = data.rindex(b"moov")
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(parent, at)
        data[at - 4 : at] = (int.from_bytes(data[at - 4 : at]) + len(box)).to_bytes(4)
    at = data.index(b"avcC", at) - 4
    path.write_bytes(data[:at] + box + data[at:])


def write_bad_files(root):
    (root / "empty.mp4").touch()
    (root / "page.mp4").write_text("<html>Not found</html>")
    (root / "dangling.mp4").symlink_to(root / "nowhere")
    whole = clips.write_video(root / "no-moov.mp4", clips.noise(5)).read_bytes()
    (root / "no-moov.mp4").write_bytes(whole[: whole.rindex(b"moov") - 4])
    with av.open(root / "audio.mp4", "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])
    for name, (codec, options) in DAMAGED.items():
        path = clips.write_video(root / f"cut-{name}", clips.noise(30), codec, **options)
        whole = path.read_bytes()
        middle, third = len(whole) // 2 | 1, len(whole) // 3
        path.write_bytes(whole[:middle])
        (root / f"hole-{name}").write_bytes(whole[:third] + bytes(third) + whole[2 * third :])
    path = clips.write_video(root / "between.mp4", clips.noise(30), movflags="faststart")
    with av.open(path) as container:
        boundary = list(container.demux())[20].pos
    path.write_bytes(path.read_bytes()[:boundary])
    for pattern in ("img_{}.jpg", "x_{}.jpg", "y_{}.jpg"):
        clips.write_frames(root / "flow", clips.counting(2), pattern)
    clips.write_frames(root / "sizes", [clips.quadrants(), clips.quadrants(32, 32)])
    torn = clips.write_frames(root / "torn", clips.noise(3)) / "2.jpg"
    torn.write_bytes(torn.read_bytes()[:2000])
    (root / "huge.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F10:1 Cmono\nFRAME\n" + bytes(99))
