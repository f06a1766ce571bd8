import ast
import gc

import pytest

from mstar_runtime import analysis


@pytest.mark.parametrize("parse", [analysis.parse_quietly, analysis.parse_literal])
def test_a_parse_survives_another_that_a_garbage_collection_lets_in(parse):
    def intrude(phase, details):
        ast.parse("1")

    threshold = gc.get_threshold()
    gc.callbacks.append(intrude)
    gc.set_threshold(100)
    try:
        assert parse(repr([[[1, 2]]] * 500))
    finally:
        gc.set_threshold(*threshold)
        gc.callbacks.remove(intrude)
    assert gc.isenabled()
