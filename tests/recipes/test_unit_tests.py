"""The recipes that are themselves tests. C++'s is run in test_cpp.py, and Rust's by cargo."""

from support import PYTHON, RECIPES, run


def test_python():
    recipe = RECIPES / "python/test_lease_lost.py"
    assert "3 passed" in run(*PYTHON, "-m", "pytest", "-p", "no:cacheprovider", recipe)


def test_node():
    recipe = RECIPES / "node/lease-lost.test.mjs"
    assert "# pass 3\n" in run("node", "--test", "--test-reporter=tap", recipe)
