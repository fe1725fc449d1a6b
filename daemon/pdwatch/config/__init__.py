"""The service's configuration file."""

from pdwatch.config.file import Config, load_config

__all__ = ["Config", "load_config"]
