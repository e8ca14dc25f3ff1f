"""A handful of generated programs for each rule, and the written examples, behave the same after `--fix`."""

import pytest
from recipes import RECIPES, generate
from trial import try_fixes

from examples import EXAMPLES

SEEDS = range(4)


def assert_unharmed(runner, program):
    outcome = try_fixes(runner, program)
    assert not outcome.crashed
    assert outcome.harm is None, str(outcome.harm)
    return outcome


@pytest.mark.parametrize("rule", RECIPES)
def test_the_plainest_program_gets_a_safe_fix(runner, rule):
    """Offering no fix at all would pass the other tests."""
    outcome = assert_unharmed(runner, generate(f"{rule}-0", traits={}))
    assert outcome.works
    assert rule in outcome.fixed


@pytest.mark.parametrize("name", [f"{rule}-{seed}" for rule in RECIPES for seed in SEEDS])
def test_generated_program(runner, name):
    if not assert_unharmed(runner, generate(name)).works:
        pytest.skip("it works on no machine, so it proves nothing")


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(runner, name):
    assert assert_unharmed(runner, EXAMPLES[name]).works
