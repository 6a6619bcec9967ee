"""A mask that hides an entry is never dropped."""

import numpy as np
import pytest

import towline as tw
from every_call import CALLS, B, S, assert_same


def masked(array):
    result = np.ma.array(array, copy=True, mask=False)
    result[(-1,) * array.ndim] = np.ma.masked
    return result


@pytest.mark.parametrize("name", CALLS)
def test_a_masked_entry_in_any_argument_is_refused(name, device):
    function, arrays = CALLS[name]
    for place in range(len(arrays)):
        given = [masked(each) if i == place else each.copy() for i, each in enumerate(arrays)]
        with (
            tw.Context(device=device),
            pytest.raises(TypeError, match=r": \w+( \d)? has masked entries"),
        ):
            function(*given)


@pytest.mark.parametrize("mask", [np.ma.nomask, False], ids=["no mask", "all false"])
@pytest.mark.parametrize("name", CALLS)
def test_a_mask_that_hides_nothing_changes_nothing(name, mask, device):
    function, arrays = CALLS[name]
    with tw.Context(device=device):
        result = function(*(np.ma.array(each, copy=True, mask=mask) for each in arrays))
        assert_same(result, function(*(each.copy() for each in arrays)))


class Variable:
    """As netCDF's are."""

    def __array__(self, dtype=None, copy=None):
        return masked(S)


@pytest.mark.parametrize(
    "a",
    [list(masked(S)), (S, masked(S)), [[2, 1], [1, np.ma.masked]], [[S, masked(S)]], Variable()],
    ids=["rows", "stack", "entry", "deep", "made on demand"],
)
def test_a_mask_inside_another_object_is_found(a):
    with pytest.raises(TypeError, match="solve: a has masked entries"):
        tw.solve(a, B)
    with pytest.raises(TypeError, match="evaluate: a has masked entries"):
        tw.evaluate("2*a", a=a)


def test_a_masked_array_is_not_sent_to_a_gpu():
    with pytest.raises(TypeError, match="to_device: array has masked entries"):
        tw.to_device(masked(S))


def test_a_list_that_holds_itself_is_still_no_array():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="solve: a is not an array"):
        tw.solve(endless, B)
