"""Every fault that has been reported of these scopes and of pyvisa-py ends in one prompt, clear error."""

import contextlib
import gc
import socket
import time
import tracemalloc

import numpy as np
import psutil
import pytest

from pdwatch_drivers.errors import SourceError
from pdwatch_drivers.lecroy.link import Link
from pdwatch_drivers.simulated.scope.faults import Fault, Quirks
from pdwatch_drivers.simulated.scope.feeds import Pulses
from pdwatch_drivers.simulated.scope.instrument import Instrument
from pdwatch_drivers.simulated.scope.server import PORT, SimulatedScope
from tests.scope.bench import connected, driver_for, forget_counts, pulses_in, read_pulses, read_until
from tests.scope.transports import answering, raw_socket, vxi11

PROMPT_S = 20
"""Generous, and far below the 100 s or the eternity of an unguarded pyvicp."""


@contextlib.contextmanager
def fails_promptly(cause):
    start_s, cpu_s = time.monotonic(), time.thread_time()
    with pytest.raises(SourceError, match=cause):
        yield
    assert time.monotonic() - start_s < PROMPT_S
    assert time.thread_time() - cpu_s < 0.7, "it spun"


def keep_reading(driver):
    read_until(driver, lambda _: False, PROMPT_S)


def reopen(driver):
    """As the service does."""
    for _ in range(10):
        with contextlib.suppress(SourceError):
            return driver.open()
    return driver.open()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault.CLOSE, "closed the connection"),
        (Fault.CLOSE_MIDWAY, "closed the connection"),
        (Fault.RESET, "connection was lost"),
        (Fault.POWER_CYCLE, "connection was lost"),
        (Fault.BAD_HEADER, "breaks the protocol"),
        (Fault.HUGE_BLOCK, "out of step"),
        (Fault.TRUNCATED, "truncated"),
        (Fault.ABSURD_LENGTH, "declares 999,999,999 bytes"),
        (Fault.PANEL_STOP, "trigger mode was changed at the scope, to 'STOP'"),
        (Fault.PANEL_AUTO, "trigger mode was changed at the scope, to 'AUTO'"),
        (Fault.PANEL_LEVEL, "trigger_level_v was changed at the scope"),
        (Fault.PANEL_TIME_BASE, "the time base was changed at the scope"),
        (Fault.REPEAT, "keeps sending an old one"),
    ],
)
def test_a_fault_is_named_and_reopening_sets_the_scope_up_again(fault, cause):
    with connected(Pulses("floating", 500)) as (scope, driver):
        scope.inject(fault)
        tracemalloc.start()
        try:
            with fails_promptly(f"^{scope.resource}: .*{cause}"):
                keep_reading(driver) if fault.startswith("panel") else read_pulses(driver, 1)
            assert tracemalloc.get_traced_memory()[1] < 20e6
        finally:
            tracemalloc.stop()
        scope.mend()
        reopen(driver)
        assert read_pulses(driver, 1)[-1].volts.shape == (1, 1002)
        assert scope.instrument.panel.channels["C1"].level_v == 0.15


@pytest.mark.parametrize("fault", [Fault.FREEZE, Fault.LATE, Fault.STALL_MIDWAY, Fault.TRICKLE])
def test_silence_runs_into_a_deadline_and_no_late_reply_is_taken(fault):
    with SimulatedScope(Pulses("floating", 500)) as scope:
        with contextlib.closing(driver_for(scope.resource, timeout_s=1.5)) as driver:
            reopen(driver)
            scope.inject(fault)
            with fails_promptly("in time"):
                keep_reading(driver)
            with pytest.raises(SourceError, match="not open"):
                driver.read()
        scope.mend()
        with contextlib.closing(driver_for(scope.resource)) as driver:
            reopen(driver)
            assert pulses_in(read_pulses(driver, 1)) == 1


@pytest.mark.parametrize("fault", [Fault.CLOSE, Fault.RESET])
def test_an_idle_link_that_is_dropped(fault):
    with connected(Pulses(None)) as (scope, driver):
        driver.read()
        scope.inject(fault)
        with fails_promptly("connection"):
            driver.read()


def test_several_refusals_and_then_a_scope_that_has_forgotten_its_setup():
    with connected(Pulses("floating", 500)) as (scope, driver):
        scope.inject(Fault.REFUSE)
        for attempt in [driver.read, driver.open, driver.open, driver.open]:
            with fails_promptly("connect"):
                attempt()
        scope.instrument.power_on()
        scope.mend()
        reopen(driver)
        assert read_pulses(driver, 1)[-1].rate_hz == 5e9


def test_nothing_listens():
    with socket.socket() as unheard:
        with SimulatedScope(Pulses(None)) as scope:
            pass
        unheard.bind((scope.host, PORT))
        with fails_promptly(r"cannot connect \(Connection refused\)"):
            driver_for(scope.resource).open()


