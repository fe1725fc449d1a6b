"""The ZeroMQ feed, and the socket that takes an operator's commands."""

from pdwatch.feed.client import Client, FeedError

__all__ = ["Client", "FeedError"]
