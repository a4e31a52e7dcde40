"""Runs random physics programs, and prints what is in each physics whenever all is in the scene.

Each is right in plain Panda3D: it keeps its own list of what it has put where, and takes a thing
out before it lets go of it, though perhaps after it has removed the node.
"""

import gc
import sys
from random import Random

from direct.showbase.ShowBase import ShowBase
from panda3d import bullet
from panda3d.core import (
    CollisionHandlerPusher,
    CollisionHandlerQueue,
    CollisionNode,
    CollisionSphere,
    CollisionTraverser,
    Point3,
    WeakNodePath,
    load_prc_file_data,
)

from panda_bridge import MessageAwareComponent, Scene, watch_bullet, watch_collisions


class Thing:
    def __init__(self, game, name):
        self.node = game.scene.base.render.attach_new_node(name)
        self.node.set_x(game.dice.uniform(0, 5))
        self.body = bullet.BulletRigidBodyNode(name)
        self.body.add_shape(bullet.BulletSphereShape(1))
        self.body.set_mass(1)
        self.collider = self.node.attach_new_node(CollisionNode(name))
        self.collider.node().add_solid(CollisionSphere(0, 0, 0, 1))
        self.world, self.joints, self.anchors = None, [], False
        if game.dice.random() < 0.5:
            game.scene.attach(self.node, MessageAwareComponent())
        if game.dice.random() < 0.5:
            game.move(self)
        self.node.attach_new_node(self.body)


class Game:
    def __init__(self, scene, seed):
        self.scene, self.dice, self.things, self.ropes, self.made = scene, Random(seed), [], [], []
        self.worlds, self.traverser = (
            [bullet.BulletWorld(), bullet.BulletWorld()],
            CollisionTraverser(),
        )

    def watch(self):
        watch_collisions(self.scene, self.traverser)
        for world in self.worlds:
            watch_bullet(self.scene, world)

    def spawn(self, _):
        self.things.append(thing := Thing(self, f"t{len(self.made)}"))
        self.made.append(WeakNodePath(thing.node))

    def take_out(self, thing):
        for joint, members in list(thing.joints):
            thing.world.remove(joint)
            for member in members:
                member.joints.remove((joint, members))
            if isinstance(joint, bullet.BulletVehicle):
                thing.world.attach(thing.body)  # which has left with it
        if thing.world is not None:
            thing.world.remove(thing.body)
        thing.world = None

    def move(self, thing):
        self.take_out(thing)
        thing.world = self.dice.choice(self.worlds)
        self.dice.choice([thing.world.attach, thing.world.attachRigidBody])(thing.body)

    def join(self, thing):
        other, unlinks = self.dice.choice(self.things), self.dice.random() < 0.5
        if thing.world is not None and other.world is thing.world and other is not thing:
            joint = bullet.BulletSphericalConstraint(thing.body, other.body, Point3(1), Point3(0))
            thing.world.attach_constraint(joint, unlinks)
            for each in (members := (thing, other)):
                each.joints.append((joint, members))

    def drive(self, thing):
        if thing.world is not None and not thing.joints:
            thing.world.attach(vehicle := bullet.BulletVehicle(thing.world, thing.body))
            thing.joints.append((vehicle, (thing,)))

    def hang(self, thing):
        if thing.world is not None:
            info = thing.world.get_world_info()
            rope = bullet.BulletSoftBodyNode.make_rope(info, Point3(0, 0, 9), Point3(5, 0, 9), 3, 1)
            rope.set_total_mass(1)
            thing.world.attach(rope)
            rope.append_anchor(4, thing.body)
            self.ropes.append((thing.world, rope))
            thing.anchors = True

    def add_collider(self, thing):
        handler = self.dice.choice([CollisionHandlerQueue, CollisionHandlerPusher])()
        if isinstance(handler, CollisionHandlerPusher):
            handler.add_collider(thing.collider, thing.node)
        self.traverser.add_collider(thing.collider, handler)

    def remove_collider(self, thing):
        print(self.traverser.remove_collider(thing.collider))

    def leave(self, thing):
        if thing.node.has_parent():
            self.dice.choice([thing.node.stash, thing.node.detach_node])()

    def come_back(self, thing):
        thing.node.reparent_to(self.scene.base.render)

    def destroy(self, thing):
        if not thing.anchors:
            self.things.remove(thing)
            steps = [thing.node.remove_node, lambda: self.take_out(thing)]
            for step in self.dice.sample(steps, 2):
                step()
            self.traverser.remove_collider(thing.collider)

    def frame(self, _):
        for world in self.worlds:
            world.do_physics(1 / 60, 0)
        self.scene.base.taskMgr.step()

    def report(self, _):
        for thing in self.things:
            self.come_back(thing)
        for world in self.worlds:
            ends = [(c.get_rigid_body_a(), c.get_rigid_body_b()) for c in world.constraints]
            print(sorted(body.name for body in world.rigid_bodies), len(world.vehicles))
            print(sorted((a.name, b.name, a.check_collision_with(b)) for a, b in ends))
        handler_of = self.traverser.get_handler
        print(sorted((c.name, type(handler_of(c)).__name__) for c in self.traverser.colliders))

    def play(self, watched):
        actions = [self.spawn, self.move, self.move, self.join, self.join, self.drive, self.hang]
        actions += [self.add_collider, self.remove_collider, self.destroy, self.take_out]
        actions += [self.leave, self.leave, self.leave, self.come_back, self.frame, self.report]
        for number in range(120):
            if number == 8:
                self.report(None)
                if watched:
                    self.watch()
            if len(self.things) < 3:
                self.spawn(None)
            self.dice.choice(actions)(self.dice.choice(self.things))
        self.report(None)
        while self.ropes:
            self.ropes[-1][0].remove(self.ropes.pop()[1])
        while self.things:
            self.things[-1].anchors = False
            self.destroy(self.things[-1])
        for _ in range(3):
            self.frame(None)
        gc.collect()
        print("left:", sum(not each.was_deleted() for each in self.made))


if __name__ == "__main__":
    load_prc_file_data("", "audio-library-name null\nnotify-level-device fatal")
    base = ShowBase(windowType="none")
    gc.freeze()
    for seed in range(int(sys.argv[2])):
        with Scene(base) as scene:
            Game(scene, seed).play(sys.argv[1] == "watched")
