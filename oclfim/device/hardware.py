"""What lies behind an OpenCL device: its kind, and whether another runtime's device is the same hardware."""

import ctypes

from oclfim.device.opencl import cl

PCI_BUS_INFO = 0x410F  # of cl_khr_pci_bus_info, which pyopencl does not wrap


def kind(handle: cl.Device) -> str:
    """Accelerators are no GPUs: the commonest is Intel's FPGA emulator, which is a slow copy of the CPU."""
    if handle.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if handle.type & cl.device_type.CPU else "other"


def same(one: cl.Device, other: cl.Device) -> bool:
    """ROCm and Mesa give one card two names. Without addresses, two runtimes for one maker are taken to overlap."""
    if one.platform == other.platform or kind(one) != kind(other):
        return False
    if kind(one) == "cpu":
        return True
    addresses = pci_address(one), pci_address(other)
    return one.vendor_id == other.vendor_id if None in addresses else addresses[0] == addresses[1]


def pci_address(handle: cl.Device) -> tuple[int, int] | None:
    """The bus and the slot."""
    if "cl_amd_device_attribute_query" in handle.extensions:
        return handle.topology_amd.bus & 0xFF, handle.topology_amd.device
    if "cl_khr_pci_bus_info" not in handle.extensions:
        return None
    info = (ctypes.c_uint32 * 4)()  # the domain, the bus, the slot and the function
    try:
        query = ctypes.CDLL(cl._cl.__file__).clGetDeviceInfo
    except (OSError, AttributeError):  # on Windows, a module does not pass its libraries' functions on
        return None
    failed = query(ctypes.c_void_p(handle.int_ptr), PCI_BUS_INFO, ctypes.c_size_t(ctypes.sizeof(info)), info, None)
    return None if failed else (info[1], info[2])
