"""An evaluator's state as bytes, for files and for pickle.

    8 bytes   the signature
    4 bytes   the format's version
    4 bytes   the length of the header
    8 bytes   the length of the whole
    header    JSON: what is evaluated, and the dtype and length of each array
    arrays    end to end
    4 bytes   the CRC-32 of all that comes before

Version 2 adds "scalings" to the header, with its copies of the tables. A state without them is written as version 1.

Numbers are little-endian. Nothing is compressed or executed, so reading costs what the file's size suggests.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIGNATURE = b"\x89FLOSS\r\n"
VERSION = 2
MAX_HEADER = 1 << 24

_PREFIX = struct.Struct("<8sIIQ")
_CHECKSUM = struct.Struct("<I")
_DTYPES = ("|u1", "<i4", "<i8", "<f8")


def pack(description: dict[str, Any], arrays: Sequence[NDArray[Any]]) -> Iterator[Any]:
    """The buffers that, end to end, hold `description` and `arrays`."""
    flat = [np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel() for array in arrays]
    header = json.dumps({**description, "arrays": [(array.dtype.str, array.size) for array in flat]}).encode()
    if len(header) > MAX_HEADER:
        raise ValueError(f"the losses, models and key names take over {MAX_HEADER >> 20} MB to describe")
    length = _PREFIX.size + len(header) + sum(array.nbytes for array in flat) + _CHECKSUM.size
    checksum = 0
    version = VERSION if "scalings" in description else 1
    parts: list[Any] = [_PREFIX.pack(SIGNATURE, version, len(header), length), header, *(array.data for array in flat)]
    for part in parts:
        checksum = zlib.crc32(part, checksum)
        yield part
    yield _CHECKSUM.pack(checksum)


def unpack(data: bytes) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """Undo `pack`. Errors are worded to follow the file's name."""
    header_length, length = _read_prefix(data)
    if len(data) < length:
        raise ValueError(f"is cut short: it has {len(data):,} of its {length:,} bytes")
    if len(data) > length:
        raise ValueError(f"is damaged: {len(data) - length:,} bytes follow its end")
    body = memoryview(data)[: -_CHECKSUM.size]
    if (zlib.crc32(body),) != _CHECKSUM.unpack_from(data, len(body)):
        raise ValueError("is damaged: its checksum does not match")
    place, arrays = _PREFIX.size + header_length, []
    try:
        description = json.loads(data[_PREFIX.size : place])
        for dtype, size in description.pop("arrays"):
            if dtype not in _DTYPES or size < 0:
                raise ValueError(dtype)
            arrays.append(np.frombuffer(body, dtype, size, place).astype(np.dtype(dtype).newbyteorder("=")))
            place += arrays[-1].nbytes
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        place = -1
    if place != len(body):
        raise ValueError("is damaged: its header does not describe its contents")
    return description, arrays


def _read_prefix(data: bytes) -> tuple[int, int]:
    if not data:
        raise ValueError("is empty")
    if not SIGNATURE.startswith(data[: len(SIGNATURE)]):
        raise ValueError("is not a state saved by fastloss's Evaluator")
    if len(data) < _PREFIX.size:
        raise ValueError(f"is cut short: it has only {len(data)} bytes")
    _, version, header_length, length = _PREFIX.unpack_from(data)
    if version > VERSION:
        raise ValueError(f"has format version {version}, newer than this fastloss reads ({VERSION}): upgrade fastloss")
    if version < 1 or header_length > MAX_HEADER:
        raise ValueError("is damaged: its first bytes make no sense")
    return header_length, length


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        prefix = file.read(_PREFIX.size)
        _read_prefix(prefix)  # A large foreign file is refused unread.
        return prefix + file.read()


def write_file(path: str | os.PathLike[str], parts: Iterable[Any]) -> None:
    """Replace the file at `path` in one step, so that a crash leaves the old file or the new one."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {os.fspath(path)!r}: it is not a regular file")
    draft = target.with_name(f".fastloss-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
