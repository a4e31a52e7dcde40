import gc
import importlib

import pytest

from dxmessaging import (
    ANY,
    MessageBus,
    MessageRegistrationToken,
    TargetedMessage,
)
from dxmessaging.diagnostics import (
    explain,
)
from panda_bridge import (
    MessageAwareComponent,
    handles,
)
from tests.messages import Burn, Damage


class Health(MessageAwareComponent):
    @handles(Damage)
    def take(self):
        raise AssertionError("explain must call nothing")


def hear(): ...


@pytest.fixture
def orc(dx_scene):
    node = dx_scene.base.render.attach_new_node("squad").attach_new_node("orc")
    return dx_scene.attach(node, Health()).components[0]


def test_who_would_run_in_order(orc):
    gc.collect()  # the buses of earlier tests
    token = MessageRegistrationToken()
    token.register_post_processor(Damage, hear, target="**/orc")
    token.register(Damage, hear, target=orc.node, priority=-1)
    assert str(explain(Damage, target="squad/orc")).splitlines() == [
        "Damage at render/squad/orc would run:",
        "  1. handler hear for Damage at render/squad/orc (priority -1)",
        "  2. handler Health.take for Damage at render/squad/orc and Health of render/squad/orc",
        "  3. post-processor hear for Damage at pattern '**/orc'",
    ]


def listen(bus=None, cls=Damage, role="register", **address):
    token = MessageRegistrationToken(bus)
    getattr(token, role)(cls, hear, **address)
    return token


NEAR_MISSES = {
    "its component is disabled": lambda orc: setattr(orc, "enabled", False),
    "its node is stashed": lambda orc: orc.node.stash(),
    "its ancestor squad is detached": lambda orc: orc.node.get_parent().detach_node(),
    "its token is disabled": lambda orc: listen(target=orc.node).disable(),
    "on the component Health": lambda orc: listen(target=orc),
    "on the ancestor render/squad": lambda orc: listen(target=orc.node.get_parent()),
    "on the descendant": lambda orc: listen(target=orc.node.attach_new_node("arm")),
    "on another bus": lambda orc: listen(
        orc.__dict__.setdefault("bus", MessageBus()), target=orc.node
    ),
    "only for the subclass Burn": lambda orc: listen(cls=Burn, target=orc.node),
    "another class of that name": lambda orc: listen(
        cls=type("Damage", (TargetedMessage,), {}), target=ANY
    ),
    "matches nothing. For 'ork', did you mean 'orc'": lambda orc: listen(target="squad/ork"),
    "stands in the way": lambda orc: listen(role="register_interceptor", target=ANY),
}


@pytest.mark.parametrize("reason", NEAR_MISSES)
def test_near_misses(orc, reason):
    def misses():
        return [miss for miss in explain(Damage, target=orc.node).near_misses if reason in miss]

    before = misses()
    NEAR_MISSES[reason](orc)
    assert misses() != before and misses()


@pytest.mark.parametrize("sent", ["Hit", "Stab"])
def test_a_reloaded_module_is_named_with_the_side_that_is_out_of_date(orc, reloadable, sent):
    def misses(cls):
        return [m for m in explain(cls, target=orc.node).near_misses if "was reloaded" in m]

    old = getattr(reloadable, sent)
    listen(cls=reloadable.Hit, target=orc.node)
    assert misses(old) == []
    importlib.reload(reloadable)
    [miss] = misses(getattr(reloadable, sent))
    assert "reloadable was reloaded, and it waits for the old Hit" in miss
    assert "register or attach it again" in miss
    listen(cls=reloadable.Hit, target=orc.node)
    assert len(explain(getattr(reloadable, sent), target=orc.node).would_run) == 1
    [miss] = misses(old)
    assert "the sender still uses the old Hit" in miss


def test_classes_that_a_function_makes_twice_are_not_called_reloaded(orc):
    def make():
        class Hit(TargetedMessage): ...

        return Hit

    listen(cls=make(), target=orc.node)
    [miss] = explain(make(), target=orc.node).near_misses
    assert "another class of that name" in miss


def test_a_removed_target_and_mistakes(orc):
    node = orc.node
    node.remove_node()
    assert (
        "Nobody would hear" in (text := str(explain(Damage(), target=node)))
        and "remove_node" in text
    )
    with pytest.raises(TypeError, match="target="):
        explain(Damage)
