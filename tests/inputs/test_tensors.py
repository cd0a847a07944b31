"""CPU tensors of PyTorch and JAX."""

import numpy as np
import pytest

import fastloss as fl
from tests.support.errors import refused
from tests.support.samples import Sample, ordinary, some_weights
from tests.support.table import MAIN_CASES, each

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["torch", "jax.numpy"])
def library(request):
    return pytest.importorskip(request.param)


@each(MAIN_CASES)
def test_every_loss(library, case):
    sample, weights = ordinary(case, (400, 3), "float32"), some_weights(400, "float32")
    y, p = library.asarray(sample.y), library.asarray(sample.p)
    sample.check_elements(case(y, p, reduction="none"))
    sample.check_reduced(case(y, p, sample_weight=library.asarray(weights)), weights[:, None])


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "int32", "float16", "bfloat16", "float32"])
def test_every_dtype(library, dtype):
    values = library.asarray([1, 0, 1, 1], dtype=getattr(library, dtype))
    assert fl.mae(values, [0, 0, 0, 3]) == fl.mae([0, 0, 0, 3], values) == 1
    assert fl.mae([0, 0, 0, 3], values[0]) == 1.25


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("classes", [7, 300])
def test_half_precision_logits_of_a_sequence_model(library, dtype, classes):
    case = next(case for case in MAIN_CASES if str(case) == "cross_entropy-from_logits=True")
    plain = ordinary(case, 12, "float32", classes)
    logits = library.asarray(plain.p.reshape(3, 4, classes), dtype=getattr(library, dtype))
    exact = np.array(logits.tolist(), np.float32).reshape(12, classes)
    sample = Sample.of(case, plain.y, exact, bits=100)[np.arange(12).reshape(3, 4)][:, :-1]
    y = library.asarray(sample.y.copy())
    sample.check_elements(case(y, logits[:, :-1], reduction="none"))
    sample.check_reduced(case(y, logits[:, :-1], axis=1), axis=1)


def test_errors_show_the_value_that_the_tensor_holds(library):
    with refused("y_pred", 1.5, (2,)):
        fl.brier([0, 1, 1], library.asarray([0.5, 0.5, 1.5], dtype=library.bfloat16))
    with refused("y_pred", (1,), "omit"):
        fl.brier([0, 1], library.asarray([0.5, np.nan], dtype=library.bfloat16))
    with refused("y_pred", error=TypeError):
        fl.mse([0], library.asarray([1j]))


def test_tensors_as_parameters(library):
    options = {"class_weight": library.asarray([1.0, 3.0]), "classes": library.asarray([7, 5])}
    result = fl.cross_entropy(library.asarray([7, 5]), library.asarray([[1.0, 0], [0.5, 0.5]]), **options)
    assert result == pytest.approx(0.75 * np.log(2), rel=1e-6, abs=0)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_tensor_that_requires_grad(torch, dtype):
    leaf = torch.nn.Parameter(torch.tensor([1.0, 2.0], dtype=getattr(torch, dtype)))
    assert fl.mae([0, 0], leaf) == 1.5
    assert fl.mae(leaf * 2, leaf) == 1.5
    assert leaf.requires_grad
    assert leaf.grad is None


@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
def test_views_of_a_tensor(torch, dtype):
    base = torch.arange(60, dtype=getattr(torch, dtype)).reshape(6, 10)
    for view in (base.T, base[1::2, 3:], base[2].expand(4, 10), base[:0]):
        np.testing.assert_array_equal(fl.mae(view, 0, reduction="none"), view.double().numpy())


def test_a_lazily_negated_tensor(torch):
    assert fl.mae([-2.0], torch.tensor([1 + 2j]).conj().imag) == 0


def test_a_tensor_on_another_device(torch):
    with refused("y_pred", "cpu", error=(TypeError, ValueError)):
        fl.mse([1, 2], torch.empty(2, device="meta"))


class Exported:
    """An array that speaks only DLPack."""

    def __init__(self, values, device):
        self.array = np.array(values)
        self.__dlpack_device__ = lambda: (device, 0)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def test_any_dlpack_array_on_the_cpu():
    assert fl.mae([0, 0], Exported([1.0, 2.0], device=1)) == 1.5


def test_a_dlpack_array_on_a_gpu():
    with refused("y_pred", "cpu", error=(TypeError, ValueError)):
        fl.mae([0, 0], Exported([1.0, 2.0], device=2))


def test_a_list_of_tensors_that_require_grad(torch):
    assert fl.mae([0, 0], list(torch.tensor([1.0, 2.0], requires_grad=True))) == 1.5


def test_a_parameter_in_a_tensor_is_read_at_each_call(torch):
    delta, weights = torch.tensor(1.0), torch.ones(2, requires_grad=True)
    assert fl.huber([0], [4], delta=delta) == 3.5
    assert fl.huber([0], [4], delta=delta.add_(1)) == 6
    assert fl.perplexity([0], [[0.5, 0.5]], class_weight=weights) == pytest.approx(2)
