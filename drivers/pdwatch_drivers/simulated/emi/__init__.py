"""An EMI receiver and the plant around it, from the physics.

Emitters (`discharges`, `plant`, `radio`, `strangers`) write complex baseband into an `Ether`. A `Chain`
filters and detects that, and gives audio. `sites` draws both at random, and `receiver` streams them.
"""
