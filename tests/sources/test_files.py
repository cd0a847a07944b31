"""`evaluate` on Parquet, CSV and IPC files, globs and folders."""

import contextlib
import math
import random
import re
from functools import partial

import pytest

import fastloss as fl
from fastloss.sources import ColumnError, SourceError
from tests.sources.clicks import LOSSES, ROLES, assert_matches, clicks

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
arrow_csv = pytest.importorskip("pyarrow.csv")

pytestmark = pytest.mark.usefixtures("small_parts")


def write_ipc(table, path, new=pa.ipc.new_file, rows=None, compression=None):
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, rows)


def write_csv(table, path, delimiter=",", compression=None):
    with pa.output_stream(path, compression=compression) as stream:
        arrow_csv.write_csv(table, stream, arrow_csv.WriteOptions(delimiter=delimiter))


WRITERS = {
    "one-group.parquet": partial(pq.write_table, write_page_checksum=True),
    "groups.parquet": partial(pq.write_table, row_group_size=7, write_page_checksum=True),
    "parquet-without-suffix": pq.write_table,
    "one-batch.arrow": write_ipc,
    "batches.feather": partial(write_ipc, rows=7, compression="zstd"),
    "stream.arrows": partial(write_ipc, new=pa.ipc.new_stream, rows=70),
    "plain.csv": write_csv,
    "tabs.tsv": partial(write_csv, delimiter="\t"),
    "SHOUTED.CSV.GZ": partial(write_csv, compression="gzip"),
    "packed.csv.zst": partial(write_csv, compression="zstd"),
}
each_format = pytest.mark.parametrize("name", WRITERS)


