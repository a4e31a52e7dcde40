"""Retained news among nodes that move, against the engine's own search."""

from hypothesis import given
from hypothesis import strategies as st

from dxmessaging import MessageBus
from panda_bridge import OWN_NODE, MessageAwareComponent, Scene, handles
from tests.messages import Health

SOURCES = ("a", "**/a", "*/b", "**/=team=red", OWN_NODE)


def gauge_class(source):
    class Gauge(MessageAwareComponent):
        wanted = source

        def __init__(self, revives):
            self.revives, self.heard, self.since_it_matched = revives, [], []

        @handles(Health, source=source)
        def show(self, news, source):
            self.heard.append((source, news.points))
            self.since_it_matched.append(self.heard[-1])
            if self.revives and news.points % 2:
                self.revives = False
                Health(news.points + 1001).emit_from(source, self.scene.bus)

    return Gauge


GAUGES = [gauge_class(source) for source in SOURCES]
ACTIONS = ["emit"] * 3 + ["gauge"] * 2 + ["stash", "unstash", "move", "switch", "retire", "rename"]
number = st.integers(0, 23)


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), number, number), max_size=30), st.booleans())
def test_each_gauge_ends_on_the_latest_of_all_that_it_matches(dx_base, program, is_crowded):
    render = dx_base.render
    with Scene(dx_base, MessageBus()) as scene:
        nodes, gauges = [render.attach_new_node(name) for name in "aabc"], []
        for extra in range(20 * is_crowded):  # with many sources, a new listener goes by an index
            Health(-2 * extra).emit_from(render.attach_new_node("extra"), scene.bus)
        for points, (action, a, b) in enumerate(program):
            node, other = nodes[a % 4], [*nodes, render, render][b % 6]
            if action == "emit":
                Health(points).emit_from(node, scene.bus)
            elif action == "gauge":
                gauges.append(GAUGES[b % len(GAUGES)](revives=a > 15))
                scene.attach(node if gauges[-1].wanted is OWN_NODE else render, gauges[-1])
            elif action == "stash" and not node.is_stashed():
                node.stash()
            elif action == "unstash" and node.is_stashed():
                node.unstash()
            elif action == "move" and not node.is_ancestor_of(other):
                node.reparent_to(other)
            elif action == "switch" and gauges:
                gauges[a % len(gauges)].enabled = b % 2
            elif action == "retire":
                scene.attach(node).destroy(keep_node=True)
            elif action == "rename":
                node.name = "ab"[b % 2]
                node.set_tag("team", "red" if b % 3 else "blue")
                for _ in range(12 if is_crowded else 2):  # the rest of a round, and a whole one
                    dx_base.taskMgr.step()
            for gauge in gauges:
                lately = gauge.since_it_matched
                assert len(set(lately)) == len(lately)
                matches = [gauge.node] if gauge.wanted is OWN_NODE else scene.find_all(gauge.wanted)
                lately[:] = [each for each in lately if each[0] in matches]
                for source in matches if gauge.active else ():
                    if latest := scene.bus.latest(Health, source=source):
                        assert dict(gauge.heard).get(source) == latest.points
    render.node().remove_all_children()
