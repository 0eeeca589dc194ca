from features.compiling import compiled


def test_a_function_that_cannot_be_cached_is_still_compiled():
    double = compiled(eval("lambda x: 2 * x"))  # it has no file, so numba finds no folder for it
    assert double(21) == 42 and double.signatures