def write(data, folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    WRITERS[name](pa.table(data), folder / name)
    return folder / name


@each_format
def test_report(name, tmp_path, backend):
    assert_matches(fl.evaluate(write(clicks(), tmp_path, name), LOSSES, **ROLES).to_dicts(), clicks())


@each_format
def test_same_bits_for_any_threads(name, tmp_path):
    path = write(clicks(), tmp_path, name)
    reports = []
    for threads in (1, 5):
        with fl.use_threads(threads):
            reports.append(fl.evaluate(path, LOSSES, **ROLES).to_dicts())
    assert reports[0] == reports[1]


@each_format
def test_bad_value_names_file_row_and_column(name, tmp_path):
    data = clicks()
    data["new"][211] = data["new"][290] = 1.5
    paths = [write(clicks(), tmp_path / "sound", name), write(data, tmp_path, name)]
    with pytest.raises(SourceError, match=rf"^{re.escape(str(paths[1]))}, row 212\b.*column 'new'.*1\.5"):
        fl.evaluate(paths, LOSSES, **ROLES)


@each_format
def test_missing_column(name, tmp_path):
    with pytest.raises(ColumnError, match=f"{name} has no column 'nwe'. Did you mean 'new'"):
        fl.evaluate(write(clicks(), tmp_path, name), "mse", y_true="clicked", y_pred="nwe")


@each_format
def test_file_without_rows_adds_nothing(name, tmp_path):
    paths = [write(pa.table(clicks())[:0], tmp_path / "empty", name), write(clicks(), tmp_path, name)]
    assert_matches(fl.evaluate(paths, LOSSES, **ROLES).to_dicts(), clicks())


@each_format
def test_null_key_is_a_group(name, tmp_path):
    path = write({"y": [1.0, 2.0], "p": [0.0, 0.0], "key": ["a", None]}, tmp_path, name)
    rows = fl.evaluate(path, "mae", y_true="y", y_pred="p", by="key").to_dicts()
    assert {row["key"]: row["value"] for row in rows} == {"a": 1.0, None: 2.0}


@each_format
def test_cut_file_fails(name, tmp_path):
    path = write(clicks(), tmp_path, name)
    content = path.read_bytes()
    for size in (0, len(content) // 3, len(content) - 3):
        if not content[:size].endswith((b"\n", b'"')):  # CSV cut between rows is a sound, shorter file
            path.write_bytes(content[:size])
            with pytest.raises(SourceError, match=name):
                fl.evaluate(path, LOSSES, **ROLES)


def test_stream_cut_between_batches_fails(tmp_path):
    path = write(clicks(), tmp_path, "stream.arrows")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(SourceError, match="cut"):
        fl.evaluate(path, LOSSES, **ROLES)


@pytest.mark.parametrize("name", ["one-group.parquet", "groups.parquet", "SHOUTED.CSV.GZ"])
def test_damage_under_a_checksum_never_changes_the_result(name, tmp_path):
    path = write(clicks(), tmp_path, name)
    content, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(15):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] ^= 0xFF
        path.write_bytes(damaged)
        refused += 1
        with contextlib.suppress(SourceError, ColumnError):
            assert_matches(fl.evaluate(path, LOSSES, **ROLES).to_dicts(), clicks())
            refused -= 1
    assert refused


def test_no_damage_to_a_parquet_footer_escapes_as_a_crash(tmp_path):
    path = write({"y": [1.0, 2.0], "p": [1.0, 2.0]}, tmp_path, "one-group.parquet")
    content, refused = path.read_bytes(), 0
    for at in range(len(content) - 8 - int.from_bytes(content[-8:-4], "little"), len(content)):
        path.write_bytes(content[:at] + b"\0" + content[at + 1 :])
        try:
            fl.evaluate(path, "mse", y_true="y", y_pred="p")
        except (ValueError, TypeError):
            refused += 1
    assert refused


def test_ipc_offsets_out_of_bounds_are_refused(tmp_path):
    path = write({"y": [1.0, 2.0], "p": [1.0, 2.0], "key": ["a" * 77, "b"]}, tmp_path, "one-batch.arrow")
    path.write_bytes(path.read_bytes().replace(b"\x4d\0\0\0\x4e\0\0\0", b"\x4d\0\0\x7f\x4e\0\0\0"))
    with pytest.raises(SourceError, match="corrupt"):
        fl.evaluate(path, "mse", y_true="y", y_pred="p", by="key")


@pytest.mark.parametrize("name", ["one-group.parquet", "one-batch.arrow"])
def test_list_column(name, tmp_path):
    path = write({"label": ["a", "b"] * 200, "p": [[0.5, 0.5], [0.75, 0.25]] * 200}, tmp_path, name)
    [row] = fl.evaluate(path, "cross_entropy:classes=a|b", y_true="label", y_pred="p").to_dicts()
    assert row["value"] == pytest.approx(1.5 * math.log(2))


@pytest.mark.parametrize("full", [1, 1_000_000], ids=["full dictionary", "small dictionary"])
def test_keys_of_a_long_parquet_file(full, tmp_path, monkeypatch):
    monkeypatch.setattr("fastloss.sources.files.parquet._FEW_ROWS", 10)
    monkeypatch.setattr("fastloss.sources.files.parquet._FULL_DICTIONARY_BYTES", full)
    assert_matches(fl.evaluate(write(clicks(), tmp_path, "groups.parquet"), LOSSES, **ROLES).to_dicts(), clicks())


@pytest.mark.parametrize("pattern", ["", "*", "day*/*", "**/*.*"])
def test_folders_and_globs(pattern, tmp_path):
    table = pa.table(clicks())
    write(table[:10], tmp_path / "day1", "groups.parquet")
    write(table[10:200], tmp_path / "day1", "plain.csv")
    write(table[200:], tmp_path / "day[2]", "batches.feather")
    write(table, tmp_path / "_temporary", "plain.csv")
    (tmp_path / "day1" / "_SUCCESS").touch()
    (tmp_path / "day1" / ".groups.parquet.crc").touch()
    assert_matches(fl.evaluate(tmp_path / pattern, LOSSES, **ROLES).to_dicts(), clicks())


def test_wrong_type_names_the_file(tmp_path):
    with pytest.raises(TypeError, match=r"groups\.parquet: .*'note'"):
        fl.evaluate(write(clicks(), tmp_path, "groups.parquet"), "mse", y_true="clicked", y_pred="note")


@pytest.mark.parametrize(
    ("columns", "loss", "message"),
    [
        ({"y": ["1"], "p": [0.5]}, "mse", r"y_true \(column 'y'\) must hold real numbers"),
        ({"y": [1], "p": [0.5]}, "brier:pos_label=a", r"y_true \(column 'y'\) holds numbers"),
        ({"y": [0, 0, 0], "p": [[0.5, 0.5], None, [1.0]]}, "cross_entropy", "row 3, column 'p': the list has length 1"),
    ],
)
def test_every_fault_names_its_file_and_column(columns, loss, message, tmp_path):
    with pytest.raises((TypeError, SourceError), match=rf"groups\.parquet.*{message}"):
        fl.evaluate(write(columns, tmp_path, "groups.parquet"), loss, y_true="y", y_pred="p")


def test_a_link_within_a_folder_adds_no_rows(tmp_path):
    write({"y": [1.0], "p": [0.0]}, tmp_path / "run=7", "plain.csv")
    (tmp_path / "latest").symlink_to("run=7")
    [row] = fl.evaluate(tmp_path, "mae", y_true="y", y_pred="p", by="run").to_dicts()
    assert (row["run"], row["count"]) == ("7", 1)


@pytest.mark.parametrize("collect", [iter, set, tuple])
def test_paths_from_pathlib(collect, tmp_path):
    write(pa.table(clicks())[:10], tmp_path, "plain.csv")
    write(pa.table(clicks())[10:], tmp_path, "groups.parquet")
    assert_matches(fl.evaluate(collect(tmp_path.glob("*")), LOSSES, **ROLES).to_dicts(), clicks())


def test_folder_may_hold_notes(tmp_path):
    write(clicks(), tmp_path, "plain.csv")
    (tmp_path / "README.md").write_text("Clicks")
    assert_matches(fl.evaluate(tmp_path, LOSSES, **ROLES).to_dicts(), clicks())


@pytest.mark.parametrize("keys", [["country"], ["clicked", "country"]])
def test_hive_partitions(keys, tmp_path):
    pq.write_to_dataset(pa.table(clicks()), tmp_path, partition_cols=keys)
    assert_matches(fl.evaluate(tmp_path, LOSSES, **ROLES).to_dicts(), clicks())


def test_misspelt_label_is_noticed_in_files_split_by_label(tmp_path):
    pq.write_to_dataset(pa.table({"y": ["no", "yes"], "p": [0.5, 0.5]}), tmp_path, partition_cols=["y"])
    with pytest.raises(SourceError, match=r"y=yes.*two labels only: pos_label='Yes'"):
        fl.evaluate(tmp_path, "brier:pos_label=Yes", y_true="y", y_pred="p")


def test_null_partition(tmp_path):
    pq.write_to_dataset(pa.table({"y": [1, 2], "p": [0, 0], "day": ["01", None]}), tmp_path, partition_cols=["day"])
    rows = fl.evaluate(tmp_path, "mae", y_true="y", y_pred="p", by="day").to_dicts()
    assert {row["day"]: row["value"] for row in rows} == {"01": 1.0, None: 2.0}


def test_paths_that_give_no_table(tmp_path):
    for path, message in [("", "in this folder"), ("*.csv", "no file matches"), ("a.csv", "no such file")]:
        with pytest.raises(FileNotFoundError, match=message):
            fl.evaluate(tmp_path / path, LOSSES, **ROLES)
    (tmp_path / "book.xlsx").write_text("PK")
    with pytest.raises(SourceError, match="xlsx files cannot be read"):
        fl.evaluate(tmp_path, LOSSES, **ROLES)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(SourceError, match="Delta"):
        fl.evaluate(tmp_path, LOSSES, **ROLES)


def test_progress_goes_to_stderr(tmp_path, capsys):
    fl.evaluate(write(clicks(), tmp_path, "plain.csv"), LOSSES, **ROLES, progress=True)
    printed = capsys.readouterr()
    assert "%" in printed.err
    assert not printed.out


@pytest.fixture
def shards(tmp_path, monkeypatch):
    """Writes rows to a hundred files that are small enough to be evaluated together."""
    monkeypatch.setattr("fastloss.sources.files.pipeline._WORTH_A_THREAD_BYTES", 1 << 19)

    def write_shards(data, name):
        for number in range(100):
            rows = {column: values[3 * number : 3 * number + 3] for column, values in data.items()}
            write(rows, tmp_path / f"shard={number:02}", name)
        return tmp_path

    return write_shards


@each_format
def test_many_small_files(name, shards):
    folder = shards(clicks(), name)
    assert_matches(fl.evaluate(folder, LOSSES, **ROLES).to_dicts(), clicks())
    rows = fl.evaluate(folder, "mae", y_true="shard", y_pred="weight", by="shard").to_dicts()
    errors = [abs(row // 3 - weight) for row, weight in enumerate(clicks()["weight"])]
    assert [row["shard"] for row in rows] == [f"{number:02}" for number in range(100)]
    assert [row["value"] for row in rows] == pytest.approx([sum(errors[at : at + 3]) / 3 for at in range(0, 300, 3)])


@each_format
def test_first_bad_value_among_small_files_is_placed(name, shards):
    data = clicks()
    data["new"][211] = data["new"][220] = 1.5
    with pytest.raises(SourceError, match=r"shard=70.*, row 2\b.*column 'new'.*1\.5"):
        fl.evaluate(shards(data, name), LOSSES, **ROLES)


def test_small_files_may_differ_in_type(shards):
    data = clicks()
    data["clicked"][30:33] = map(bool, data["clicked"][30:33])
    data["weight"][60:63] = [1, 2, 3]
    assert_matches(fl.evaluate(shards(data, "groups.parquet"), LOSSES, **ROLES).to_dicts(), data)


def test_damage_reads_the_same_among_other_small_files(shards, tmp_path):
    def outcome(*paths):
        try:
            return {row["k"] for row in fl.evaluate(paths, "mse", y_true="y", y_pred="y", by="k").to_dicts()}
        except (ValueError, TypeError):
            return None

    sound, damaged = tmp_path / "sound.parquet", tmp_path / "damaged.parquet"
    pq.write_table(pa.table({"k": ["z"], "y": [0]}), sound)
    pq.write_table(pa.table({"k": list("abcde" * 4), "y": [0] * 20}), damaged, compression="none")
    content = damaged.read_bytes()
    for at in range(4, 120):
        damaged.write_bytes(content[:at] + b"\x7f" + content[at + 1 :])
        alone = outcome(damaged)
        assert outcome(sound, damaged) == (alone and alone | {"z"})
