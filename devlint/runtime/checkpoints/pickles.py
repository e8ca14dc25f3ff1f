"""Follows a pickle's opcodes without running it: nothing is imported, called or built, and long data is skipped."""

from __future__ import annotations

import pickletools
import struct
from dataclasses import dataclass
from typing import IO, Any

_LONGEST_TEXT = 1 << 16
_LONGEST_NUMBER = 100
_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_LENGTH_FORMATS = {
    pickletools.TAKEN_FROM_ARGUMENT1: "<B",
    pickletools.TAKEN_FROM_ARGUMENT4: "<i",
    pickletools.TAKEN_FROM_ARGUMENT4U: "<I",
    pickletools.TAKEN_FROM_ARGUMENT8U: "<Q",
}
_CONSTANTS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8"),
}


class BadPickleError(Exception):
    """It is cut short or malformed."""


@dataclass(frozen=True)
class Blob:
    """Bytes or long text, left in the file."""

    offset: int
    size: int
    is_text: bool


@dataclass(frozen=True)
class Global:
    module: str
    name: str


@dataclass(eq=False)
class Call:
    """What calling a class or function would give."""

    callee: object
    arguments: object


class Listener:
    """Told of each part as it is read. Values that are not followed are None."""

    def on_call(self, call: Call) -> None: ...

    def on_state(self, call: Call, state: object) -> None: ...

    def on_item(self, key: str, value: object) -> None: ...

    def on_persistent_id(self, identity: object) -> object:
        """Gives the value that it stands for."""
        return None


class _Machine:
    def __init__(self, file: IO[bytes], end: int, listener: Listener, memo: dict[int, object]) -> None:
        self._file, self._end, self._listener = file, end, listener
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo = memo

    def run(self) -> object:
        while True:
            code = self._read(1)
            if code not in _OPCODES:
                raise BadPickleError(f"byte {code[0]:#04x} is not a pickle opcode")
            opcode = _OPCODES[code]
            if opcode.name == "STOP":
                return self._stack.pop()
            self._execute(opcode, self._argument(opcode))

    def _read(self, size: int) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            raise BadPickleError("it ends too soon")
        return data

    def _line(self) -> str:
        text = self._file.readline(_LONGEST_TEXT)
        if not text.endswith(b"\n"):
            raise BadPickleError("it ends too soon")
        return text[:-1].decode(errors="replace")

    def _argument(self, opcode: pickletools.OpcodeInfo) -> Any:
        if opcode.arg is None:
            return None
        if opcode.name in ("GLOBAL", "INST"):
            return self._line(), self._line()
        if opcode.arg.n == pickletools.UP_TO_NEWLINE:
            text = self._line()
            if opcode.name == "LONG":
                return int(text.removesuffix("L")) if len(text) < _LONGEST_NUMBER else None
            return int(text) if opcode.name in ("INT", "GET", "PUT") else text
        if opcode.arg.n >= 0:
            return int.from_bytes(self._read(opcode.arg.n), "little", signed=opcode.name == "BININT")
        layout = _LENGTH_FORMATS[opcode.arg.n]
        (size,) = struct.unpack(layout, self._read(struct.calcsize(layout)))
        if size < 0 or (size > 255 and self._file.tell() + size > self._end):
            raise BadPickleError("it ends too soon")
        if "BYTE" in opcode.name or size > 255:
            blob = Blob(self._file.tell(), size, is_text="UNICODE" in opcode.name)
            self._file.seek(size, 1)
            return blob
        data = self._read(size)
        return int.from_bytes(data, "little", signed=True) if "LONG" in opcode.name else data.decode(errors="replace")

    def _operands(self, opcode: pickletools.OpcodeInfo) -> list[Any]:
        """Pops what the opcode takes. Everything above a mark comes as one last operand."""
        before = opcode.stack_before
        marked = []
        if pickletools.markobject in before:
            marked = [self._stack[self._marks[-1] :]]
            del self._stack[self._marks.pop() :]
            before = before[: before.index(pickletools.markobject)]
        return [self._stack.pop() for _ in before][::-1] + marked

    def _execute(self, opcode: pickletools.OpcodeInfo, argument: Any) -> None:
        name = opcode.name
        if name in _CONSTANTS:
            self._stack.append(argument)
        elif name == "MARK":
            self._marks.append(len(self._stack))
        elif name.endswith("PUT") or name == "MEMOIZE":
            self._memo[len(self._memo) if argument is None else argument] = self._stack[-1]
        elif name.endswith("GET"):
            self._stack.append(self._memo[argument])
        elif name == "DUP":
            self._stack.append(self._stack[-1])
        else:
            result = self._result(name, self._operands(opcode), argument)
            self._stack += [result] * len(opcode.stack_after)

    def _result(self, name: str, operands: list[Any], argument: Any) -> object:
        if name in ("GLOBAL", "STACK_GLOBAL"):
            module, attribute = argument or operands
            return Global(module, attribute) if isinstance(module, str) and isinstance(attribute, str) else None
        if name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            call = Call(*operands[:2])
            self._listener.on_call(call)
            return call
        if name == "BINPERSID":
            return self._listener.on_persistent_id(operands[0])
        if name in ("TUPLE", "LIST"):
            return tuple(operands[0]) if name == "TUPLE" else operands[0]
        if "TUPLE" in name:
            return tuple(operands)
        if name in ("EMPTY_LIST", "EMPTY_DICT"):
            return [] if name == "EMPTY_LIST" else {}
        if name in ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "BUILD"):
            self._fill(name, operands[0], operands[1] if name.endswith("S") else operands[1:])
            return operands[0]
        return None

    def _fill(self, name: str, target: object, values: list[Any]) -> None:
        if name == "BUILD" and isinstance(target, Call):
            self._listener.on_state(target, values[0])
        elif name.startswith("APPEND") and isinstance(target, list):
            target += values
        elif name.startswith("SETITEM"):
            for key, value in zip(values[::2], values[1::2], strict=False):
                if isinstance(key, str):
                    self._listener.on_item(key, value)
                    if isinstance(target, dict):
                        target[key] = value


def follow(file: IO[bytes], end: int, listener: Listener, memo: dict[int, object] | None = None) -> object:
    """Reads one pickle from where `file` stands and gives the outline of its value. `end` is the file's size."""
    try:
        return _Machine(file, end, listener, {} if memo is None else memo).run()
    except (IndexError, KeyError, ValueError):
        raise BadPickleError("its opcodes do not fit together") from None
