"""A second simulator, for tests only: the textbook description of each class, rendered as simply as can be.

It shares no code with the one that trains the model, so it shows what the model makes of another
reading of the same physics.
"""

import numpy as np
from scipy import signal

RATE = 96_000
PAPER_CLASSES = (
    "pd",
    "arcing",
    "micro_sparking",
    "exciter",
    "data_modulation",
    "process_noise",
    "random_noise",
)
CLASSES = (*PAPER_CLASSES, "corona")

_w0t = np.pi * 9000 / np.sqrt(2) * np.arange(64) / RATE
IF_RESPONSE = np.exp(-_w0t) * (np.sin(_w0t) - _w0t * np.cos(_w0t))
IF_RESPONSE /= IF_RESPONSE.max()


def hiss(rng, count):
    """With an RMS of 1 after the IF filter."""
    return (rng.normal(size=count) + 1j * rng.normal(size=count)) / np.sqrt(2 * np.sum(IF_RESPONSE**2))


def impulses(rng, t, times, heights):
    out = np.zeros(len(t), complex)
    at = np.rint(np.asarray(times) * RATE).astype(int)
    inside = (at >= 0) & (at < len(t))
    np.add.at(out, at[inside], (heights * np.exp(2j * np.pi * rng.random(len(at))))[inside])
    return out


def pd(rng, t, f):
    count, spread, width = rng.uniform(1, 30), rng.uniform(10, 30), rng.uniform(10, 25)
    phases = (
        [(0, 1)] if rng.random() < 0.75 else [(0, 1), (120, rng.uniform(0.2, 1)), (240, rng.uniform(0.2, 1))]
    )
    centre, other_half = rng.uniform(30, 60), rng.uniform(0.5, 1)
    times, heights = [], []
    for half in range(-2, int(2 * f * t[-1]) + 1):
        for shift, gain in phases:
            n = rng.poisson(count)
            times += list((180 * half + shift + rng.normal(centre, width, n)) / 360 / f)
            heights += list(
                gain * (other_half if half % 2 else 1) * 10 ** (rng.normal(0, spread / 4, n) / 20)
            )
    return impulses(rng, t, times, 0.6 * np.array(heights))


def exciter(rng, t, f):
    k = np.arange(int(6 * f * t[-1]) + 1)
    times = (60 * k + rng.uniform(0, 60) + rng.normal(0, rng.uniform(0.1, 1), len(k))) / 360 / f
    heights = rng.uniform(0.6, 1, 6)[k % 6] * rng.normal(1, 0.05, len(k))
    out = impulses(rng, t, times, heights)
    if rng.random() < 0.5:
        out += impulses(rng, t, times + rng.uniform(2, 20) / 360 / f, heights * rng.uniform(0.3, 0.9))
    width = int(rng.uniform(0.1e-3, 0.5e-3) * RATE) if rng.random() < 0.5 else 1
    return np.convolve(out, np.ones(width) / min(width, 10))[: len(t)]


