"""Times each side of a comparison with pytest-benchmark, and prints the ratios."""

import gc
from math import inf

import pytest

from tests.benchmarks.report import OURS, PLAIN, report

RESULTS = pytest.StashKey[dict]()


def pytest_collection_modifyitems(config, items):
    benchmarks = [item for item in items if "record" in item.fixturenames]
    for item in benchmarks:
        item.add_marker("dx_no_trace")
    if not config.getoption("benchmark_enable"):
        smallest = {}
        for kind, size in map(kind_and_size, benchmarks):
            smallest[kind] = min(smallest.get(kind, inf), size)
        larger = {item for item in benchmarks if kind_and_size(item) not in smallest.items()}
        config.hook.pytest_deselected(items=list(larger))
        items[:] = [item for item in items if item not in larger]


def kind_and_size(item):
    parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
    size = parameters.pop("size", 0)
    return (item.function, *parameters.values()), size


@pytest.fixture(autouse=True)
def without_the_runners_heap(request):
    """The collector stays on, but what earlier tests hold is not this test's work."""
    if request.config.getoption("benchmark_enable"):
        gc.collect()
        gc.freeze()
    yield
    if request.config.getoption("benchmark_enable"):
        gc.unfreeze()


@pytest.fixture
def record(request):
    """Files a figure under a kind of work, a size and a side."""
    results = request.config.stash.setdefault(RESULTS, {})

    def record(work, size, side, value):
        results.setdefault(work, {}).setdefault(size, {})[side] = value

    return record


@pytest.fixture
def measure(benchmark, record):
    """Times `run`, which does `operations` of the work. Returns how many operations were done."""

    def measure(work, size, side, run, operations, rounds=40, setup=None):
        runs = 0

        def counted():
            nonlocal runs
            runs += 1
            run()

        gc.collect()
        benchmark.group = f"{work}: {size}"
        benchmark.pedantic(counted, setup=setup, rounds=rounds, warmup_rounds=1)
        if benchmark.enabled:
            record(work, size, side, benchmark.stats["min"] / operations * 1e9)
        return runs * operations

    return measure


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("benchmark_enable") and RESULTS in config.stash:
        terminalreporter.write_line("\n" + report(config.stash[RESULTS]))


@pytest.fixture(params=[OURS, PLAIN])
def side(request):
    return request.param


@pytest.fixture
def our_scene(request, dx_base, side):
    """None on the plain side, which must not pay for the scene's wrappers or tasks."""
    return request.getfixturevalue("dx_scene") if side == OURS else None


@pytest.fixture
def timed(request):
    """Whether this is a run for the figures, and not only for the checks."""
    return request.config.getoption("benchmark_enable")
