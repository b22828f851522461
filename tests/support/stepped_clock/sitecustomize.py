"""Python loads this at its start. It adds the seconds in the file $CLOCK_OFFSET_FILE to the wall clock."""

import mmap
import os
import struct
import time

with open(os.environ["CLOCK_OFFSET_FILE"], "rb") as file:
    shared = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)


def stepped_time(real=time.time):
    return real() + struct.unpack_from("d", shared)[0]


time.time = staticmethod(stepped_time)  # Like the built-in one, it takes no `self` when it is a class's attribute.
time.time_ns = staticmethod(lambda: int(stepped_time() * 1e9))
