"""Checked by mypy and pyright, never run. Exactly the lines marked `rejected` must be errors."""

from dataclasses import dataclass
from typing import assert_type

from panda3d.core import NodePath

from dxmessaging import (
    ANY,
    BroadcastMessage,
    MessageBus,
    MessageRegistrationToken,
    Query,
    Redirect,
    TargetedMessage,
    UntargetedMessage,
    retained,
)
from panda_bridge import (
    OWN_NODE,
    SELF,
    MessageAwareComponent,
    handles,
    intercepts,
    post_processes,
)


class Paused(UntargetedMessage):
    pass


@dataclass(frozen=True)
class Damage(TargetedMessage):
    amount: int


class Heal(TargetedMessage):
    pass


class Died(BroadcastMessage):
    pass


def on_damage(damage: Damage) -> None: ...
def on_any_at(message: TargetedMessage, target: NodePath) -> None: ...
def on_heal(heal: Heal) -> None: ...
def armour(damage: Damage) -> Damage | Redirect | bool:
    return True


def rude(damage: Damage) -> str:
    return "no"


def emitting(bus: MessageBus) -> None:
    assert_type(Paused().emit(), bool)
    Damage(1).emit_at("orc", bus)
    Died().emit_from(1)
    bus.post(Paused())
    bus.post(Damage(1), target=1)
    bus.post(Died(), source=1)
    Damage(1).emit()  # rejected
    Died().emit_at(1)  # rejected
    Paused.emit()  # rejected
    Damage(1).emit_at()  # rejected
    bus.emit(Damage(1))  # rejected
    bus.emit(Paused)  # rejected
    bus.emit_from(Damage(1), 1)  # rejected
    bus.post(Damage(1))  # rejected
    bus.post(Died(), target=1)  # rejected


def registering(token: MessageRegistrationToken, node: NodePath) -> None:
    token.register(Paused, lambda: node.hide(), priority=1, once=True)
    token.register(Damage, lambda damage: print(damage.amount), target=ANY)
    token.register(Died, lambda died, source: print(source), source=node)
    token.register(Damage, on_damage, target=node)
    token.register_post_processor(Damage, on_any_at, target=ANY)
    token.register_interceptor(Damage, armour, target=1)
    token.register_interceptor(Damage, on_damage, target=1)
    token.register_interceptor(Damage, lambda damage: damage.amount > 1, target=1)
    token.register_global_accept_all(lambda message, address: None)
    token.register(Damage, on_damage)  # rejected
    token.register(Damage, on_damage, source=1)  # rejected
    token.register(Paused, lambda: None, target=1)  # rejected
    token.register(Damage, on_heal, target=1)  # rejected
    token.register(Paused(), lambda: None)  # rejected
    token.register_post_processor(Died, on_damage, source=1)  # rejected
    token.register_interceptor(Damage, rude, target=1)  # rejected
    token.register_global_accept_all(on_damage)  # rejected


@dataclass
class Health(MessageAwareComponent):
    points: int = 3
    enabled: bool = False

    @handles(Damage)
    def take(self, damage: Damage, loudly: bool = False) -> int:
        return damage.amount

    @handles(Damage, target=SELF)
    @handles(Heal, target=OWN_NODE)
    @post_processes(Died, source=ANY)
    def stacked(self, message: Damage | Heal | Died, address: NodePath) -> None: ...

    @handles(Paused)
    @handles(Died, source="player")
    def bare(self) -> None: ...

    @intercepts(Damage, priority=-1)
    def absorb(self, damage: Damage) -> Damage | None: ...

    @handles(Damage)
    async def burn(self, damage: Damage) -> None:
        assert_type(await self.wait_for(Died, source=ANY), Died)
        await self.wait_for(Died)  # rejected

    async def start(self) -> None:
        assert_type(self.take(damage=Damage(1), loudly=True), int)
        assert_type(self.game_object.get_component(Health), Health | None)
        assert_type(self.scene.components(Health), list[Health])
        self.broadcast(Damage(1))  # rejected
        self.scene.emit_down(Died(), "level")  # rejected
        self.scene.attach(self.node, Health)  # rejected
        self.node = NodePath("other")  # rejected

    @handles(Heal)  # rejected
    def wrong_message(self, damage: Damage) -> None: ...

    @handles(Heal)  # rejected
    @handles(Damage)
    def wrong_in_a_stack(self, damage: Damage) -> None: ...

    @handles(Died)  # rejected
    def no_source(self) -> None: ...

    @intercepts(Damage)  # rejected
    def wrong_verdict(self, damage: Damage) -> str:
        return "no"


class Plain(MessageAwareComponent):
    enabled = False
    update_priority = -1
    runs_while_paused = True

    def start(self) -> None: ...


@dataclass(frozen=True)
class CanAfford(Query[bool]):
    price: int


@retained
@dataclass(frozen=True)
class Gold(BroadcastMessage):
    coins: int


class Wallet(MessageAwareComponent):
    @handles(CanAfford)
    def check(self, question: CanAfford) -> bool:
        assert_type(question.ask("bank"), bool)
        assert_type(question.ask("bank", default=None), bool | None)
        assert_type(question.ask_all("bank"), list[bool])
        assert_type(self.scene.bus.latest(Gold, source="bank"), Gold | None)
        assert_type(self.scene.component(Wallet), Wallet)
        assert_type(self.require_component(Health), Health)
        self.scene.bus.latest(Gold)  # rejected
        self.emit(Gold(1))  # rejected
        self.send(Paused(), "bank")  # rejected
        retained(Damage)  # rejected
        return True
