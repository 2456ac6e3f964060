"""Every kernel builds for AMD, NVIDIA and SPIR with no warning, and fits a GPU's registers and local memory."""

import dataclasses
import re
import subprocess

import pytest

from oclfim.device import programs
from oclfim.device.shape import CPU, GPU, GROUPS, NATIVE
from oclfim.diagnostics.variants import Variant, variants
from tests.harness import ROOT
from tools.card import compilers
from tools.card.compilers import TARGETS, CompilerError, amd_needs, build

needs_clang = pytest.mark.skipif(not compilers.clang(), reason="clang is not installed")
needs_amd = pytest.mark.skipif(not compilers.amd_libraries(), reason="rocm-device-libs is not installed")


@pytest.fixture
def chosen(request):
    """The deep search's variants take seconds each, so by default a few stand for all: each value of an option once."""
    few = {(0, 0, 0), (1, 1, 1), (2, 0, 2), (0, 1, 3)}
    return [
        variant
        for variant in variants(GPU)
        if request.config.getoption("--thorough")
        or variant.program != "deep/deep"
        or tuple(map(variant.options.get, ("COUNTING", "LISTING", "TARGET"))) in few
    ]


def test_the_variants_cover_the_options_that_drivers_pass():
    options = {"COUNTING": 2, "TARGET": 3, "LISTING": 0, "GROUP": GPU.deep_group}
    assert Variant("deep/deep", options) in list(variants(GPU))


@needs_clang
@pytest.mark.parametrize("target", TARGETS)
def test_every_variant_builds_with_no_warning(target, chosen):
    built = set()
    for variant in chosen:
        text = build(variant, target, ["-O1"])
        names = re.findall(r"(?:\.amdhsa_kernel |\.entry |spir_kernel void @)(\w+)", text)
        built |= {f"{variant.program}.{name}" for name in names}
    assert built == programs.kernel_names("gpu")


@needs_clang
@pytest.mark.parametrize(
    ("cpu", "known", "instruction"),
    [("haswell", 2, "vpshufb"), ("skylake-avx512", 3, "vpcompressd"), ("icelake-server", 4, "vpopcntq")],
)
def test_each_kind_of_cpu_gets_its_own_instructions(cpu, known, instruction):
    shape = dataclasses.replace(CPU, instructions=(*tuple(NATIVE.values())[:known], "HAS_ASSEMBLER"))
    deep = [Variant("deep/deep", {"COUNTING": counting}) for counting in (0, 1, 2)]
    for variant in [Variant("read/fimi", {}), Variant("search/tid", {}), *deep]:
        text = build(variant, cpu, ["-O1"], shape)
        assert variant not in deep or instruction in text


@needs_clang
def test_a_warning_fails_a_build(monkeypatch):
    monkeypatch.setattr(programs, "source_of", lambda _: "__kernel void idle(void) { int unused; }")
    with pytest.raises(CompilerError, match="unused variable"):
        build(Variant("idle", {}), "spir64", [])


@needs_clang
@needs_amd
@pytest.mark.parametrize("group", [GPU.group, pytest.param(max(GROUPS), marks=pytest.mark.thorough)])
def test_no_kernel_spills_or_outgrows_local_memory_on_amd(group, chosen):
    for variant in chosen:
        for kernel, needs in amd_needs(variant, dataclasses.replace(GPU, group=group)).items():
            assert needs.spills == 0, (variant, kernel)
            assert needs.scratch == 0, (variant, kernel)
            assert needs.local <= 32 << 10, (variant, kernel)


def test_no_line_of_a_kernel_is_longer_than_python_s_may_be():
    sources = [*programs.KERNELS.glob("*/*.cl"), *programs.KERNELS.glob("*/*.h")]
    assert [line for path in sources for line in path.read_text().splitlines() if len(line) > 120] == []


@needs_clang
def test_no_function_is_named_like_a_built_in():
    """Older front ends, as in NVIDIA's and AMD's drivers, refuse such a name."""
    command = [compilers.clang(), "-x", "cl", "-cl-std=CL2.0", "-include", "opencl-c.h", "-E", "-P", "-"]
    declared = subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout
    built_ins = set(re.findall(r"\b(\w+)\s*\(", declared))
    assert {"mix", "select", "step", "popcount"} <= built_ins
    sources = [*programs.KERNELS.glob("*/*.cl"), *programs.KERNELS.glob("*/*.h"), *ROOT.glob("tools/*/*.cl")]
    definition = re.compile(r"^(?:INLINE|static|\w*KERNEL)\b[^(]*?(\w+)\(", re.MULTILINE)
    ours = {name for path in sources for name in definition.findall(path.read_text())}
    assert "count_tiles" in ours
    assert ours & built_ins == set()
