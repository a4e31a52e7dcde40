"""Levels that are built from a seed, and the things that play may do to their nodes."""

from random import Random

from direct.actor.Actor import Actor
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode
from panda3d.core import BitMask32, CardMaker, CollisionNode, CollisionSphere, TextNode

from panda_bridge import MessageAwareComponent


class Thing(MessageAwareComponent):
    pass


class Meddler(MessageAwareComponent):
    """Its `start` runs again in a load, and must not undo what play has done since."""

    def start(self):
        self.node.set_color_scale(0.5, 1, 0.5, 1)
        for child in [*self.node.get_children()][:1]:
            child.hide()


def colour(dice):
    return (*(dice.uniform(0.2, 1) for _ in "rgb"), 1)


def place(dice, reach=3):
    return tuple(dice.uniform(-reach, reach) for _ in "xyz")


def card(name):
    maker = CardMaker(name)
    maker.set_frame(-1, 1, -1, 1)
    return maker.generate()


def sign(name):
    node = TextNode(name)
    node.text = "AB"
    return node


def trigger(name):
    node = CollisionNode(name)
    node.add_solid(CollisionSphere(0, 0, 0, 1))
    return node


def build_level(scene, seed):
    dice = Random(seed)
    level = scene.base.render.attach_new_node("level")
    level.set_two_sided(True)
    nodes = [level]
    for _ in range(dice.randint(3, 12)):
        make = dice.choice([card, card, card, sign, trigger])
        node = dice.choice(nodes).attach_new_node(make(dice.choice(["wall", "vase", "gate", ""])))
        node.set_pos(place(dice))
        node.set_color(colour(dice))
        if dice.random() < 0.2:
            dice.choice([node.hide, node.stash, lambda node=node: node.set_transparency(1)])()
        if dice.random() < 0.3:
            scene.attach(node, dice.choice([Thing, Meddler])())
        nodes.append(node)
    return level


def reparent(node, dice, nodes):
    if not node.is_ancestor_of(parent := dice.choice(nodes)):
        dice.choice([node.reparent_to, node.wrt_reparent_to, node.stash_to])(parent)


def rewrite(node, dice, nodes):
    if type(text := node.node()) is TextNode:
        text.text = dice.choice(["", "W", "é\nM"])
        text.set_text_color(colour(dice))


def mask(node, dice, nodes):
    node.set_collide_mask(BitMask32.bit(dice.randrange(32)))
    if type(node.node()) is CollisionNode:
        node.node().set_from_collide_mask(BitMask32.bit(dice.randrange(32)))


def fade(node, dice, nodes):
    node.set_transparency(True)
    node.set_alpha_scale(dice.random())


EDITS = [
    lambda node, dice, nodes: node.set_pos(place(dice)),
    lambda node, dice, nodes: node.set_hpr(place(dice, 60)),
    lambda node, dice, nodes: node.set_scale(dice.uniform(0.5, 2)),
    lambda node, dice, nodes: node.look_at(place(dice)),
    lambda node, dice, nodes: node.set_color(colour(dice), dice.randrange(3)),
    lambda node, dice, nodes: node.set_color_scale(colour(dice)),
    lambda node, dice, nodes: node.set_name(dice.choice(["rubble", "wall"])),
    lambda node, dice, nodes: node.clear_color(),
    lambda node, dice, nodes: node.set_color_off(),
    lambda node, dice, nodes: node.clear_color_scale(),
    lambda node, dice, nodes: node.set_color_scale_off(),
    lambda node, dice, nodes: node.clear_transparency(),
    lambda node, dice, nodes: node.hide(),
    lambda node, dice, nodes: node.show(),
    lambda node, dice, nodes: node.stash(),
    lambda node, dice, nodes: node.unstash(),
    lambda node, dice, nodes: node.name == "level" or node.remove_node(),
    reparent,
    reparent,
    rewrite,
    mask,
    fade,
]


