"""Attaches device memory that gpu-offload has shared. It needs Linux and Python 3.10, and no package.

    import gpu_offload, torch

    tensor = torch.from_dlpack(gpu_offload.attach(token))

The memory is held for as long as the attachment, or anything made from it, is in use.
"""

import array
import contextlib
import ctypes
import functools
import hashlib
import hmac
import json
import math
import mmap
import os
import select
import socket
import struct
import sys
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping
from ctypes import byref, c_char_p, c_int, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from typing import Any

__all__ = ["Attachment", "NotFoundError", "attach"]

# A holder can be stopped after it has accepted. The next attempt then goes to another.
_ATTEMPT_SECONDS = 0.25
_PATIENCE_SECONDS = 10
_SWEEP_MILLISECONDS = 50
_LONGEST_MESSAGE = 128

# DLPack's code for the kind, the bytes of an element, and NumPy's letter.
_TYPES = {
    **{f"i{8 * size}": (0, size, "i") for size in (1, 2, 4, 8)},
    **{f"u{8 * size}": (1, size, "u") for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": (2, size, "f") for size in (2, 4, 8)},
    "bf16": (4, 2, ""),
    "c64": (5, 8, "c"),
    "c128": (5, 16, "c"),
    "bool": (6, 1, "b"),
}
_DLPACK_CPU, _DLPACK_CUDA = 1, 2

_libc = ctypes.CDLL(None, use_errno=True)
_python = ctypes.PyDLL(None)
_python.PyCapsule_New.restype = py_object


class NotFoundError(LookupError):
    """The token is damaged, or its memory is gone or out of this process's reach."""


# --- DLPack


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int * 2),
        ("ndim", c_int),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Managed(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("context", c_void_p), ("deleter", c_void_p))


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_int * 2),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


class _Export:
    """One DLPack capsule, which keeps its attachment until the consumer has called the deleter.

    A deleter in Python would swallow the exception that is unwinding, and crash after the interpreter has
    ended. So it is C's `time`, which overwrites the first word of its argument, and a thread looks for that.
    """

    def __init__(self, owner: "Attachment", tensor: _Tensor, is_versioned: bool) -> None:
        deleter = ctypes.cast(_libc.time, c_void_p)
        self.owner = owner
        self.name = b"dltensor_versioned" if is_versioned else b"dltensor"
        self.managed = (
            _Versioned((1, 0), None, deleter, int(not owner.writable), tensor)
            if is_versioned
            else _Managed(tensor, None, deleter)
        )
        self.first_word = bytes(self.managed)[:8]
        self.capsule = _python.PyCapsule_New(byref(self.managed), c_char_p(self.name), None)
        self.own_references = sys.getrefcount(self.capsule)
        # A consumer may still read the struct while the interpreter is clearing this module.
        _python.Py_IncRef(py_object(self))

    def try_to_end(self) -> bool:
        is_dropped = sys.getrefcount(self.capsule) == self.own_references
        is_unused = is_dropped and _python.PyCapsule_IsValid(py_object(self.capsule), c_char_p(self.name))
        if not is_unused and bytes(self.managed)[:8] == self.first_word:
            return False
        _python.Py_DecRef(py_object(self))
        return True


# --- Passing descriptors, as native/sharing/holder.h describes


def _is_own_user(connection: socket.socket) -> bool:
    _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.geteuid())