@pytest.mark.parametrize("second_client", ["refused", "ignored"])
def test_a_client_that_holds_the_only_slot(second_client):
    with connected(Pulses("floating", 500), Quirks(second_client=second_client)) as (scope, first):
        with fails_promptly("one client at a time"):
            driver_for(scope.resource, timeout_s=1.5).open()
        first.close()
        with contextlib.closing(driver_for(scope.resource)) as second:
            reopen(second)
            assert second.read().forced


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault.OTHER_MAKER, "not a LeCroy oscilloscope: it calls itself 'OTHER INSTRUMENTS"),
        (Fault.WRONG_INTERFACE, "remote control is set to LXI.*Utilities Setup > Remote"),
    ],
)
def test_the_wrong_instrument_or_interface(fault, cause):
    with SimulatedScope(Pulses(None)) as scope:
        scope.inject(fault)
        with fails_promptly(cause):
            driver_for(scope.resource).open()


def test_an_overloaded_input_is_left_disconnected():
    with connected(Pulses(None)) as (scope, driver):
        scope.inject(Fault.OVERLOAD)
        for attempt in driver.read, lambda: reopen(driver):
            with pytest.raises(SourceError, match="C1 was overloaded"):
                attempt()
        assert scope.instrument.panel.channels["C1"].coupling == "OVL"


def test_a_calibration_at_the_first_arming_is_waited_for():
    with SimulatedScope(Pulses(None), Quirks(calibration_s=3)) as scope:
        scope.inject(Fault.CALIBRATE)
        with contextlib.closing(driver_for(scope.resource, timeout_s=1.5)) as driver:
            driver.open()
            assert driver.read().forced and scope.instrument.panel.calibration == "OFF"


@pytest.mark.parametrize(
    "quirks",
    [
        Quirks(block_bytes=7, last_block="line feed"),
        Quirks(block_bytes=256, last_block="empty", numbers_replies=False),
    ],
)
def test_other_ways_to_frame_a_reply(quirks):
    with connected(Pulses("floating", 2000), quirks, segments=4) as (_, driver):
        # Past the wrap of the sequence number from 255 to 1.
        assert read_pulses(driver, 300)[-1].volts.shape == (4, 1002)


def test_memory_and_open_files_stay_flat_over_reconnections():
    with connected(Pulses("floating", 5000), segments=8) as (scope, driver):

        def cycle(count):
            for _ in range(count):
                read_pulses(driver, 10)
                scope.inject(Fault.CLOSE_MIDWAY)
                with pytest.raises(SourceError):
                    driver.read()
                reopen(driver)
            gc.collect()
            return tracemalloc.get_traced_memory()[0], psutil.Process().num_fds()

        tracemalloc.start()
        try:
            (memory, files), (memory_after, files_after) = cycle(3), cycle(15)
        finally:
            tracemalloc.stop()
    assert memory_after - memory < 100_000 and files_after - files <= 2


def line_feeds(message):
    """A reply of as many bytes as the message says, whose block is all line feeds."""
    size = int(message) - 16
    return b"ALL,#9%09d" % size + b"\n" * size + b"\n"


@contextlib.contextmanager
def vicp(answer):
    scope = SimulatedScope(Pulses(None), Quirks(block_bytes=20480))
    scope.instrument.execute = lambda message, _: answer(message)
    with scope:
        yield scope.resource


@pytest.mark.parametrize("transport", [vicp, vxi11, raw_socket])
def test_replies_that_fill_their_chunks_exactly_and_are_full_of_line_feeds(transport):
    edges = [1024, 20480, 40960, 32768, 256 + 32768, 65536, 256 + 65536, 256 + 3 * 32768]
    sizes = [size + step for size in edges[: 2 if transport is raw_socket else None] for step in (-1, 0, 1)]
    with transport(line_feeds) as resource, contextlib.closing(Link(resource, 30)) as link:
        for size in sizes:
            assert link.query_block(str(size), 10**6) == line_feeds(size)


@pytest.mark.parametrize("prefix", [b"#9000000400", b"C1:WF ALL,#9000000400", b"ALL,#0"])
def test_each_reported_prefix(prefix):
    reply = prefix + bytes(400) + b"\n"
    with vicp(lambda _: reply) as resource, contextlib.closing(Link(resource, 30)) as link:
        assert link.query_block("C1:WF? ALL", 10**6) == reply


@pytest.mark.parametrize("transport", [vxi11, raw_socket])
def test_the_driver_over_other_transports(transport):
    instrument = Instrument(Pulses("floating", 5000), Quirks())
    with transport(answering(instrument)) as resource, contextlib.closing(driver_for(resource)) as driver:
        driver.open()
        forget_counts(instrument)
        readings = read_pulses(driver, 100)
    assert pulses_in(readings) == instrument.acquisition.triggers
    assert (np.abs(readings[-1].volts).max(axis=1) > 0.5).all()


@pytest.mark.parametrize(
    "spoil",
    [lambda _: None, lambda record: record[:30], lambda _: b"\xff\xff\xff\xff" + bytes(100)],
    ids=["closed", "half sent", "absurd length"],
)
def test_vxi11_faults(spoil):
    with vxi11(lambda _: b"1\n", spoil) as resource:
        link = Link(resource, 0.5)
        with fails_promptly("closed|lost|in time"), contextlib.closing(link):
            link.query("*OPC?")
        with pytest.raises(SourceError, match="opened again"):
            link.query("*OPC?")
