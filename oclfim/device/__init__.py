"""OpenCL devices: finding them, testing them, building kernels for them and running those."""

from oclfim.device.device import OUT_OF_MEMORY, Device, device_errors
from oclfim.device.discover import DeviceReport, list_devices, open_devices
from oclfim.device.queue import Array, Queue

__all__ = ["OUT_OF_MEMORY", "Array", "Device", "DeviceReport", "Queue", "device_errors", "list_devices", "open_devices"]
