"""A model as a service: limits that hold across requests, a log of decisions, and one page."""

from prudent.server.running import create_app, serve
from prudent.server.service import Service

__all__ = ["Service", "create_app", "serve"]
