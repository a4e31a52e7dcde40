"""Each way to send that the manual teaches, with one listener, among 3,000 GameObjects."""

from itertools import cycle, islice

import pytest
from direct.actor.Actor import Actor

from dxmessaging import ANY, MessageRegistrationToken
from panda_bridge import MessageAwareComponent, handles, intercepts, post_processes
from tests.benchmarks.entities import nodes_under
from tests.benchmarks.listeners import Listener, loop_over
from tests.messages import Burn, Damage, Died

SIZE = 3000


class Unit(MessageAwareComponent):
    def __init__(self):
        self.calls = 0

    @handles(Damage)
    def take(self, message):
        self.calls += 1


class Guarded(Unit):
    @intercepts(Damage)
    def before(self, message):
        self.calls += 1

    @post_processes(Damage)
    def after(self, message):
        self.calls += 1


TARGETS = {
    "at a NodePath": ("message.emit_at(each)", lambda unit: unit.node.get_ancestor(0)),
    "at a GameObject": ("message.emit_at(each)", lambda unit: unit.game_object),
    "at a component": ("message.emit_at(each)", lambda unit: unit),
    "at self.node": ("message.emit_at(each.node)", lambda unit: unit),
    "at an Actor": ("message.emit_at(each)", lambda unit: unit.node),
    "interceptor, handler and post-processor": ("message.emit_at(each)", lambda unit: unit.node),
}


@pytest.mark.parametrize("work", TARGETS)
def test_sending(measure, dx_base, our_scene, side, work):
    nodes, message, count = nodes_under(dx_base.render, SIZE), Damage(), 3 if "," in work else 1
    if "Actor" in work:
        parents, nodes = nodes, [Actor() for _ in nodes]
        for actor, parent in zip(nodes, parents, strict=True):
            actor.reparent_to(parent)
    if our_scene:
        group = [
            our_scene.attach(n, (Guarded if count > 1 else Unit)()).components[0] for n in nodes
        ]
        statement, address_of = TARGETS[work]
        run = loop_over(statement, list(map(address_of, group)), message=message)
    else:
        names = [f"damage-{number}" for number in range(SIZE)]
        group = [Listener() for _ in range(SIZE * count)]
        for listener, name in zip(group, cycle(names)):
            listener.accept(name, listener.hear)
        run = loop_over(
            "messenger.send(each, [message])", names, messenger=dx_base.messenger, message=message
        )
    assert measure(work, SIZE, side, run, SIZE, 20) * count == sum(each.calls for each in group)


def test_the_first_emit(measure, dx_base, our_scene, side):
    """Each round has new objects, and new events on the plain side."""
    group, addresses, levels, made = [], [], [], []

    def build():
        while levels:
            levels.pop().remove_node()
        for listener in () if our_scene else group:
            listener.ignore_all()
        levels.append(dx_base.render.attach_new_node("level"))
        nodes = nodes_under(levels[0], SIZE)
        group[:] = [Unit() if our_scene else Listener() for _ in nodes]
        if our_scene:
            addresses[:] = map(our_scene.attach, nodes, group)
        else:
            addresses[:] = [f"damage-{node.get_key()}" for node in nodes]
            for listener, name in zip(group, addresses, strict=True):
                listener.accept(name, listener.hear)
        made.extend(group)

    statement = "message.emit_at(each)" if our_scene else "messenger.send(each, [message])"
    run = loop_over(statement, addresses, messenger=dx_base.messenger, message=Damage())
    done = measure("at a GameObject, its first", SIZE, side, run, SIZE, 20, build)
    assert done == sum(each.calls for each in made)


SOURCES = {
    "broadcast to ANY": ANY,
    "broadcast to ANY, with the source": ANY,
    "broadcast to a standing path": "*/unit",
    "broadcast to a standing tag": "**/=team=red",
    "broadcast that nobody hears": None,
}


@pytest.mark.parametrize("work", SOURCES)
def test_broadcasting(measure, dx_base, our_scene, side, work):
    nodes, message, listener = nodes_under(dx_base.render, SIZE), Died(), Listener()
    hear, source = listener.hear_at if "source" in work else listener.hear, SOURCES[work]
    for node in nodes:
        node.name = "unit"
        node.set_tag("team", "red")
    if our_scene:
        if source:
            MessageRegistrationToken().register(Died, hear, source=source)
        units = [our_scene.attach(node, Unit()).components[0] for node in nodes]
        run = loop_over("each.broadcast(message)", units, message=message)
    else:
        listener.accept("died" if source else "other", hear)
        statement = f"messenger.send('died', [message{', each' * ('source' in work)}])"
        run = loop_over(statement, nodes, messenger=dx_base.messenger, message=message)
    assert measure(work, SIZE, side, run, SIZE, 20) * bool(source) == listener.calls


def test_an_exact_path(measure, dx_base, our_scene, side):
    nodes, message, listener = nodes_under(dx_base.render, SIZE), Damage(), Listener()
    paths = list(islice(cycle(str(node).removeprefix("render/") for node in nodes[::97]), 500))
    for node in nodes:
        if our_scene:
            our_scene.attach(node).token.register(Damage, listener.hear, target=node)
        else:
            listener.accept(f"damage-{node.get_key()}", listener.hear)
    plain = "messenger.send(f'damage-{render.find(each).get_key()}', [message])"
    names = {"messenger": dx_base.messenger, "render": dx_base.render, "message": message}
    run = loop_over("message.emit_at(each)" if our_scene else plain, paths, **names)
    assert measure("at an exact path", SIZE, side, run, len(paths), 20) == listener.calls


@pytest.mark.parametrize("visit", ["comes and goes", "stays for an emit"])
def test_a_visiting_listener(measure, dx_scene, visit):
    """What the next emit at each address costs after a change to the listeners for ANY."""
    units = [dx_scene.attach(n, Unit()) for n in nodes_under(dx_scene.base.render, SIZE)]
    emit_at_each = loop_over("message.emit_at(each)", units, message=Burn())

    def run():
        with MessageRegistrationToken() as token:
            token.register(Damage, Listener().hear, target=ANY)
            if visit == "comes and goes":
                token.close()
            emit_at_each()

    for _ in range(3):
        emit_at_each()
    done = measure(f"emit after an ANY listener {visit}", SIZE, "ours", run, SIZE, 10)
    assert done + 3 * SIZE == sum(unit.components[0].calls for unit in units)
