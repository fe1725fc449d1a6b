"""The tables that switch bridges on."""

from pdwatch.config.section import Section


class BridgeTables(Section):
    """A field for each bridge, named like its module in `pdwatch.bridges`, and None while it is off."""

    @property
    def bridge_names(self) -> list[str]:
        return [name for name in BridgeTables.model_fields if getattr(self, name) is not None]

    def bridge_problems(self) -> list[str]:
        """What would keep a configured bridge from starting, each with its remedy."""
        return []