def arcing(rng, t, f):
    envelope = np.zeros(len(t))
    mean_gap, at_zeros, style = rng.uniform(0.005, 0.05), rng.random() < 0.3, rng.integers(3)
    start = rng.uniform(0, 0.02)
    while start < t[-1]:
        length = np.exp(rng.uniform(np.log(1e-3), np.log(50e-3)))
        if at_zeros:
            start = np.ceil(start * 2 * f) / (2 * f)
        x = (t - start) / length
        inside = (x >= 0) & (x < 1)
        x = x[inside]
        shape = [np.sin(np.pi * x), (1 - np.exp(-10 * x)) * np.exp(-3 * x) * 2, np.sin(np.pi * x) ** 0.5][
            style
        ]
        envelope[inside] += shape * rng.lognormal(0, 0.5)
        start += length + min(0.12, rng.exponential(mean_gap))
    if rng.random() < 0.5:
        return envelope * hiss(rng, len(t)) * np.repeat(rng.lognormal(0, 0.4, len(t) // 48 + 1), 48)[: len(t)]
    times = rng.uniform(0, t[-1], int(t[-1] * rng.uniform(5e3, 30e3)))
    return envelope * impulses(rng, t, times, rng.exponential(1, len(times)))


def micro_sparking(rng, t, f):
    count, gap, first = rng.integers(5, 31), rng.uniform(0.2e-3, 1e-3), rng.uniform(0, 40) / 360 / f
    spread, times = rng.uniform(0.02, 0.15), []
    for half in range(int(2 * f * t[-1]) + 1):
        at = first + rng.normal(0, 1e-4)
        for _ in range(count + rng.integers(-2, 3)):
            if at > first + 0.45 / f:
                break
            times.append(half / (2 * f) + at)
            at += gap / max(0.5, abs(np.cos(2 * np.pi * f * at))) * rng.normal(1, 0.05)
    return impulses(rng, t, times, rng.normal(1, spread, len(times)))


def corona(rng, t, f):
    degrees, width = 360 * f * t % 360, rng.uniform(30, 90)
    out = np.exp(-0.5 * ((degrees - 270) / (width / 3)) ** 2) * hiss(rng, len(t)) * 0.5
    if rng.random() < 0.3:
        cycles = np.repeat(np.arange(int(f * t[-1]) + 1), 3)
        times = (cycles + rng.normal(90, width / 5, len(cycles)) / 360) / f
        out += impulses(rng, t, times, rng.uniform(1, 3, len(times)))
    return out


def data_modulation(rng, t, f):
    baud, kind = np.exp(rng.uniform(np.log(50), np.log(2400))), rng.integers(5)
    bits = rng.integers(2, size=int(baud * t[-1]) + 1)[(t * baud).astype(int)]
    shift_hz = np.full(len(t), rng.uniform(-2000, 2000))
    if kind == 0:
        level = 1 - rng.uniform(0.4, 1) * bits
    elif kind == 1:
        level = 1 + sum(0.4 * np.sin(2 * np.pi * rng.uniform(300, 3000) * t) for _ in range(2))
    elif kind == 2:
        level = 1 + 0.8 * np.sin(2 * np.pi * np.cumsum(1200 + 1000 * bits) / RATE)
    elif kind == 3:
        voice = signal.sosfilt(
            signal.butter(2, [300, 3000], "band", fs=RATE, output="sos"), rng.normal(size=len(t))
        )
        level = 1 + 0.3 * voice / voice.std() * np.abs(np.sin(2 * np.pi * rng.uniform(1, 4) * t + 1))
    else:
        level, shift_hz = 1, shift_hz + rng.uniform(200, 2000) * (2 * bits - 1)
    return level * np.exp(2j * np.pi * np.cumsum(shift_hz) / RATE) / IF_RESPONSE.sum()


def process_noise(rng, t, f):
    kind, rate = rng.integers(4), rng.uniform(1e3, 10e3)
    swell = 1 + rng.uniform(0.3, 0.9) * np.sin(2 * np.pi * rng.uniform(5, 40) * t)
    if kind == 0:
        return 0.5 * swell * hiss(rng, len(t))
    k = np.arange(int(rate * t[-1]))
    out = impulses(
        rng, t, (k + rng.normal(0, rng.uniform(0.01, 0.15), len(k))) / rate, rng.lognormal(0, 0.25, len(k))
    )
    if kind == 1:
        return out * swell
    if kind == 2:
        return out * (np.searchsorted(np.cumsum(rng.uniform(0.005, 0.06, 999)), t) % 2)
    return out


def random_noise(rng, t, f):
    return np.zeros(len(t), complex)


def plain_recording(rng, label, windows, beneath_exciter=False):
    """Rows of 4000 samples from a site of its own."""
    t = np.arange(4 * (4000 * windows + 1200)) / RATE
    f = rng.choice([50, 60]) + rng.uniform(-0.2, 0.2)
    source = globals()[label](rng, t, f)
    if beneath_exciter:
        source += exciter(rng, t, f) * 10 ** (rng.uniform(0, 12) / 20)
    baseband = source * 10 ** (rng.uniform(12, 40) / 20) + hiss(rng, len(t))
    envelope = np.abs(signal.oaconvolve(baseband, IF_RESPONSE)[: len(t)])
    audio = envelope[::4] if rng.random() < 0.2 else signal.resample_poly(envelope, 1, 4)
    if rng.random() < 0.6:
        audio = signal.sosfilt(signal.butter(4, rng.uniform(3500, 10000), fs=24000, output="sos"), audio)
    if rng.random() < 0.6:
        audio = signal.lfilter(
            *signal.butter(1, rng.uniform(10, 200), "high", fs=24000), audio - audio.mean()
        )
    if rng.random() < 0.3:
        audio = audio + rng.uniform(0, 1.5) * np.sin(2 * np.pi * f * t[::4] + rng.uniform(0, 6))
    audio = audio[1000:-200] * rng.choice([-1, 1])
    audio = np.clip(audio / np.abs(audio).max() * rng.uniform(0.05, 1.3), -1, 1)
    return (np.rint(audio * 32767) / 32768).astype(np.float32).reshape(windows, 4000)


def balanced_pd(rng, t, f):
    """Three equal phases with broad clusters, which all but fill the cycle."""
    sixths = np.arange(-3, int(6 * f * t[-1]) + 3)
    sixths = np.repeat(sixths, rng.poisson(rng.uniform(1, 20), len(sixths)))
    times = (60 * sixths + rng.normal(45, rng.uniform(18, 25), len(sixths))) / 360 / f
    return impulses(rng, t, times, 10 ** (rng.normal(0, rng.uniform(10, 30) / 4, len(times)) / 20))


def gap_discharge(rng, t, f):
    halves = np.arange(int(2 * f * t[-1]) + 1)
    halves = np.repeat(halves, rng.integers(1, 4, len(halves)) * (rng.random(len(halves)) > 0.2))
    times = (180 * halves + rng.normal(60, 15, len(halves))) / 360 / f
    return impulses(rng, t, times, 4 * rng.normal(1, 0.05, len(times)))


def strange_sounds(rng, count):
    """Windows that no receiver class describes, by name."""
    t = np.arange(4000) / 24000

    def logistic():
        x, out = rng.uniform(0.1, 0.9), []
        for _ in t:
            out.append(x := 3.99 * x * (1 - x))
        return np.array(out)

    def telegraph():
        return np.repeat(rng.normal(size=4000), rng.integers(20, 400, 4000))[:4000]

    makers = {
        "square wave": lambda: signal.square(
            2 * np.pi * rng.choice([7, 50, 100, 120, 440]) * t + rng.random()
        ),
        "sawtooth": lambda: signal.sawtooth(
            2 * np.pi * rng.choice([11, 50, 60, 100, 333]) * t + rng.random()
        ),
        "chirp": lambda: signal.chirp(t, rng.uniform(20, 500), t[-1], rng.uniform(4000, 11000)),
        "ramp": lambda: t * rng.choice([-1, 1]),
        "random steps": telegraph,
        "chaos": logistic,
        "single step": lambda: (t > rng.uniform(0.02, 0.15)) * 1.0,
        "heartbeat": lambda: signal.gausspulse(t % rng.uniform(0.02, 0.1) - 0.01, fc=rng.uniform(200, 900)),
        "mains-rate wavelets": lambda: signal.gausspulse(
            t % rng.choice([0.01, 0.02]) - 0.005, rng.uniform(800, 5e3)
        ),
        "siren": lambda: np.sin(2 * np.pi * 5000 * t + rng.uniform(50, 150) * np.sin(2 * np.pi * 25 * t)),
    }
    sounds = {}
    for name, make in makers.items():
        rows = np.array([make() for _ in range(count)])
        rows = 0.5 * rows / np.abs(rows).max(axis=1, keepdims=True)
        noise = rng.normal(size=rows.shape) * rng.choice([0, 1e-3, 1e-2], (count, 1))
        sounds[name] = (rows + noise).astype(np.float32)
    return sounds
