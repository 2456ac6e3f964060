"""Build the kernels for GPUs that are not here, and read what each maker's compiler says of their needs."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oclfim.device import programs
from oclfim.device.shape import GPU, Shape
from oclfim.diagnostics.variants import Variant

AMD_CHIP = "gfx90a"
TARGETS = {
    "amdgcn": ("-target", "amdgcn-amd-amdhsa", f"-mcpu={AMD_CHIP}", "-nogpulib"),
    "nvptx64": ("-target", "nvptx64-nvidia-nvcl", "-march=sm_80"),
    "spir64": ("-target", "spir64-unknown-unknown", "-emit-llvm"),
}
# CPUs whose branches of cl/common/instructions.h this machine may be unable to run.
CPUS = {
    name: ("-target", "x86_64-linux-gnu", f"-march={name}", "-Wno-psabi")
    for name in ("haswell", "skylake-avx512", "icelake-server")
}
# Programs share headers, kernels share lists of parameters, and conditions test the options, which are constants.
INTENDED = ("unused-function", "unused-parameter", "constant-logical-operand")
WARNINGS = ("-Wall", "-Wextra", "-Werror", *(f"-Wno-{name}" for name in INTENDED))
AMD_LIBRARIES = ("/usr/lib/*/amdgcn/bitcode", "/opt/rocm/amdgcn/bitcode")
NVIDIA_CHIP, INTEL_CHIP = "sm_90", "tgllp"
NVIDIA_LIBRARY = Path("/usr/lib/clc/nvptx64--nvidiacl.bc")  # libclc, in place of the driver's built-in functions


class CompilerError(Exception):
    """Holds the compiler's messages."""


@dataclass(frozen=True)
class Needs:
    """What one kernel takes of an AMD compute unit."""

    vector_registers: int
    scalar_registers: int
    spills: int  # vector registers that go to memory; scalar ones go only to vector registers
    scratch: int  # bytes of private arrays and spills, per work-item
    local: int  # bytes per team


def clang() -> str | None:
    """The newest one, as an older one cannot read the libraries that a newer one built."""
    return next(filter(None, map(shutil.which, [*(f"clang-{n}" for n in range(40, 13, -1)), "clang"])), None)


def amd_libraries() -> Path | None:
    return next((path for pattern in AMD_LIBRARIES for path in Path("/").glob(pattern[1:])), None)


def build(variant: Variant, target: str, flags: Sequence[str], shape: Shape = GPU) -> str:
    """The assembly text. Any warning is an error."""
    defines = _defines(variant, shape)
    command = [clang() or "clang", "-x", "cl", "-cl-std=CL1.2", *WARNINGS, *(TARGETS | CPUS)[target], *flags, *defines]
    source = programs.source_of(programs.path_of(variant.program))
    done = subprocess.run([*command, "-S", "-o", "-", "-"], input=source, capture_output=True, text=True)
    if done.returncode or done.stderr:
        raise CompilerError(f"{variant}, for {target}:\n{done.stderr}")
    return done.stdout


def amd_needs(variant: Variant, shape: Shape = GPU) -> dict[str, Needs]:
    """By kernel. AMD's own built-in functions are linked in, as calls to unknown ones would need a stack."""
    folder = amd_libraries()
    if folder is None:
        raise CompilerError("AMD's device libraries are missing. Run: sudo apt-get install clang rocm-device-libs")
    settings = "wavefrontsize64_on", f"isa_version_{AMD_CHIP[3:]}", "abi_version_400"
    names = "opencl", "ockl", "ocml", *(f"oclc_{setting}" for setting in settings)
    links = [word for name in names for word in ("-mlink-builtin-bitcode", str(folder / f"{name}.bc"))]
    text = build(variant, "amdgcn", ["-O3", *(word for link in links for word in ("-Xclang", link))], shape)
    fields = "vgpr_count", "sgpr_count", "vgpr_spill_count", "private_segment_fixed_size", "group_segment_fixed_size"
    columns = [map(int, re.findall(rf"^ {{4}}\.{field}: +(\d+)$", text, re.MULTILINE)) for field in fields]
    kernels = re.findall(r"^ {4}\.name: +(\w+)$", text, re.MULTILINE)
    return {kernel: Needs(*figures) for kernel, *figures in zip(kernels, *columns, strict=True)}


def nvidia_needs(variant: Variant, shape: Shape = GPU) -> dict[str, tuple[int, int, int]]:
    """By kernel: registers, bytes spilled, and the widest load from global memory in bits, after NVIDIA's assembler."""
    if not (shutil.which("ptxas") and NVIDIA_LIBRARY.exists()):
        raise CompilerError("ptxas or libclc is missing. Install NVIDIA's CUDA compiler, and Debian's libclc-15.")
    text = build(
        variant,
        "nvptx64",
        ["-O3", "-Wno-linker-warnings", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(NVIDIA_LIBRARY)],
        shape,
    )
    report = _output_of(variant, text, "ptxas", "-v", f"-arch={NVIDIA_CHIP}", "-o", "kernels.cubin")
    needs = {}
    for name, body in re.findall(r"\.entry (\w+)\((.*?)^}", text, re.MULTILINE | re.DOTALL):
        found = re.search(rf"properties for {name}\n.*?(\d+) bytes spill stores.*?Used (\d+) reg", report, re.DOTALL)
        loads = re.findall(r"ld\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", body)
        widest = max((int(lanes or 1) * int(bits) for lanes, bits in loads), default=0)
        needs[name] = (int(found[2]), int(found[1]), widest) if found else (0, 0, widest)
    return needs


def intel_spills(variant: Variant, shape: Shape = GPU) -> dict[str, int]:
    """The bytes that Intel's compiler spills, for each kernel that it warns of."""
    if not shutil.which("ocloc"):
        raise CompilerError("ocloc is missing. Run: sudo apt-get install intel-opencl-icd")
    options = " ".join(["-cl-std=CL1.2", *_defines(variant, shape)])
    source = programs.source_of(programs.path_of(variant.program))
    report = _output_of(variant, source, "ocloc", "compile", "-device", INTEL_CHIP, "-options", options, "-file")
    spills = re.findall(r"kernel (\w+) +compiled SIMD\d+ allocated \d+ regs and spilled around (\d+)", report)
    return {name: 32 * int(registers) for name, registers in spills}


def _defines(variant: Variant, shape: Shape) -> list[str]:
    return [f"-D{name}={value}" for name, value in {**shape.defines, **variant.options}.items()]


def _output_of(variant: Variant, text: str, *command: str) -> str:
    """Run a compiler on the text, whose file is named last, in a folder that takes whatever it writes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels").write_text(text, "utf-8")
        done = subprocess.run([*command, "kernels"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise CompilerError(f"{variant}, in {command[0]}:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr
