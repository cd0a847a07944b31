"""The build step that turns the formulas into typed Cython, and stamps the loops around them."""

import ast
import inspect
from collections.abc import Iterator

from fastloss.catalogue.kernels import Formula, arguments_of
from fastloss.formulas import primitives
from fastloss.kernels.loops import Loop, all_loops

# Where a loop keeps what a formula names. Any other name is a constant, which has one place in all kernels.
_VARIABLES = {"y": "y", "p": "p", "z": "p"} | {
    name: f"known[{at}]" for at, name in enumerate(("first", "second", "s0", "s1", "s2", "s3"))
}
_RESULTS = {primitives.Real: 1, primitives.Pair: 2, primitives.Parts: 4}
_LIMITS = {"INF": "INFINITY", "NAN": "NAN"}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.BitAnd: "&", ast.BitOr: "|",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip


class Translation:
    """One formula as Cython. Several results go through pointers. `callees` are the formulas that it calls."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self.callees: list[Formula] = []
        self.results = _RESULTS[formula.__annotations__["return"]]
        self._locals: dict[str, str] = {}
        definition = ast.parse(inspect.getsource(formula)).body[0]
        assert isinstance(definition, ast.FunctionDef)
        self._body = definition.body[bool(formula.__doc__) :]
        self._lines = [line for statement in self._body for line in self._statement(statement)]

    def __str__(self) -> str:
        parameters = [f"real {name}_" for name in arguments_of(self.formula)]
        parameters += [f"real* out{at}" for at in range(self.results) if self.results > 1]
        kind = "real" if self.results == 1 else "void"
        lines = [*(f"cdef {type_} {name}_" for name, type_ in self._locals.items()), *self._lines]
        head = f"cdef inline {kind} formula_{self.formula.__name__}({', '.join(parameters)}) noexcept nogil:"
        return "\n    ".join([head, *lines])

    @property
    def parts(self) -> int:
        """The number of results before those that are always 0."""
        match self._body[-1]:
            case ast.Return(ast.Tuple(values)):
                return max(at for at, value in enumerate(values, 1) if not isinstance(value, ast.Constant))
        return Translation(self.callees[-1]).parts

    def _statement(self, node: ast.stmt) -> Iterator[str]:
        match node:
            case ast.Assign([ast.Name(name)], value):
                is_test = isinstance(value, ast.Compare) or isinstance(getattr(value, "op", 0), ast.BitAnd | ast.BitOr)
                self._locals[name] = "bint" if is_test else "real"
                yield f"{name}_ = {self._expression(value)}"
            case ast.Assign([ast.Tuple(targets)], ast.Call() as call):
                names = [ast.unparse(target) for target in targets]
                self._locals.update(dict.fromkeys(names, "real"))
                yield self._call(call, [f"&{name}_" for name in names])
            case ast.Return(ast.Tuple(values)):
                yield from (f"out{at}[0] = {self._expression(value)}" for at, value in enumerate(values))
            case ast.Return(ast.Call() as call) if self.results > 1:
                yield self._call(call, [f"out{at}" for at in range(self.results)])
            case ast.Return(ast.expr() as value):
                yield f"return {self._expression(value)}"
            case _:
                raise self._refusal(node)

    def _expression(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int() | float() as value):  # without the cast, C would promote float32 code to double
                return f"(<real>{value!r})"
            case ast.Name(name):
                return f"(<real>{_LIMITS[name]})" if name in _LIMITS else f"{name}_"
            case ast.UnaryOp(ast.USub(), ast.Call(ast.Name("absolute"), [operand])):
                return f"negated_size({self._expression(operand)})"
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self._expression(operand)})"
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return f"({self._expression(left)} {_OPERATORS[type(op)]} {self._expression(right)})"
            case ast.Call():
                return self._call(node, [])
        raise self._refusal(node)

    def _call(self, node: ast.Call, pointers: list[str]) -> str:
        name = ast.unparse(node.func)
        callee = self.formula.__globals__.get(name)
        if callee is None or node.keywords:
            raise self._refusal(node)
        arguments = ", ".join([*map(self._expression, node.args), *pointers])
        if callee is getattr(primitives, name, None):
            return f"{name}({arguments})"
        self.callees.append(callee)
        return f"formula_{name}({arguments})"

    def _refusal(self, node: ast.AST) -> SyntaxError:
        return SyntaxError(f"the formula {self.formula.__name__} is not straight-line arithmetic: {ast.unparse(node)}")


def _adapter(translation: Translation, constants: list[str]) -> str:
    """The formula with the one signature that all the loops take."""
    places = _VARIABLES | {name: f"c[ROW_WIDTH + {at}]" for at, name in enumerate(constants)}
    name, arguments = translation.formula.__name__, [places[name] for name in arguments_of(translation.formula)]
    arguments += [f"result + {at}" for at in range(translation.results) if translation.results > 1]
    return (
        f"cdef inline void apply_{name}(real y, real p, const real* c, const real* known, real* result) noexcept nogil:"
        f"\n    {'result[0] = ' * (translation.results == 1)}formula_{name}({', '.join(arguments)})"
    )


def _stamp(loop: Loop, translation: Translation, real: str) -> str:
    options = [*loop.options, str(translation.parts)] if loop.template == "reduce_rows" else loop.options
    arguments = ", ".join([f"apply_{loop.formula.__name__}[{real}]", "operands", *options])
    return (
        f"cdef Sums stamped_{loop.name}_{real}(const Operands* operands) noexcept nogil:"
        f"\n    return {loop.template}[{real}]({arguments})"
    )


def stamped_source() -> str:
    """The text of `stamped.pxi`."""
    loops = all_loops()
    translations: dict[Formula, Translation] = {}

    def translate(formula: Formula) -> None:
        if formula not in translations:
            translation = Translation(formula)
            for callee in translation.callees:
                translate(callee)
            translations[formula] = translation

    for loop in loops:
        translate(loop.formula)
    named = {name for loop in loops for name in arguments_of(loop.formula)}
    constants = ["width", *sorted(named - {*_VARIABLES, "width"})]
    parts = [str(translation) for translation in translations.values()]
    parts += [_adapter(translations[formula], constants) for formula in dict.fromkeys(loop.formula for loop in loops)]
    parts += [_stamp(loop, translations[loop.formula], real) for loop in loops for real in ("double", "float")]
    addresses = (f"<size_t>stamped_{loop.name}_{real}" for loop in loops for real in ("double", "float"))
    parts.append(f"cdef size_t ADDRESSES[{2 * len(loops)}]\nADDRESSES[:] = [{', '.join(addresses)}]")
    parts.append(
        f"cdef dict STAMPED = {{name: (ADDRESSES[2 * at], ADDRESSES[2 * at + 1])"
        f" for at, name in enumerate({' '.join(loop.name for loop in loops)!r}.split())}}"
    )
    parts.append(f"cdef list CONSTANTS = {constants}\nassert ROW_WIDTH + len(CONSTANTS) <= MOST_CONSTANTS")
    return "\n\n".join(parts) + "\n"
