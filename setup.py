"""Builds the kernels once for each instruction set: with OpenMP, else serial, else not at all.

FASTLOSS_REQUIRE=openmp turns each of those fallbacks into a failure. FASTLOSS_TARGETS=avx2,... builds only some sets.
"""

import os
import sys
import sysconfig
import types
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

KERNELS, GENERATED = Path("fastloss/kernels"), Path("build/generated")
STRICT = os.environ.get("FASTLOSS_REQUIRE") == "openmp"
FAILURES = (CCompilerError, ExecError, PlatformError, OSError)

# Each set's flags for GCC and Clang, and for MSVC.
TARGETS = {"baseline": ([], [])}
if (os.environ.get("ARCHFLAGS") or sysconfig.get_platform()).endswith(("x86_64", "amd64")):
    AVX2 = ["-mavx2", "-mfma", "-mf16c"]
    AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
    AVX512 += ["-mtune=skylake-avx512"]  # The generic tuning loads a vector again for each use.
    TARGETS |= {"avx2": (AVX2, ["/arch:AVX2"]), "avx512": (AVX512, ["/arch:AVX512"])}
if chosen := os.environ.get("FASTLOSS_TARGETS"):
    TARGETS = {name: TARGETS[name] for name in chosen.split(",")}

# Never -ffast-math. The two -fno-*-math flags change no value: they let a select compute both its arms.
FLAGS = [
    "-O3",
    "-g0",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=off",
    "-fvisibility=hidden",
    "-fno-wrapv",
]
# A loop's formula is known only once inlined.
FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline, unused))"]
# GCC's passes that put branches or calls back into branch-free loops.
GCC_FLAGS = ["-fno-tree-pre", "-fno-thread-jumps", "-fno-tree-sink", "-fno-tree-loop-distribute-patterns"]
# These unroll the lanes and interleave their long chains of exp and log.
GCC_FLAGS += ["-fschedule-insns", "-fsched-pressure", "--param=max-completely-peeled-insns=800"]
GCC_FLAGS += ["-fno-loop-unroll-and-jam"]
CLANG_FLAGS = ["-mllvm", "-unroll-full-max-count=16"]  # or it unrolls the lanes before it has vectorised them
MSVC_FLAGS = ["/O2", "/fp:precise", "/DCYTHON_INLINE=__forceinline"]
OPENMP = [(["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"])]  # the second is Apple's
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}


def generate(name: str, text: str) -> str:
    """Write a generated file, unless that would only make it look newer."""
    path = GENERATED / name
    if not path.exists() or path.read_text("utf-8") != text:
        GENERATED.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return str(path)


def stamp_loops() -> None:
    package = sys.modules["fastloss"] = types.ModuleType("fastloss")  # its __init__ would look for the kernels
    package.__path__ = ["fastloss"]
    from fastloss.kernels.translation import stamped_source

    generate("stamped.pxi", stamped_source())


class BuildKernels(build_ext):
    def run(self) -> None:
        self.parallel = len(self.extensions)  # with a job for each core, two cores would leave the third set for last
        try:
            super().run()
        except FAILURES as error:
            self.fall_back(f"the kernels did not compile ({error}), so it will run on NumPy alone")

    def build_extensions(self) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        if not self.accepts([], [], "#include <stdlib.h>"):
            raise CCompilerError("no C compiler works")
        flags = MSVC_FLAGS if msvc else FLAGS + self.tuning()
        uses_openmp = "#include <omp.h>\nint threads(void) { return omp_get_max_threads() + _OPENMP; }"
        options = [(["/openmp"], [])] if msvc else OPENMP
        compiling, linking = next((option for option in options if self.accepts(*option, uses_openmp)), ([], []))
        if not compiling:
            self.fall_back("the compiler has no OpenMP, so the kernels will run on one thread")

        stamp_loops()
        includes = [str(KERNELS), str(GENERATED)]
        for extension in self.extensions:
            name = extension.name.rpartition(".")[2]
            if name in TARGETS:
                extension.sources = [generate(f"{name}.pyx", 'include "module.pxi"\n')]
            (translated,) = cythonize(
                extension, include_path=includes, build_dir="build", compiler_directives=DIRECTIVES
            )
            extension.sources = translated.sources
            extension.extra_compile_args = [*flags, *compiling, *TARGETS.get(name, ([], []))[msvc]]
            extension.extra_link_args = linking
            # What an earlier build left with other flags, say before OpenMP was installed, is out of date.
            extension.depends = [generate(f"{name}.flags", str(extension.extra_compile_args))]
        super().build_extensions()

    def tuning(self) -> list[str]:
        return next((flags for flags in (GCC_FLAGS, CLANG_FLAGS) if self.accepts(["-Werror", *flags], [], "")), [])

    def accepts(self, compiling: list[str], linking: list[str], code: str) -> bool:
        """Whether a small library builds with these flags."""
        try:
            source = generate("probe.c", f"{code}\nint probe(void) {{ return 0; }}\n")
            objects = self.compiler.compile([source], self.build_temp, extra_postargs=compiling)
            self.compiler.link_shared_object(objects, "probe.so", self.build_temp, extra_postargs=linking)
        except FAILURES:
            return False
        return True

    def fall_back(self, consequence: str) -> None:
        if STRICT:
            raise SystemExit(f"fastloss: {consequence}, which FASTLOSS_REQUIRE=openmp forbids")
        self.warn(f"fastloss: {consequence}")


setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=[
        Extension(
            f"fastloss.kernels.{name}",
            [str(KERNELS / "cpu.pyx")] if name == "cpu" else [],
            include_dirs=[numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
            optional=not STRICT,
        )
        for name in ("cpu", *TARGETS)
    ],
)
