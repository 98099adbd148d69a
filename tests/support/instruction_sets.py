"""A pytest plugin: fixtures that repeat a test for each instruction set that Ingot has kernels for."""

from pathlib import Path

import pytest

# What each instruction set needs, in the words of /proc/cpuinfo; the best comes last.
CPU_FLAGS = {
    "portable": set(),
    "avx2": {"avx2", "fma"},
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "neon": {"asimd"},
}
# These differ from the others only in their integer kernels.
DOT_FLAGS = {
    "avxvnni": {"avx2", "fma", "avx_vnni"},
    "avx512vnni": {*CPU_FLAGS["avx512"], "avx512_vnni"},
    "neondot": {"asimddp"},
}


def force_instruction_set(name, monkeypatch):
    if not (CPU_FLAGS | DOT_FLAGS)[name] <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this processor lacks {name}")
    monkeypatch.setenv("INGOT_ISA", name)
    return name


@pytest.fixture(params=CPU_FLAGS)
def isa(request, monkeypatch):
    """Repeats a test for each instruction set that this processor has. Engines made in the test use it."""
    return force_instruction_set(request.param, monkeypatch)


@pytest.fixture(params=CPU_FLAGS | DOT_FLAGS)
def integer_isa(request, monkeypatch):
    """The same, with the sets that add only an integer dot product."""
    return force_instruction_set(request.param, monkeypatch)
