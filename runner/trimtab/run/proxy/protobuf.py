"""Reads and extends the metadata in a protobuf body, which Helm and `kubectl create` send.

No schema is needed: metadata is field 1 of every kind, and a decoder merges a field that comes
twice. So additions are appended, and the rest of the body stays byte for byte.
"""

from collections.abc import Iterator

from trimtab.model.objects import Object

_MAGIC = b"k8s\0"
_OBJECT, _METADATA = 2, 1
_TEXTS = {"name": 1, "uid": 5, "resourceVersion": 6}
_NAMESPACE, _ANNOTATIONS, _OWNERS = 3, 12, 13
_OWNER = {"kind": 1, "name": 3, "uid": 4, "apiVersion": 5, "controller": 6, "blockOwnerDeletion": 7}
_VARINT, _BYTES = 0, 2


def read_metadata(body: bytes) -> Object:
    """Return the name, the preconditions and the owners' UIDs. Raise ValueError if malformed."""
    if not body.startswith(_MAGIC):
        raise ValueError("not a Kubernetes object")
    message = _field(_field(body[len(_MAGIC) :], _OBJECT), _METADATA)
    metadata: Object = {name: _field(message, number).decode() for name, number in _TEXTS.items()}
    if owners := [value for number, value in _fields(message) if number == _OWNERS]:
        metadata["ownerReferences"] = [{"uid": _field(o, _OWNER["uid"]).decode()} for o in owners]
    return metadata


def read_delete_options(body: bytes) -> Object:
    """Raise ValueError if malformed."""
    message = _field(body.removeprefix(_MAGIC), _OBJECT)
    given = _field(message, 2)
    return {
        "preconditions": {
            "uid": _field(given, 1).decode(),
            "resourceVersion": _field(given, 2).decode(),
        },
        "propagationPolicy": _field(message, 4).decode(),
        "dryRun": _field(message, 5).decode(),
    }


def extended(body: bytes, additions: Object) -> bytes:
    texts = _TEXTS | {"namespace": _NAMESPACE}
    parts = [_encode(texts[name], additions[name]) for name in additions if name in texts]
    for key, value in additions.get("annotations", {}).items():
        parts.append(_encode(_ANNOTATIONS, _encode(1, key) + _encode(2, value)))
    for owner in additions.get("ownerReferences", ()):
        parts.append(_encode(_OWNERS, b"".join(_encode(_OWNER[k], v) for k, v in owner.items())))
    extra = _encode(_METADATA, b"".join(parts))
    return _MAGIC + b"".join(
        _encode(number, value + extra if number == _OBJECT else value)
        for number, value in _fields(body[len(_MAGIC) :])
    )


def _field(message: bytes, wanted: int) -> bytes:
    return b"".join(value for number, value in _fields(message) if number == wanted)


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the fields that hold text or a message. Kubernetes has no other sort but integers."""
    position = 0
    while position < len(message):
        tag, position = _read_varint(message, position)
        size, position = _read_varint(message, position)
        if tag & 7 == _BYTES and position + size <= len(message):
            yield tag >> 3, message[position : position + size]
            position += size
        elif tag & 7 != _VARINT:
            raise ValueError("malformed protobuf")


def _read_varint(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("malformed protobuf")


def _encode(number: int, value: str | bytes | bool) -> bytes:
    if isinstance(value, bool):
        return _varint(number << 3 | _VARINT) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | _BYTES) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
