"""Tools that show what a bus does. A tool costs an emit nothing until the tool is used."""

from .._registry.log import RegistrationEvent, RegistrationInfo, RegistrationLog
from .._tracing.records import CallRecord, EmitRecord
from ._explain import Explanation, explain
from ._flow import FlowGraph
from ._listing import Listing, message_types, registrations
from ._live_log import LiveLog, log_traffic
from ._recording import Recording, trace

__all__ = [
    "CallRecord",
    "EmitRecord",
    "Explanation",
    "FlowGraph",
    "Listing",
    "LiveLog",
    "Recording",
    "RegistrationEvent",
    "RegistrationInfo",
    "RegistrationLog",
    "explain",
    "log_traffic",
    "message_types",
    "registrations",
    "trace",
]
