"""The private fields that `diagnostics` reads. This seam changes without notice."""

from ._bus import MessageBus
from ._registry.entries import Account, Entry
from ._registry.registry import Registry
from ._token import MessageRegistrationToken
from ._tracing.records import EmitRecord
from ._tracing.tracer import Tracer


def registry_of(bus: MessageBus) -> Registry:
    return bus._registry


def tracer_of(bus: MessageBus) -> Tracer:
    return bus._tracer


def bus_of(token: MessageRegistrationToken) -> MessageBus:
    return token._bus


def account_of(token: MessageRegistrationToken) -> Account:
    return token._account


def entries_of(token: MessageRegistrationToken) -> list[Entry]:
    return token._account._all_entries()


def has_address(record: EmitRecord, address: object) -> bool:
    return record._note is not None and record._note.matches(address)
