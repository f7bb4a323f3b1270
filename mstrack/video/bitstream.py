"""Detecting the packets that decode to no frame of their own, from their headers."""

import re
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, NamedTuple

import av

type PacketPredicate = Callable[[av.Packet[Any]], bool]

_START_CODE = re.compile(b"\0\0\1")
_SLICE, _IDR_SLICE, _SPS, _PPS = 1, 5, 7, 8  # nal_unit_type
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}  # whose SPS has chroma_format_idc
_MAX_SPS_SIZE, _MAX_SLICE_HEADER_SIZE = 1024, 24  # bytes that hold the fields which are read here


def create_frame_predicate(stream: av.VideoStream) -> PacketPredicate:
    """Return a function that tells whether a packet starts a displayed frame. Call it on each packet, in order.

    A packet whose header is invalid counts as a frame, so that damage does not renumber the later frames.
    """
    match stream.cctx.codec.canonical_name:
        case "h264":
            return _H264FieldParser(stream.cctx.extradata or b"").starts_frame
        case "vp8":
            return _is_vp8_frame_shown
        case "vp9":
            return _is_vp9_frame_shown
    return lambda _: True


def _is_vp8_frame_shown(packet: av.Packet[av.VideoStream]) -> bool:
    """Read show_frame in the frame tag (RFC 6386, 9.1). It is 0 for an alternate reference frame."""
    tag = int.from_bytes(memoryview(packet)[:3], "little")
    is_valid = tag >> 1 & 7 <= 3 and 0 < tag >> 5 <= packet.size  # the version, and the first partition's size
    return bool(tag & 0x10) or not is_valid


def _is_vp9_frame_shown(packet: av.Packet[av.VideoStream]) -> bool:
    """Read show_existing_frame and show_frame. A superframe, which ends with an index, always has a shown frame."""
    data = memoryview(packet)
    if data[0] >> 6 != 2 or data[-1] >> 5 == 6:  # frame_marker, superframe_marker
        return True
    flags = data[0] << (data[0] >> 4 & 3 == 3)  # profile 3 has one more reserved bit
    return bool(flags & 0b1010)


class _BitReader:
    """Reads the payload of an H.264 NAL unit. Reading past its end raises ValueError."""

    def __init__(self, payload: memoryview) -> None:
        data = bytes(payload).replace(b"\0\0\3", b"\0\0")
        self._value, self._bit_count = int.from_bytes(data), 8 * len(data)

    def read_bits(self, count: int) -> int:
        if count > self._bit_count:
            raise ValueError(f"cannot read {count} bits: {self._bit_count} remain")
        self._bit_count -= count
        result, self._value = divmod(self._value, 1 << self._bit_count)
        return result

    def read_unsigned(self) -> int:
        """Read an Exp-Golomb code."""
        return self.read_bits(2 * (self._bit_count - self._value.bit_length()) + 1) - 1

    def read_signed(self) -> int:
        code = self.read_unsigned()
        return (code + 1) // 2 if code % 2 else -code // 2


class _SequenceParameters(NamedTuple):
    color_plane_bit_count: int
    frame_num_bit_count: int
    allows_fields: bool


class _Field(NamedTuple):
    frame_num: int
    is_reference: bool
    is_bottom: bool


