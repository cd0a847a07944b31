"""What a format's reader is asked for."""

from collections.abc import Collection
from dataclasses import dataclass

from fastloss.sources.errors import check_columns
from fastloss.sources.files.listing import File
from fastloss.sources.job import CsvOptions, Job


@dataclass(frozen=True)
class Request:
    """The columns of a job, from one file."""

    file: File
    job: Job
    csv: CsvOptions

    def stored_columns(self, names: Collection[str], advice: str = "") -> list[str]:
        """The job's columns that are among a file's `names`. The others must be its partition keys."""
        keys = [key for key in self.file.partition if key not in names]
        check_columns(self.job.columns, [*names, *keys], str(self.file.path), advice)
        return [column for column in self.job.columns if column not in keys]
