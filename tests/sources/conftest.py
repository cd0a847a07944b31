import pytest


@pytest.fixture
def small_parts(monkeypatch):
    """Cut even a small file into many parts."""
    for module in ("parquet", "ipc"):
        monkeypatch.setattr(f"fastloss.sources.files.{module}.PART_BYTES", 500)
        monkeypatch.setattr(f"fastloss.sources.files.{module}.LARGEST_PART_BYTES", 4000)
    monkeypatch.setattr("fastloss.sources.files.pipeline._WORTH_A_THREAD_BYTES", 500)
    monkeypatch.setattr("fastloss.sources.files.csv_rows.BLOCK_BYTES", 600)
    monkeypatch.setattr("fastloss.sources.files.csv_rows.LONGEST_ROW_BYTES", 300)
