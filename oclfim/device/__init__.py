"""OpenCL devices: finding them, testing them, building kernels for them and running those."""

from oclfim.device.device import OUT_OF_MEMORY, Device, Kernel, device_errors
from oclfim.device.discover import DeviceReport, list_devices, open_devices
from oclfim.device.queue import Array, Data, Queue, on_host

__all__ = [
    "OUT_OF_MEMORY",
    "Array",
    "Data",
    "Device",
    "DeviceReport",
    "Kernel",
    "Queue",
    "device_errors",
    "list_devices",
    "on_host",
    "open_devices",
]