class _H264FieldParser:
    """Pairs the fields of field-coded (PAFF) H.264, where each field may be a packet of its own."""

    def __init__(self, extradata: bytes) -> None:
        self._sequences: dict[int, _SequenceParameters] = {}
        self._sequence_ids: dict[int, int] = {}  # by pic_parameter_set_id
        self._allows_fields = False
        self._unpaired_field: _Field | None = None
        is_avcc = len(extradata) > 6 and extradata[0] == 1
        self._length_size = (extradata[4] & 3) + 1 if is_avcc else 0  # 0 for Annex B start codes
        with suppress(ValueError, IndexError):
            for unit in (_split_avcc_record if is_avcc else _split_annex_b)(memoryview(extradata)):
                self._parse_parameter_set(unit)

    def starts_frame(self, packet: av.Packet[av.VideoStream]) -> bool:
        """Return False if `packet` holds only the second field of a frame."""
        if not (self._allows_fields or packet.is_keyframe):  # a new SPS comes with a keyframe
            return True
        data, is_first_picture = memoryview(packet), []
        try:
            for unit in _split_by_length(data, self._length_size) if self._length_size else _split_annex_b(data):
                if unit[0] & 31 not in (_SLICE, _IDR_SLICE):
                    self._parse_parameter_set(unit)
                elif not self._allows_fields:
                    break
                elif unit[1] & 0x80:  # first_mb_in_slice is 0
                    is_first_picture.append(not self._pair_field(self._parse_field(unit)))
        except ValueError, LookupError:
            self._unpaired_field = None
            return True
        return any(is_first_picture) or not is_first_picture

    def _pair_field(self, field: _Field | None) -> bool:
        """Return whether `field` completes the previous one."""
        is_second = field is not None and self._unpaired_field == field._replace(is_bottom=not field.is_bottom)
        self._unpaired_field = None if is_second else field
        return is_second

    def _parse_field(self, unit: memoryview) -> _Field | None:
        """Parse a slice header (H.264, 7.3.3). Return None for a frame picture."""
        reader = _BitReader(unit[1:_MAX_SLICE_HEADER_SIZE])
        _first_macroblock, _slice_type, parameter_set_id = (reader.read_unsigned() for _ in range(3))
        sequence = self._sequences[self._sequence_ids[parameter_set_id]]
        reader.read_bits(sequence.color_plane_bit_count)
        frame_num = reader.read_bits(sequence.frame_num_bit_count)
        if sequence.allows_fields and reader.read_bits(1):
            return _Field(frame_num, bool(unit[0] & 0x60), bool(reader.read_bits(1)))
        return None

    def _parse_parameter_set(self, unit: memoryview) -> None:
        if unit[0] & 31 == _SPS:
            sequence_id, sequence = _parse_sps(_BitReader(unit[1:_MAX_SPS_SIZE]))
            self._sequences[sequence_id] = sequence
            self._allows_fields |= sequence.allows_fields
        elif unit[0] & 31 == _PPS:
            reader = _BitReader(unit[1:_MAX_SLICE_HEADER_SIZE])
            parameter_set_id = reader.read_unsigned()
            self._sequence_ids[parameter_set_id] = reader.read_unsigned()


def _parse_sps(reader: _BitReader) -> tuple[int, _SequenceParameters]:
    """Parse a sequence parameter set up to frame_mbs_only_flag (H.264, 7.3.2.1.1). Return its id and its values."""
    profile, sequence_id, color_plane_bit_count = reader.read_bits(24) >> 16, reader.read_unsigned(), 0
    if profile in _HIGH_PROFILES:
        is_444 = reader.read_unsigned() == 3
        color_plane_bit_count = 2 * reader.read_bits(1) if is_444 else 0
        reader.read_unsigned()  # bit_depth_luma_minus8
        reader.read_unsigned()  # bit_depth_chroma_minus8
        if reader.read_bits(2) & 1:  # seq_scaling_matrix_present_flag
            for list_index in range(12 if is_444 else 8):
                if reader.read_bits(1):
                    _skip_scaling_list(reader, 16 if list_index < 6 else 64)
    frame_num_bit_count = reader.read_unsigned() + 4
    match reader.read_unsigned():  # pic_order_cnt_type
        case 0:
            reader.read_unsigned()
        case 1:
            reader.read_bits(1)
            reader.read_signed()
            reader.read_signed()
            for _ in range(reader.read_unsigned()):
                reader.read_signed()
    reader.read_unsigned()  # max_num_ref_frames
    reader.read_bits(1)  # gaps_in_frame_num_value_allowed_flag
    reader.read_unsigned()  # pic_width_in_mbs_minus1
    reader.read_unsigned()  # pic_height_in_map_units_minus1
    return sequence_id, _SequenceParameters(color_plane_bit_count, frame_num_bit_count, not reader.read_bits(1))


def _skip_scaling_list(reader: _BitReader, size: int) -> None:
    scale = 8
    for _ in range(size):
        if not (scale := (scale + reader.read_signed()) % 256):
            return


def _split_annex_b(data: memoryview) -> Generator[memoryview]:
    """Yield `data` from the start of each NAL unit. Only headers are read, so a unit's end is not searched for."""
    for start_code in _START_CODE.finditer(data):
        yield data[start_code.end() :]


def _split_by_length(data: memoryview, length_size: int) -> Generator[memoryview]:
    while data:
        end = length_size + int.from_bytes(data[:length_size])
        yield data[length_size:end]
        data = data[end:]


def _split_avcc_record(data: memoryview) -> Generator[memoryview]:
    """Yield the SPS units and then the PPS units of an AVCDecoderConfigurationRecord."""
    offset = 5
    for count_mask in 0x1F, 0xFF:
        unit_count, offset = data[offset] & count_mask, offset + 1
        for _ in range(unit_count):
            start, offset = offset + 2, offset + 2 + int.from_bytes(data[offset : offset + 2])
            yield data[start:offset]
