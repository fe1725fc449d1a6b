"""`[web]`: the dashboard."""

from pdwatch.config.section import Listen, Section


class WebSettings(Section):
    enabled: bool = True
    listen: Listen = "127.0.0.1:8570"
