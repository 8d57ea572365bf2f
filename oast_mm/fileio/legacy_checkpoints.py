"""A reader for PyTorch's non-zip checkpoint format, which ``torch.load(weights_only=True)`` rejects.

A file holds five protocol-2 pickles (magic number, version, system information, content, storage keys) and
then the raw storages. The opcodes are interpreted here, without an unpickler: a global is only a name that
selects a data constructor, so nothing is imported or called on the file's behalf. Memory and time are linear
in the file's size.
"""

import io
import math
import pickle
import pickletools
from dataclasses import dataclass
from typing import Any

import torch

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_MAX_DIMENSIONS = 8
# A broadcast view (stride 0) has more elements than its storage. It allocates nothing until it is copied.
_MAX_BROADCAST_ELEMENTS = 1 << 26
_STORAGE_DTYPES = {
    f"torch {name}Storage": dtype
    for name, dtype in dict(
        Double=torch.float64, Float=torch.float32, Half=torch.float16, BFloat16=torch.bfloat16,
        Long=torch.int64, Int=torch.int32, Short=torch.int16, Char=torch.int8, Byte=torch.uint8,
        Bool=torch.bool,
    ).items()
}  # fmt: skip
_TENSOR_GLOBALS = {"torch._utils _rebuild_tensor", "torch._utils _rebuild_tensor_v2"}
_MAPPING_GLOBALS = {"collections OrderedDict", "collections Counter", "argparse Namespace"}
# Each of these is replaced by its first argument.
_WRAPPER_GLOBALS = {"torch._utils _rebuild_parameter", "torch Size", "torch device", "__builtin__ set"}
_ALLOWED_GLOBALS = {*_STORAGE_DTYPES, *_TENSOR_GLOBALS, *_MAPPING_GLOBALS, *_WRAPPER_GLOBALS}
_LITERAL_OPCODES = {
    "BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "BINSTRING", "SHORT_BINSTRING"
}  # fmt: skip
_CONSTANTS = dict(NONE=None, NEWTRUE=True, NEWFALSE=False, EMPTY_TUPLE=())


@dataclass(frozen=True)
class _Global:
    name: str