def nodes_below(top):
    """By their places, since the order among plain siblings is not saved."""
    children = [*top.get_children(), *top.get_stashed_children()]
    children.sort(key=lambda child: (*child.get_pos(),))
    return [node for child in children for node in (child, *nodes_below(child))]


def levels_nodes(scene):
    camera = scene.base.camera
    return [node for node in nodes_below(scene.base.render) if not camera.is_ancestor_of(node)]


def edit(scene, dice):
    for _ in range(dice.randrange(12)):
        if nodes := levels_nodes(scene):
            dice.choice(EDITS)(dice.choice(nodes), dice, nodes)


def masks_of(scene):
    """What the renderer does not show."""
    nodes = [path.node() for path in levels_nodes(scene)]
    masks = ("into_collide_mask", "from_collide_mask")
    return sorted((node.name, *(str(getattr(node, mask, "")) for mask in masks)) for node in nodes)


def build_panda(scene):
    actor = Actor("models/panda-model", {"walk": "models/panda-walk4", "run": "models/panda-walk4"})
    actor.reparent_to(scene.base.render)
    actor.set_scale(0.012)
    actor.set_h(90)
    actor.loop("run")
    actor.attach_new_node(card("flag")).set_scale(80)
    return scene.attach(actor, Thing())


def blend(actor, dice):
    actor.enable_blend()
    for clip in ("walk", "run"):
        actor.set_control_effect(clip, dice.uniform(0.1, 1))
    actor.loop("walk", restart=False)


def carry(actor, dice):
    joint = actor.expose_joint(None, "modelRoot", dice.choice(actor.get_joints()[-12:]).name)
    actor.find("**/flag").reparent_to(joint)


def a_clip(dice):
    return dice.choice(["walk", "run"])


ACTS = [
    lambda actor, dice: actor.loop(a_clip(dice)),
    lambda actor, dice: actor.play(a_clip(dice)),
    lambda actor, dice: actor.pingpong(a_clip(dice)),
    lambda actor, dice: actor.loop(a_clip(dice), fromFrame=5, toFrame=12),
    lambda actor, dice: actor.play(a_clip(dice), fromFrame=20, toFrame=30),
    lambda actor, dice: actor.pingpong(a_clip(dice), fromFrame=8, toFrame=14),
    lambda actor, dice: actor.pose(a_clip(dice), dice.randrange(40)),
    lambda actor, dice: actor.stop(),
    lambda actor, dice: actor.set_play_rate(dice.choice([0, 0.37, 2.3, -1.1]), a_clip(dice)),
    lambda actor, dice: actor.set_blend(frameBlend=True),
    blend,
    carry,
]


def build_yard(scene, world, seed):
    """Boxes far apart, each above a floor of its own, so that rounding does not add up."""
    dice, yard = Random(seed), scene.base.render.attach_new_node("yard")
    for column in range(4):
        for name, z, mass in (("floor", -1, 0), ("box", dice.choice([1, 2, 6]), dice.randrange(2))):
            node = yard.attach_new_node(BulletRigidBodyNode(f"{name} {column}"))
            node.node().add_shape(BulletBoxShape((4, 4, 1) if name == "floor" else 1))
            node.node().set_mass(mass)
            node.set_pos(column * 50, 0, z)
            world.attach(node.node())
            if dice.random() < 0.5:
                scene.attach(node, Thing())
    return yard


def release(node, world):
    world.remove(node.node())
    node.node().set_mass(2)
    world.attach(node.node())


def lift(node, world):
    node.node().set_kinematic(True)
    node.set_x(node, 0.5)


PUSHES = [
    release,
    lift,
    lambda node, world: world.remove(node.node()),
    lambda node, world: node.set_y(node, 20),
    lambda node, world: node.node().set_linear_velocity((0, 0, 3)),
    lambda node, world: node.node().set_into_collide_mask(BitMask32.all_off()),
    lambda node, world: (world.remove(node.node()), node.remove_node()),
]
