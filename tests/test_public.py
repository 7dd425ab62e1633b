"""Every public function and method explains itself. `test_docs` runs the examples."""

import ast
import doctest
import inspect
import re
import textwrap

import pytest

import scorecal as sc
from scorecal.sklearn import CalibratedClassifier

# Options with a fixed set of values, which a bare `str` would hide.
CHOICES = {"method", "kind", "higher_is", "dialect", "format", "asset_class", "basis"}


def public():
    named = {name: getattr(sc, name) for name in sc.__all__}
    for name, value in (named | {"CalibratedClassifier": CalibratedClassifier}).items():
        if not inspect.isclass(value):
            yield name, value
            continue
        for member, method in inspect.getmembers(value, inspect.isroutine):
            if not member.startswith("_") and (getattr(method, "__module__", "") or "").startswith(
                "scorecal"
            ):
                yield f"{name}.{member}", method


PUBLIC = dict(public())
each = pytest.mark.parametrize("function", PUBLIC.values(), ids=PUBLIC)


def sections(function):
    parts = re.split(
        r"^(Args|Returns|Raises|Examples):\n", inspect.getdoc(function) or "", flags=re.MULTILINE
    )
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def parameters(function):
    return [each for each in inspect.signature(function).parameters.values() if each.name != "self"]


@each
def test_each_parameter_the_result_and_the_errors_are_documented(function):
    found = sections(function)
    documented = re.findall(r"^    \*{0,2}(\w+): \S", found.get("Args", ""), re.MULTILINE)
    assert sorted(documented) == sorted(parameter.name for parameter in parameters(function))
    assert "Returns" in found or inspect.signature(function).return_annotation is None
    source = ast.parse(textwrap.dedent(inspect.getsource(function)))
    assert "Raises" in found or not any(isinstance(node, ast.Raise) for node in ast.walk(source))


@each
def test_the_types_of_the_parameters_say_what_they_take(function):
    source = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    for argument in source.args.args + source.args.kwonlyargs:
        if argument.arg not in ("self", "cls"):
            annotation = ast.unparse(argument.annotation).split(" | ")
            assert "Any" not in annotation, argument.arg
            assert "str" not in annotation or argument.arg not in CHOICES, argument.arg
    # Only arguments that are handed on to another library may go unnamed. A TypedDict names its keywords.
    rest = source.args.kwarg
    assert rest is None or rest.arg == "fit_params" or ast.unparse(rest.annotation).startswith("Unpack[")


@each
def test_there_is_an_example(function):
    assert doctest.DocTestParser().get_examples(sections(function).get("Examples", ""))


@pytest.mark.parametrize(
    "name", [name for name, function in PUBLIC.items() if "weight" in inspect.signature(function).parameters]
)
def test_weights_are_not_taken_under_both_names_at_once(name):
    with pytest.raises(sc.ScorecalError, match="Give only one"):
        PUBLIC[name]([0.1, 0.2], [0, 1], weight=[1, 2], sample_weight=[1, 2])


def test_scikit_learns_name_for_weights_is_accepted():
    assert sc.evaluate([0.1, 0.5], [0, 1], sample_weight=[3, 1]).mean_pd == pytest.approx(0.2)
    shifted = sc.PointsScale().calibration().shift_to(0.05, on=[550, 650], sample_weight=[1, 0])
    assert shifted.predict(550) == pytest.approx(0.05)


def test_a_caution_of_the_fit_points_at_the_callers_line():
    with pytest.warns(sc.ScorecalWarning, match="only 9 defaults") as caught:
        sc.fit([1, 2], [1, 8], count=[50, 50])
    assert caught[0].filename == __file__
