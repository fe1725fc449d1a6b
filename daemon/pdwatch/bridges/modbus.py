"""A read-only Modbus TCP server."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from pdwatch.bridges.following import Follower
from pdwatch.bridges.registers import BLOCK, RegisterMap
from pdwatch.config import Config
from pdwatch.config.listening import listen
from pdwatch.config.section import Address
from pdwatch.store.slots import remembered_slots

UNIT = 1
_READ_HOLDING, _READ_INPUT, _EXCEPTION = 3, 4, 0x80
# A controller that lost power never closes its connection, and pymodbus takes only 100.
_IDLE_S = 300.0


def serve(config: Config, alive: Callable[[], None]) -> None:
    assert config.modbus and config.modbus.listen
    # It logs an error for each malformed frame, which a port scanner would turn into a flood.
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    names = [source.name for source in config.sources]
    memory, slots = remembered_slots(config)
    registers = RegisterMap(slots, names, config.modbus.simulated)
    loop = asyncio.new_event_loop()
    # The sign of life goes by way of the server's thread, so that it vouches for both.
    with Follower(config.feed, lambda: loop.call_soon_threadsafe(alive)) as follower:
        memory.keep(slots)
        loop.run_until_complete(_listen(Address.parse(config.modbus.listen), registers, follower))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        while True:
            follower.step()
            memory.keep(slots)


async def _listen(address: Address, registers: RegisterMap, follower: Follower) -> None:
    async def refresh(_code: int, _base: int, first: int, count: int, words: list[int], _: object) -> None:
        picture, now_s = follower.picture, time.monotonic()
        for slot in range(first // BLOCK, (first + count - 1) // BLOCK + 1):
            words[slot * BLOCK : (slot + 1) * BLOCK] = registers.block(slot, picture, now_s)

    listen(address, "[modbus] listen").close()  # pymodbus does not say why it cannot
    table = SimData(0, count=BLOCK * (registers.last_slot + 1), datatype=DataType.REGISTERS, readonly=True)
    server = ModbusTcpServer(
        SimDevice(UNIT, table, action=refresh), address=address, trace_pdu=_reads_only, max_silence=_IDLE_S
    )
    await server.serve_forever(background=True)


def _reads_only(sending: bool, pdu: ModbusPdu) -> ModbusPdu:
    """Beside writes, pymodbus would obey diagnostics that silence a server or clear its counters."""
    if sending or pdu.function_code in (_READ_HOLDING, _READ_INPUT) or pdu.function_code & _EXCEPTION:
        return pdu
    return PDUexception(
        pdu.dev_id, pdu.function_code, ExcCodes.ILLEGAL_FUNCTION, transaction_id=pdu.transaction_id
    )
