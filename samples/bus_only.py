"""The bus with no engine: three kinds of message, an interceptor and a post-processor."""

from dataclasses import dataclass

from dxmessaging import (
    ANY,
    BroadcastMessage,
    MessageRegistrationToken,
    TargetedMessage,
    UntargetedMessage,
)


class Dawn(UntargetedMessage):  # for everyone
    pass


@dataclass(frozen=True)
class Damage(TargetedMessage):  # a command, sent to something
    amount: int


class Died(BroadcastMessage):  # news, sent from something
    pass


class Monster:
    def __init__(self, name: str, health: int) -> None:
        self.name, self.health = name, health
        self.token = MessageRegistrationToken()
        self.token.register(Damage, self.take, target=name)  # any hashable value is an address
        self.token.register(Dawn, lambda: print(f"{name} wakes up"))

    def take(self, damage: Damage) -> None:
        self.health -= damage.amount
        print(f"{self.name} takes {damage.amount}, and has {self.health} left")
        if self.health <= 0:
            Died().emit_from(self.name)
            self.token.close()


def armour(damage: Damage) -> Damage | bool:
    """Takes 2 off each blow, and cancels one that has nothing left."""
    return Damage(damage.amount - 2) if damage.amount > 2 else False


def main() -> None:
    monsters = [Monster("goblin", 4), Monster("troll", 9)]
    with MessageRegistrationToken() as rules:
        rules.register_interceptor(Damage, armour, target="troll")
        rules.register_post_processor(Died, lambda _, who: print(f"{who} is dead"), source=ANY)

        Dawn().emit()
        for monster in monsters:
            Damage(5).emit_at(monster.name)
        if not Damage(1).emit_at("troll"):
            print("the troll's armour stops a weak blow")
        Dawn().emit()


if __name__ == "__main__":
    main()
