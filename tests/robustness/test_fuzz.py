"""Seeded mutation fuzzing of the two parsers: whatever they are given, they succeed or raise ValueError."""

import copy
import mmap
import pickle
import random
import signal
import tempfile
import warnings
from pathlib import Path

import numpy as np

import fastloss as fl
from fastloss.evaluation import storage
from tests.robustness.isolation import THOROUGH, linux_only, run_isolated
from tests.support.table import CASES, SCORES

pytestmark = linux_only

# The caps stop a runaway. They are far above what any one input needs.
MEMORY_CAP = 1 << 30
CPU_SECONDS_EACH = 10

TOKENS = [
    *":=,|\\'\"% \n\0-+._é٣\ud800\u202e",
    *["", "0", "-0", "1e999", "1e-999", "nan", "inf", "true", "none", "1j", "0x10", "9" * 400, "9" * 5000, "%zz"],
    *["classes=", "class_weight=", "pos_label=", "ignore_index=", "eps=", "mse", "1|" * 20_000, "(" * 20_000],
]
JSON_VALUES = [None, True, 0, -1, 1, 2**31, 2**63, 10**30, 0.5, float("nan"), "", "mse", "r2", "<f8", [], [[]], {}]
ELEMENTS = [0, 1, -1, 2, 127, 255, 2**31 - 1, -(2**31), 2**62, -(2**63), np.nan, np.inf]


def survive(attempt, inputs):
    """Try each input under the caps. The mutations must be mild enough that some get through, yet not all."""
    import resource

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MEMORY_CAP,) * 2)
    warnings.simplefilter("ignore")
    outcomes = set()
    for given in inputs:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_EACH)  # the signal ends the process, even inside a kernel
        try:
            outcomes.add(attempt(given))
        except Exception as error:
            error.add_note(f"for {given!r:.2000}")
            raise
    assert outcomes == {"accepted", "refused"}


def mutated_texts(rng, count):
    seeds = [str(fl.Loss(case.name, **case.parameters)) for case in CASES + SCORES]
    seeds += ["cross_entropy:classes=a|b,class_weight=1|2", "perplexity:ignore_index=-1", "hinge:pos_label=yes"] * 9
    for _ in range(count):
        text = rng.choice(seeds)
        for _ in range(rng.randint(1, 3)):
            start = rng.choice([rng.randint(0, len(text)), text.rfind("=") + 1, len(text)])
            end = rng.choice([start, start + 1, len(text)])
            text = text[:start] + rng.choice([*TOKENS, "," + rng.choice(seeds).partition(":")[2]]) + text[end:]
        yield text


def parse_loss(text):
    try:
        loss = fl.Loss(text)
    except ValueError:
        return "refused"
    again = fl.Loss(str(loss))
    assert (again, hash(again), str(again)) == (loss, hash(loss), str(loss))
    assert pickle.loads(pickle.dumps(loss)) == loss
    return "accepted"


def fuzz_loss_text(count):
    survive(parse_loss, mutated_texts(random.Random(0), count))


def test_loss_text():
    run_isolated(fuzz_loss_text, 100_000 if THOROUGH else 3000)


def saved_states(path):
    y, p = np.arange(6.0), np.linspace(1, 4, 6)
    days = np.datetime64("2024-02-28") + np.arange(6) // 2
    for by in (None, [2**62, -1, 0] * 2, {"name": ["é", "", None] * 2, "day": days, "flag": y > 2}):
        evaluator = fl.Evaluator(["huber:delta=2", "r2"])
        evaluator.update(y, {"old": p, "new": p + 1}, by=by)
        evaluator.save(path)
        yield path.read_bytes()


def mutate_json(rng, node):
    if isinstance(node, dict | list) and node and rng.random() < 0.9:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if rng.random() < 0.1:
            del node[key]
        else:
            node[key] = mutate_json(rng, node[key])
        return node
    return copy.deepcopy(rng.choice([*JSON_VALUES, node * 2 if isinstance(node, list) else node]))


def mutate_array(rng, array):
    if array.size and rng.random() < 0.7:
        array[rng.randrange(array.size)] = np.array(rng.choice(ELEMENTS)).astype(array.dtype)
        return array
    return rng.choice([array[:0], array[:-1], array[::-1], np.tile(array, 2), array.astype(rng.choice("Bid"))])


def mutated_states(rng, seeds, count):
    """Mostly files with a right checksum, since that would otherwise turn every mutation away at the door."""
    for _ in range(count):
        data = rng.choice(seeds)
        description, arrays = storage.unpack(data)
        target = rng.choice(["bytes", "header", "header", "array", "array"])
        if target == "bytes":
            start = rng.choice([rng.randrange(24), rng.randrange(len(data))])
            yield data[:start] + rng.randbytes(rng.randrange(3)) + data[start + rng.choice([0, 1, 2, len(data)]) :]
            continue
        if target == "header":
            key = rng.choice(list(description))
            description[key] = mutate_json(rng, description[key])
        else:
            index = rng.randrange(len(arrays))
            arrays[index] = mutate_array(rng, arrays[index])
        yield b"".join(storage.pack(description, arrays))


def fuzz_saved_state(count):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state")

        def load_and_use(data):
            path.write_bytes(data)
            try:
                evaluator = fl.Evaluator.load(path)
                report = (evaluator + evaluator).result()
            except ValueError:
                return "refused"
            assert len(report.to_dicts()) == len(report)
            assert str(report)
            return "accepted"

        survive(load_and_use, mutated_states(random.Random(0), list(saved_states(path)), count))


def test_saved_state():
    run_isolated(fuzz_saved_state, 20_000 if THOROUGH else 1500)