def read_legacy_checkpoint(content: bytes) -> object:
    """Parse a file's bytes into tensors and built-in containers.

    Raises:
        pickle.UnpicklingError: The file refers to a global that is not a data constructor.
        ValueError: The file is malformed.
    """
    try:
        return _LegacyReader(content).read_checkpoint()
    except (LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise ValueError("malformed checkpoint") from error


class _LegacyReader:
    def __init__(self, content: bytes) -> None:
        self.stream = io.BytesIO(content)
        self.unallocated_bytes = len(content)
        self.storages: dict[str, torch.Tensor] = {}

    def read_checkpoint(self) -> object:
        magic_number, _, system, content, storage_keys = (self._read_pickle() for _ in range(5))
        if magic_number != _MAGIC_NUMBER or system["little_endian"] is not True:
            raise ValueError("not a little-endian PyTorch checkpoint")
        for key in storage_keys:
            storage = self.storages.pop(_validate_key(key))
            element_count = int.from_bytes(self.stream.read(8), "little")
            byte_count = self.stream.readinto(storage.view(torch.uint8).numpy().data)
            if (element_count, byte_count) != (storage.numel(), storage.nbytes):
                raise ValueError("a storage is truncated")
        if self.storages:
            raise ValueError("a storage has no data")
        return content

    def _read_pickle(self) -> Any:
        stack: list[object] = []
        outer_stacks: list[list[object]] = []
        memo: dict[object, object] = {}
        for opcode, argument, _ in pickletools.genops(self.stream):
            match name := opcode.name:
                case "PROTO" | "STOP":
                    pass
                case _ if name in _LITERAL_OPCODES:
                    stack.append(argument)
                case _ if name in _CONSTANTS:
                    stack.append(_CONSTANTS[name])
                case "EMPTY_LIST" | "EMPTY_DICT":
                    stack.append([] if name == "EMPTY_LIST" else {})
                case "BINPUT" | "LONG_BINPUT":
                    memo[argument] = stack[-1]
                case "BINGET" | "LONG_BINGET":
                    stack.append(memo[argument])
                case "MARK":
                    outer_stacks.append(stack)
                    stack = []
                case "TUPLE" | "APPENDS" | "SETITEMS":
                    items, stack = stack, outer_stacks.pop()
                    _add_items(name, stack, items)
                case "TUPLE1" | "TUPLE2" | "TUPLE3" | "APPEND" | "SETITEM":
                    item_count = int(name[-1]) if name.startswith("TUPLE") else 1 + (name == "SETITEM")
                    _add_items(name, stack, [stack.pop() for _ in range(item_count)][::-1])
                case "GLOBAL":
                    if argument not in _ALLOWED_GLOBALS:
                        raise pickle.UnpicklingError(f"unsupported global {argument!r}")
                    stack.append(_Global(argument))
                case "REDUCE" | "NEWOBJ":
                    arguments = stack.pop()
                    stack.append(_construct_value(stack.pop(), arguments))
                case "BUILD":
                    stack.pop()  # the attributes of a state dict or a Namespace are not needed
                case "BINPERSID":
                    stack.append(self._get_storage(stack.pop()))
                case _:
                    raise ValueError(f"unsupported opcode {name}")
        (value,) = stack
        return value

    def _get_storage(self, identifier: object) -> torch.Tensor:
        """Allocate a storage on first use. Its data follows the pickles."""
        match identifier:
            case ("storage", _Global(name), str(key), _, int(element_count), None) if element_count >= 0:
                if key not in self.storages:
                    self.unallocated_bytes -= element_count * _STORAGE_DTYPES[name].itemsize
                    if self.unallocated_bytes < 0:
                        raise ValueError("the storages are larger than the file")
                    self.storages[key] = torch.empty(element_count, dtype=_STORAGE_DTYPES[name])
                return self.storages[key]
        raise ValueError("invalid storage identifier")


def _add_items(opcode: str, stack: list[Any], items: list[object]) -> None:
    if opcode.startswith("TUPLE"):
        stack.append(tuple(items))
    elif opcode.startswith("APPEND"):
        list.extend(stack[-1], items)
    else:
        dict.update(stack[-1], zip(map(_validate_key, items[::2]), items[1::2], strict=True))


def _validate_key[Key](key: Key) -> Key:
    """Nested tuples take exponential time to hash, and long integers can be made to collide."""
    if isinstance(key, str | float | None) or (isinstance(key, int) and key.bit_length() <= 64):
        return key
    raise ValueError("unsupported dictionary key")


def _construct_value(constructor: object, arguments: object) -> object:
    match constructor, arguments:
        case _Global(name), (torch.Tensor() as storage, int(offset), tuple(shape), tuple(strides), *_) if (
            name in _TENSOR_GLOBALS and len(shape) == len(strides) <= _MAX_DIMENSIONS
        ):
            tensor = storage.as_strided(shape, strides, offset)  # raises unless the view is within bounds
            if math.prod(shape) > max(storage.numel(), _MAX_BROADCAST_ELEMENTS):
                raise ValueError("a tensor is larger than its storage")
            return tensor
        case _Global(name), () if name in _MAPPING_GLOBALS:
            return {}
        case _Global("collections Counter"), (dict(counts),):
            return counts
        case _Global("collections OrderedDict"), (list(pairs),):  # as Python 2 wrote it
            mapping = {_validate_key(key): value for key, value in pairs}
            pairs.clear()  # a memoized list cannot be copied again
            return mapping
        case _Global(name), (value, *_) if name in _WRAPPER_GLOBALS:
            return value
    raise ValueError("invalid constructor arguments")
