import pytest
from hypothesis import HealthCheck, settings

from dxmessaging import MessageBus, MessageRegistrationToken, use_bus

pytest_plugins = ["pytester"]

settings.register_profile(
    "quick",
    max_examples=300,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), max_examples=20_000, derandomize=False
)
settings.load_profile("quick")


@pytest.fixture(params=["plain", "traced"])
def bus(request):
    """Every rule must hold with and without a tracer, which takes emits down another path."""
    if request.param == "traced":
        yield request.getfixturevalue("dx_bus")
    else:
        with use_bus(MessageBus()) as plain:
            yield plain


@pytest.fixture
def token(bus):
    return MessageRegistrationToken(bus)


@pytest.fixture
def log():
    return []


@pytest.fixture
def say(log):
    """Makes a listener that logs a label."""
    return lambda label: lambda: log.append(label)
