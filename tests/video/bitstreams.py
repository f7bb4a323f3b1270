"""Generators of video files with unusual bitstreams, which the bundled encoders do not write by default."""

from fractions import Fraction

import av
import numpy as np

from tests.synthetic import encode_video


def encode_unsigned(*values):
    """Return the Exp-Golomb codes of `values` as a string of bits."""
    return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)


def pack_bits(bits):
    return bytes(int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8))


def make_nal_unit(header, bits, samples=b""):
    payload = pack_bits(bits) + samples + b"\x80" if samples else pack_bits(bits + "1")
    return b"\0\0\0\1" + bytes([header]) + payload


def get_field_luma(index):
    return 30 + 4 * index


def write_field_coded_h264(path, frame_count, *, layout="separate"):
    """Write 16 x 32 PAFF H.264 at 25 fps. Each field is one I_PCM macroblock with the value `get_field_luma`.

    `layout` is "separate" for a timestamped packet per field, "paired" for one per frame, or "mixed", in which every
    third frame is a frame picture. Frames 2 and 3 of every 5 are not references, so they share a frame_num.
    """
    sps = f"{77:08b}{0:08b}{30:08b}" + encode_unsigned(0, 0, 0, 2, 1) + "0" + encode_unsigned(0, 0) + "00100"
    pps = encode_unsigned(0, 0) + "00" + encode_unsigned(0, 0, 0) + "000" + encode_unsigned(0, 0, 0) + "000"
    parameter_sets = make_nal_unit(0x67, sps) + make_nal_unit(0x68, pps)

    def make_picture(index, parity):
        position = index % 5
        is_idr, is_reference = position == 0 and not parity, position not in (2, 3)
        bits = encode_unsigned(0, 7, 0) + f"{min(position, 2):04b}" + ("0" if parity is None else f"1{parity}")
        bits += (encode_unsigned(index % 2) if is_idr else "") + f"{2 * position + (parity or 0):06b}"
        bits += "0" * (is_idr + is_reference) + encode_unsigned(0, 25)
        samples = bytes([get_field_luma(index)] * 256 + [128] * 128)
        if parity is None:
            samples += pack_bits(encode_unsigned(25)) + samples
        unit = make_nal_unit(0x60 * is_reference + (5 if is_idr else 1), bits, samples)
        return make_nal_unit(9, "000") + (parameter_sets if is_idr else b"") + unit

    with av.open(str(path), "w") as output:
        stream = output.add_mux_stream("h264", 25, width=16, height=32)
        for index in range(frame_count):
            parities = [None] if layout == "mixed" and index % 3 == 2 else [0, 1]
            pictures = [make_picture(index, parity) for parity in parities]
            for offset, data in enumerate([b"".join(pictures)] if layout == "paired" else pictures):
                packet = av.Packet(data)
                packet.stream, packet.time_base = stream, Fraction(1, 50)
                packet.pts = packet.dts = 2 * index + offset
                packet.is_keyframe = index % 5 == offset == 0
                output.mux(packet)
    return path


def write_hidden_frame_webm(path, images, codec):
    """Write VP8 or VP9 whose alternate reference frames are packets of their own. It takes two encoder passes."""

    def encode_pass(statistics):
        context = av.CodecContext.create(codec, "w")
        context.height, context.width = images[0].shape[:2]
        context.pix_fmt, context.time_base, context.stats_in = "yuv420p", Fraction(1, 25), statistics
        context.options = {"flags": "+pass2" if statistics else "+pass1", "auto-alt-ref": "1", "lag-in-frames": "16"}
        frames = [av.VideoFrame.from_ndarray(image, "bgr24") for image in images]
        for index, frame in enumerate(frames):
            frame.pts = index
        return [packet for frame in [*frames, None] for packet in context.encode(frame)], context.stats_out

    packets, _ = encode_pass(encode_pass(None)[1])
    name = "vp8" if codec == "libvpx" else "vp9"
    if name == "vp9":
        splitter = av.BitStreamFilterContext("vp9_superframe_split", "vp9")
        packets = [part for packet in packets for part in splitter.filter(packet)]
    with av.open(str(path), "w", container_options={"fflags": "-autobsf"}) as output:
        stream = output.add_mux_stream(name, 25, width=images[0].shape[1], height=images[0].shape[0])
        timestamp = 0
        for packet in packets:
            timestamp = max(timestamp, packet.pts or 0)
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 25), timestamp, timestamp
            output.mux(packet)
    return path


def write_frames(path, frames, codec, options=None, **tags):
    """Encode av.VideoFrame objects at 25 fps without conversion. `tags` are codec context attributes."""
    with av.open(str(path), "w") as output:
        stream = output.add_stream(codec, 25, options or {})
        stream.cctx.width, stream.cctx.height = frames[0].width, frames[0].height
        stream.cctx.pix_fmt = frames[0].format.name
        for name, value in tags.items():
            setattr(stream.cctx, name, value)
        for index, frame in enumerate(frames):
            frame.pts = index
            for name, value in tags.items():
                setattr(frame, name, value)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def write_alpha_webm(path, images, timestamps):
    """Write VP9 with a noisy alpha plane, at `timestamps` in frames of 1/25 s."""
    alpha = np.random.default_rng(0).integers(0, 256, (len(images), *images[0].shape[:2]), np.uint8)
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libvpx-vp9", 25, {"deadline": "realtime", "lossless": "1"})
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt = "yuva420p"
        for image, plane, timestamp in zip(images, alpha, timestamps, strict=True):
            frame = av.VideoFrame.from_ndarray(np.dstack([image, plane]), "bgra")
            frame.pts = timestamp
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def write_size_changes(path, segments):
    """Write MPEG-TS with 12 white frames for each (width, height, pixel aspect ratio) in `segments`."""
    with av.open(str(path), "w") as output:
        stream = output.add_mux_stream("h264", 25, width=segments[0][0], height=segments[0][1])
        for index, (width, height, ratio) in enumerate(segments):
            part = encode_video(
                path.with_stem("part"),
                [np.full((height, width, 3), 255, np.uint8)] * 12,
                timestamps=1000 + 40 * np.arange(12 * index, 12 * index + 12),
                configure_stream=lambda stream, ratio=ratio: setattr(
                    stream.cctx, "sample_aspect_ratio", Fraction(ratio)
                ),
            )
            with av.open(str(part)) as source:
                for packet in source.demux():
                    if packet.size:
                        packet.stream = stream
                        output.mux(packet)
    return path
