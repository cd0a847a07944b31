"""From paths, globs and folders to the files they stand for."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import unquote

from fastloss.sources.errors import SourceError

_FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "ipc"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "csv"),
}
_SIGNATURES = {b"PAR1": "parquet", b"ARROW1": "ipc", b"\xff\xff\xff\xff": "ipc"}
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_UNREADABLE = {".zip", ".xz", ".7z", ".tar", ".xls", ".xlsx", ".ods", ".orc", ".avro", ".jsonl", ".ndjson"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """A file to read, and what its name says about it."""

    path: Path

    @cached_property
    def size(self) -> int:
        """In bytes."""
        return self.path.stat().st_size

    @cached_property
    def codec(self) -> str | None:
        """The compression of the file as a whole."""
        return _CODECS.get(self.path.suffix.lower())

    @cached_property
    def suffix(self) -> str:
        """The suffix that tells the format: ".csv" for "a.CSV.gz"."""
        return (Path(self.path.stem) if self.codec else self.path).suffix.lower()

    def format(self) -> str:
        """The module that reads the file: "parquet", "ipc" or "csv"."""
        if self.suffix in _UNREADABLE:
            raise SourceError(f"{self.path}: {self.suffix} files cannot be read; give Parquet, CSV or Arrow IPC")
        if self.suffix in _FORMATS:
            return _FORMATS[self.suffix]
        with self.path.open("rb") as file:
            start = file.read(8)
        return next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), "csv")

    @cached_property
    def partition(self) -> dict[str, str | None]:
        """The Hive partition values in the names of the folders above the file."""
        pairs = (folder.partition("=") for folder in os.path.abspath(self.path).split(os.sep)[:-1])
        return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, sign, value in pairs if sign}


def list_files(paths: Sequence[str | os.PathLike[str]]) -> list[File]:
    """The files of `paths`, in the order given and by name within a glob or folder."""
    if not paths:
        raise ValueError("the list of files is empty")
    files: list[File] = []
    for given in paths:
        pattern = os.path.expanduser(given)
        found = [File(Path(pattern))] if os.path.isfile(pattern) else _each_once(_expand(pattern))
        if not found:
            raise FileNotFoundError(f"{given}: {_why_nothing(pattern)}")
        files += found
    return files


def _each_once(files: Iterable[File]) -> list[File]:
    """Without the repeats that a link such as latest/ leads to. The path with more partition values wins."""
    chosen: dict[str, File] = {}
    real_folder = cache(os.path.realpath)
    for file in files:
        folder, name = os.path.split(file.path)
        real = os.path.realpath(file.path) if os.path.islink(file.path) else os.path.join(real_folder(folder), name)
        if real not in chosen or len(file.partition) > len(chosen[real].partition):
            chosen[real] = file
    return list(chosen.values())


def _expand(pattern: str) -> Iterator[File]:
    if os.path.isdir(pattern):
        yield from _tables_under(Path(pattern))
        return
    # "*" and "**" must not pick up a writer's own files, such as _SUCCESS and _temporary/.
    named = Path(pattern).parts
    for match in sorted(map(Path, glob.glob(pattern, recursive=True))):
        if any(_is_hidden(name) and name not in named for name in match.parts) and not _is_hidden(named[-1]):
            continue
        yield from _tables_under(match) if match.is_dir() else [File(match)]


def _tables_under(folder: Path) -> Iterator[File]:
    if (folder / "_delta_log").is_dir() or any(folder.glob("metadata/*.metadata.json")):
        raise SourceError(
            f"{folder} is a Delta or Iceberg table, whose files include deleted rows; "
            "open it with a library that reads its log, and pass that query to evaluate"
        )
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _tables_under(folder / entry.name)
        elif (file := File(folder / entry.name)).suffix in {"", *_FORMATS, *_UNREADABLE} or file.codec:
            yield file


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$")) and "=" not in name


def _why_nothing(pattern: str) -> str:
    if os.path.isdir(pattern):
        return "no Parquet, CSV or Arrow IPC file is in this folder"
    if os.path.exists(pattern):
        return "this is a pipe or a device; save its content to a file first"
    if "://" in pattern:
        return "only local files are read; for remote ones, pass a PyArrow dataset or a query to evaluate"
    return "no file matches" if glob.escape(pattern) != pattern else "no such file or folder"
