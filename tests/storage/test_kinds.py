from typing import Any, TypeVar

import numpy as np
from typing_extensions import TypeAliasType

from prudent.storage.kinds import options_of

First, Second = TypeVar("First"), TypeVar("Second")


def test_an_alias_allows_what_it_stands_for():
    # NumPy 2.5 defines NDArray like this; the versions for Python 3.11 do not.
    array = TypeAliasType("array", np.ndarray[Any, np.dtype[First]], type_params=(First,))
    swapped = TypeAliasType("swapped", dict[Second, First], type_params=(First, Second))
    nested = TypeAliasType("nested", TypeAliasType("inner", int | None))
    assert options_of(array[np.bool_]) == options_of(np.ndarray[Any, np.dtype[np.bool_]])
    assert options_of(swapped[int, str]) == options_of(dict[str, int])
    assert options_of(nested) == options_of(int | None)
