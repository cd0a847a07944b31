"""Check, from their disassembly, that the hot loops of every instruction set are vector code.

It suits builds by GCC. Clang keeps a scalar copy of a loop beside the vector one, for arrays that overlap.

Usage: [OBJDUMP=aarch64-linux-gnu-objdump] python ci/vectorised.py FOLDER_OF_KERNELS
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import networkx

HOT = re.compile(r"stamped_\w+|screen\b|inspect_\w+")
FUNCTION = re.compile(r"^\w+ <(.+)>:\n((?:.+\n)+)", re.MULTILINE)
INSTRUCTION = re.compile(r"^ *(\w+):\t(.*)", re.MULTILINE)

# Floating-point arithmetic and control flow, on x86-64 and on Arm.
X86 = r"v?(add|sub|mul|div|sqrt|min|max|cmp\w*|u?comi|fn?m(add|sub)\d+)"
ARM = r"f(add|sub|abd|n?mul|div|sqrt|m(in|ax)(nm)?|c?cm\w+|ac\w+|n?m(add|sub)|ml[as])"
SCALAR = re.compile(rf"{X86}s[sd]\s|{ARM}\s+[sd]\d")
PACKED = re.compile(rf"{X86}p[sd]\s|{ARM}\s+v\d")
CALL = re.compile(r"(call|blr?)\s(?!.*<(mem|\w*sum_of_lanes))")  # These two do a whole block or more.
JUMP = re.compile(r"(?:j\w+|b|b\.\w+|[ct]bn?z)\s.*?(\w+) <")
DEAD_END = re.compile(r"(jmp|b|br|ret)(\s|$)|.*<__stack_chk_fail")


def flow_of(code: dict[str, str]) -> networkx.DiGraph:
    """Which instruction may follow which, by address."""
    flow = networkx.DiGraph()
    for (address, line), following in zip(code.items(), list(code)[1:], strict=False):
        if not DEAD_END.match(line):
            flow.add_edge(address, following)
    flow.add_edges_from((address, jump[1]) for address, line in code.items() if (jump := JUMP.match(line)))
    return flow


def innermost_loops(flow: networkx.DiGraph) -> Iterator[set[str]]:
    """A loop's own loops are those that are left once its ways in are taken out."""
    for loop in networkx.strongly_connected_components(flow):
        if len(loop) > 1:
            entries = {address for address in loop if not loop.issuperset(flow.predecessors(address))} or {min(loop)}
            yield from list(innermost_loops(flow.subgraph(loop - entries).copy())) or [loop]


def count(kind: re.Pattern[str], lines: Iterable[str]) -> int:
    return sum(bool(kind.match(line)) for line in lines)


def faults_of(body: str) -> Iterator[str]:
    code = dict(INSTRUCTION.findall(body))
    if count(SCALAR, code.values()) > count(PACKED, code.values()):
        yield "most of its arithmetic is scalar"
    for loop in innermost_loops(flow_of(code)):
        scalar, packed, calls = (count(kind, map(code.get, loop)) for kind in (SCALAR, PACKED, CALL))
        if scalar > packed / 2 or calls:
            yield f"the loop at {min(loop)} has {scalar} scalar operations, {packed} packed ones and {calls} calls"


def check(module: Path) -> bool:
    command = [os.environ.get("OBJDUMP", "objdump"), "--disassemble", "--no-show-raw-insn", module]
    functions = FUNCTION.findall(subprocess.check_output(command, text=True))
    hot = [(match[0], body) for name, body in functions if (match := HOT.search(name))]
    faults = [f"{name}: {fault}" for name, body in hot for fault in faults_of(body)]
    for kind in ("stamped", "screen", "inspect"):
        if not any(kind in name for name, _ in hot):
            faults.append(f"no function is named {kind}")
    print(f"{module.name}: {len(hot)} hot functions, {len(faults)} faults", *faults, sep="\n  ")
    return not faults


modules = [path for path in sorted(Path(sys.argv[1]).glob("*.so")) if not path.name.startswith("cpu.")]
if not modules:
    sys.exit(f"{sys.argv[1]} holds no kernels")
sys.exit(not all([check(module) for module in modules]))  # noqa: C419 (every module is reported)
