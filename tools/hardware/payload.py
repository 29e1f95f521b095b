#!/usr/bin/env python3
"""payload.py SECONDS MIB [idle]: takes that much of the first visible GPU's memory, prints the UUID
of each GPU that it sees, and keeps the first busy for that long. It needs only the driver."""

import ctypes
import sys
import time
import uuid


def main() -> None:
    seconds, size = float(sys.argv[1]), int(sys.argv[2]) << 20
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if result := getattr(cuda, name)(*arguments):
            sys.exit(f"payload: {name} returned {result}")

    count, device = ctypes.c_int(), ctypes.c_int()
    context, memory = ctypes.c_void_p(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(size))
    for index in range(count.value):
        name = ctypes.create_string_buffer(16)
        call("cuDeviceGet", ctypes.byref(device), index)
        call("cuDeviceGetUuid", name, device)
        print(f"GPU-{uuid.UUID(bytes=name.raw)}", flush=True)

    end = time.monotonic() + seconds
    if sys.argv[3:] == ["idle"]:
        time.sleep(seconds)
    while time.monotonic() < end:
        for value in range(64):
            call("cuMemsetD32_v2", memory, value, ctypes.c_size_t(size // 4))
        call("cuCtxSynchronize")


main()
