# Each site's [prometheus] listen. Prometheus reads this file again whenever it changes.
- targets: ["north.example:9570"]
  labels: { site: north }
- targets: ["south.example:9570"]
  labels: { site: south }
