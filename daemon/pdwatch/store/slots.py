"""Each source's place in the Modbus map, which must outlast restarts and changes of configuration."""

from collections.abc import Mapping, Sequence
from itertools import count

from pydantic import PositiveInt, TypeAdapter

from pdwatch.config import Config
from pdwatch.config.bridges import MAX_SLOT
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.store.memory import DamagedMemory, Memory


def remembered_slots(config: Config) -> tuple[Memory[int], dict[str, int]]:
    """Writes nothing. `UsageError` is the configuration's fault, and any other the stored file's."""
    assert config.modbus
    names = [source.name for source in config.sources]
    memory = Memory(config.service.state_dir, "modbus", TypeAdapter(dict[str, PositiveInt]))
    try:
        given = memory.load()
    except DamagedMemory as error:
        if not set(names) <= set(config.modbus.slots):
            raise PdwatchError(
                f"{error}, and a guess could move addresses; give every source its slot in [modbus] slots"
            ) from error
        given = {}
    return memory, assign_slots(names, given, config.modbus.slots)


def assign_slots(names: Sequence[str], given: Mapping[str, int], fixed: Mapping[str, int]) -> dict[str, int]:
    """A removed source's slot stays its own, lest a control system take another asset's values for it."""
    slots = dict(fixed)
    owners = {slot: name for name, slot in fixed.items()}
    for name, slot in given.items():
        if name not in fixed and slot not in owners:
            slots[name] = slot
        elif name not in fixed and name in names:
            raise UsageError(
                f"[modbus] slots gives {owners[slot]!r} slot {slot}, which is that of {name!r}; "
                f"choose a free one, or give {name!r} another"
            )
    taken = {*slots.values(), *given.values()}
    free = (slot for slot in count(1) if slot not in taken)
    slots |= {name: next(free) for name in names if name not in slots}
    if max(slots.values(), default=0) > MAX_SLOT:
        raise UsageError(f"all {MAX_SLOT} slots have been used; reuse removed sources' with [modbus] slots")
    return slots