def _fetch(secret: bytes) -> tuple[bytes, int, int]:
    """The key, the memory's descriptor and the listener's."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with (
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as holder,
            contextlib.suppress(TimeoutError, BlockingIOError, BrokenPipeError, ConnectionResetError),
        ):
            holder.settimeout(_ATTEMPT_SECONDS)
            try:
                holder.connect("\0gpu-offload/" + hashlib.sha256(secret).hexdigest())
            except ConnectionRefusedError:
                raise NotFoundError(
                    "The token's memory cannot be found: its last holder has let go, or the token is "
                    "damaged, or it is from another machine or network namespace"
                ) from None
            if not _is_own_user(holder):
                raise NotFoundError("The token's memory cannot be found: it belongs to another user")
            holder.send(secret)
            key, rights, _, _ = holder.recvmsg(
                _LONGEST_MESSAGE, socket.CMSG_SPACE(8), socket.MSG_CMSG_CLOEXEC
            )
            descriptors = array.array("i", b"".join(data for _, _, data in rights))
            if len(descriptors) == 2:
                return key, descriptors[0], descriptors[1]
            for descriptor in descriptors:
                os.close(descriptor)
            if key:
                raise OSError("This process has no room for two more descriptors; see ulimit -n")
        time.sleep(0.001)
    raise NotFoundError(
        f"The token's memory cannot be found: none of its holders has answered in {_PATIENCE_SECONDS} s, "
        "so they may be stopped"
    )


_holders: "set[_Holder]" = set()


class _Holder:
    """Keeps a token good, by giving its memory to the processes that come with it."""

    def __init__(self, secret: bytes) -> None:
        self.exports: list[_Export] = []
        self._secret = secret
        self._key, self.memory, listener = _fetch(secret)
        # Every holder has this same socket, so its mode is not this process's to change.
        self._listener = socket.socket(
            socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK, 0, listener
        )
        self._bell = -1
        _holders.add(self)

    def has_signed(self, fields: list[object], signature: str) -> bool:
        text = json.dumps(fields, separators=(",", ":")).encode()
        return hmac.compare_digest(hmac.digest(self._key, text, "sha256").hex().encode(), signature.encode())

    def start(self) -> None:
        self._bell = os.eventfd(0)
        threading.Thread(target=self._serve, name="gpu-offload", daemon=True).start()

    def wake(self) -> None:
        if self in _holders:
            os.eventfd_write(self._bell, 1)

    def stop(self) -> None:
        """A collection can call this on any thread, so it takes no lock. The thread closes all."""
        if self in _holders:
            os.eventfd_write(self._bell, 1 << 32)

    def close(self) -> None:
        _holders.remove(self)
        self._listener.close()
        os.close(self.memory)
        if self._bell >= 0:
            os.close(self._bell)

    def _serve(self) -> None:
        events = select.poll()
        events.register(self._listener, select.POLLIN)
        events.register(self._bell, select.POLLIN)
        while True:
            ready = dict(events.poll(_SWEEP_MILLISECONDS if self.exports else None))
            if self._bell in ready and os.eventfd_read(self._bell) >= 1 << 32:
                break
            if self._listener.fileno() in ready:
                self._answer()
            self._sweep()
        self.close()

    def _answer(self) -> None:
        try:
            with self._listener.accept()[0] as visitor:
                visitor.settimeout(_ATTEMPT_SECONDS)
                if _is_own_user(visitor) and hmac.compare_digest(
                    visitor.recv(_LONGEST_MESSAGE), self._secret
                ):
                    rights = array.array("i", [self.memory, self._listener.fileno()])
                    control = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)]
                    visitor.sendmsg([self._key], control, socket.MSG_NOSIGNAL)
        except OSError:
            # Another holder was first, or the visitor will try again.
            time.sleep(0.001)

    def _sweep(self) -> None:
        for export in self.exports.copy():
            if export.try_to_end():
                self.exports.remove(export)


def _close_inherited() -> None:
    """A forked child has no threads, so it would keep the names without ever answering."""
    for holder in _holders.copy():
        holder.close()


os.register_at_fork(after_in_child=_close_inherited)


# --- Mapping. Each function gives the address, DLPack's device, and what unmaps it.

_Mapping = tuple[int, tuple[int, int], Callable[[], object]]


def _map_host(descriptor: int, size: int, is_writable: bool) -> _Mapping:
    protection = mmap.PROT_READ | (mmap.PROT_WRITE if is_writable else 0)
    _libc.mmap.restype = c_int64
    address = _libc.mmap(None, c_uint64(size), protection, mmap.MAP_SHARED, descriptor, c_int64(0))
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return address, (_DLPACK_CPU, 0), lambda: _libc.munmap(c_void_p(address), c_uint64(size))


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ.get("GPU_OFFLOAD_LIBCUDA") or "libcuda.so.1")


def _cuda(call: str, *arguments: object) -> None:
    if status := getattr(_driver(), call)(*arguments):
        name = c_char_p()
        _driver().cuGetErrorName(status, byref(name))
        raise RuntimeError(f"{call} gave {name.value.decode() if name.value else status}")


@functools.cache
def _open_gpu(name: str) -> tuple[int, c_void_p]:
    """Its number in this process, and the primary context, which PyTorch and CuPy use too."""
    count, identity, context = c_int(), ctypes.create_string_buffer(16), c_void_p()
    _cuda("cuInit", 0)
    _cuda("cuDeviceGetCount", byref(count))
    for device in range(count.value):
        _cuda("cuDeviceGetUuid_v2", identity, device)
        if name == f"GPU-{uuid.UUID(bytes=identity.raw)}":
            _cuda("cuDevicePrimaryCtxRetain", byref(context), device)
            return device, context
    raise NotFoundError(
        f"The token's memory is on {name}, which CUDA_VISIBLE_DEVICES hides from this process"
    )


@contextlib.contextmanager
def _inside(context: c_void_p) -> Iterator[None]:
    _cuda("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        _driver().cuCtxPopCurrent_v2(byref(c_void_p()))


def _map_cuda(name: str, descriptor: int, size: int, is_writable: bool) -> _Mapping:
    device, context = _open_gpu(name)
    handle, address, length, zero = c_uint64(), c_uint64(), c_uint64(size), c_uint64(0)
    access = struct.pack("iii", 1, device, 3 if is_writable else 1)
    with _inside(context), contextlib.ExitStack() as undo:
        _cuda("cuMemImportFromShareableHandle", byref(handle), c_void_p(descriptor), 1)
        try:
            _cuda("cuMemAddressReserve", byref(address), length, zero, zero, zero)
            undo.callback(_driver().cuMemAddressFree, address, length)
            _cuda("cuMemMap", address, length, zero, handle, zero)
            undo.callback(_driver().cuMemUnmap, address, length)
        finally:
            _driver().cuMemRelease(handle)
        _cuda("cuMemSetAccess", address, length, access, c_uint64(1))
        mapped = undo.pop_all()
    process = os.getpid()

    def unmap() -> None:
        # CUDA does not work in a forked child.
        if os.getpid() != process:
            return
        with _inside(context):
            # A library drops a tensor without waiting for the kernels that use it.
            _driver().cuCtxSynchronize()
            mapped.close()

    return address.value, (_DLPACK_CUDA, device), unmap


def _when_collected(owner: object, release: Callable[[], object]) -> None:
    """Not at exit, when tensors may still be in use. The system releases all then."""
    finalizer: Any = weakref.finalize(owner, release)
    finalizer.atexit = False


class Attachment:
    """Shared elements in row-major order, for `from_dlpack`, `torch.as_tensor` or any `asarray`."""

    shape: tuple[int, ...]
    #: As gpu-offload names it, such as "f32".
    dtype: str

    def __init__(self, token: Mapping[str, Any], holder: _Holder) -> None:
        elements = token.get("array") or {"dtype": token["dtype"], "shape": [token["length"]]}
        self.shape, self.dtype = tuple(elements["shape"]), elements["dtype"]
        self._writable: bool = token["writable"]
        map_memory = _map_host if token["device"] == "host" else functools.partial(_map_cuda, token["device"])
        start, self._device, unmap = map_memory(holder.memory, token["size"], self.writable)
        self._address = start + token["offset"]
        self._holder = holder
        _when_collected(self, unmap)
        holder.start()
        _when_collected(self, holder.stop)

    def __repr__(self) -> str:
        return f"Attachment(shape={self.shape}, dtype={self.dtype!r}, writable={self.writable})"

    @property
    def writable(self) -> bool:
        """Otherwise its pages are protected, and a write is a fault."""
        return self._writable

    def __array__(self, *_arguments: object, **_options: object) -> None:
        """NumPy calls this when it finds no interface, and would otherwise make an array of one object."""
        raise TypeError("NumPy takes neither a GPU's memory nor bf16; use PyTorch's or CuPy's from_dlpack")

    @property
    def __array_interface__(self) -> dict[str, object]:
        return self._interface(_DLPACK_CPU, not self.writable)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        # PyTorch refuses whatever is marked as read-only. No work is pending, so there is no stream.
        return {**self._interface(_DLPACK_CUDA, False), "stream": None}

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or (dl_device is not None and tuple(dl_device) != self._device):
            raise BufferError("An attachment is only ever given in place; copy the result instead")
        code, size, _ = _TYPES[self.dtype]
        axes = c_int64 * len(self.shape)
        strides = axes(*(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))))
        tensor = _Tensor(
            self._address, self._device, len(self.shape), code, 8 * size, 1, axes(*self.shape), strides
        )
        export = _Export(self, tensor, max_version is not None and max_version[0] >= 1)
        capsule = export.capsule
        self._holder.exports.append(export)
        self._holder.wake()
        return capsule

    def _interface(self, kind: int, is_read_only: bool) -> dict[str, object]:
        _, size, letter = _TYPES[self.dtype]
        if self._device[0] != kind or not letter:
            raise AttributeError(f"That interface cannot give {self.dtype} on this device; use from_dlpack")
        is_null = kind == _DLPACK_CUDA and 0 in self.shape
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": f"{'|' if size == 1 else '<'}{letter}{size}",
            "data": (0 if is_null else self._address, is_read_only),
            "strides": None,
        }


def attach(token: Mapping[str, Any] | str | bytes) -> Attachment:
    """Maps the memory of a token from `share()`, or of its JSON, with no copy."""
    if not isinstance(token, Mapping | str | bytes):
        raise TypeError(f"The token must be a dict or its JSON, but got {type(token).__name__}")
    damaged = NotFoundError("The token is damaged: it is not as share() made it. Pass it on unchanged")
    try:
        claims = json.loads(token if isinstance(token, str | bytes) else json.dumps(dict(token)))
        elements = claims.get("array", {})
        fields = [
            claims[name] for name in ("device", "dtype", "length", "writable", "offset", "size", "secret")
        ]
        fields += [elements.get("dtype"), elements.get("shape")]
        secret, signature = claims["secret"].encode(), claims["signature"].encode().decode()
    except (AttributeError, KeyError, TypeError, ValueError) as cause:
        raise damaged from cause
    holder = _Holder(secret)
    try:
        if not holder.has_signed(fields, signature):
            raise damaged
        return Attachment(claims, holder)
    except BaseException:
        holder.close()
        raise
