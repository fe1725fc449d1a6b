"""The dashboard's routes. They are the page's own, and no interface for other programs: that is the feed."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from pdwatch.config import Config
from pdwatch.config.section import Number
from pdwatch.errors import PdwatchError, UsageError
from pdwatch.feed import Client
from pdwatch.feed.commands import send_command
from pdwatch.messages import Message, encode
from pdwatch.store.history import open_history
from pdwatch.store.schema import DAY_S
from pdwatch.store.surveys import latest_survey
from pdwatch.store.teaching import MissingEvidenceError, find_piece, teach
from pdwatch.web.guard import STATIC, Guard, refusal, viewing_cookie
from pdwatch.web.lessons import evidence_page, teaching_page
from pdwatch.web.plant import Plant
from pdwatch.web.signals import audible
from pdwatch.web.trends import describe_past
from pdwatch.web.words import vocabulary

ALARMS_PER_PAGE = 50
_COOKIE_AGE_S = 400 * DAY_S
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"

Parsed = TypeVar("Parsed", bound=BaseModel)


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class _Source(_Fields):
    source: str = Field(max_length=100)


class _Trends(_Source):
    simulated: bool
    span_s: int = Field(ge=60, le=366 * DAY_S)
    frequency_hz: float | None = None


class _Alarms(_Fields):
    before: Number = 2**63 - 1
    source: str | None = None


class _Alarm(_Fields):
    id: Number


class _Evidence(_Fields):
    name: str
    pulse: Number | None = None


class _Page(_Fields):
    page: Number = 0


class _Signed(_Fields):
    by: str | None = Field(default=None, max_length=100)
    note: str | None = Field(default=None, max_length=1000)


class _Order(_Signed):
    command: Literal["acknowledge", "shelve", "unshelve", "accept", "close", "maintain", "resume"]
    id: Number | None = None
    source: str | None = None
    duration_s: float | None = None


class _Lesson(_Signed):
    label: str
    heard_as: str | None


class _Report(_Fields):
    kind: Literal["report.html", "trends.csv", "alarms.csv"]
    period: str | None = None
    first: str | None = None
    last: str | None = None
    zone: str | None = None
    source: str | None = None


def _asked(model: type[Parsed], request: Request) -> Parsed:
    return model.model_validate({**request.query_params, **request.path_params})


def _json(fields: Any) -> Response:
    return Response(encode(fields), media_type="application/json")


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


class _Routes:
    """Starlette runs the plain methods on threads, so a slow disk never holds up the event loop."""

    def __init__(self, config: Config) -> None:
        self._config, self._state_dir = config, config.service.state_dir
        self._plant = Plant(config)
        self._reporting = asyncio.Lock()

    async def page(self, _: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    async def words(self, _: Request) -> Response:
        return _json(vocabulary())

    async def sign_in(self, _: Request) -> Response:
        """The guard has checked the token."""
        response, web = _json({}), self._config.web
        if web.exposed:
            response.set_cookie(
                *viewing_cookie(self._config),
                max_age=_COOKIE_AGE_S,
                secure=web.certificate is not None,
                httponly=True,
                samesite="strict",
            )
        return response

    async def sign_out(self, _: Request) -> Response:
        response = _json({})
        response.delete_cookie(viewing_cookie(self._config)[0])
        return response

    async def plant(self, _: Request) -> Response:
        return _json(await self._plant.overview())

    async def live(self, request: Request) -> Response:
        return _json(await self._plant.live(_asked(_Source, request).source))

    def trends(self, request: Request) -> Response:
        asked, now_s = _asked(_Trends, request), time.time()
        span_s, whose = (now_s - asked.span_s, now_s), (asked.source, asked.simulated)
        with open_history(self._state_dir) as history:
            past = describe_past(history, *whose, asked.frequency_hz, span_s)
        return _json({**past, "span_s": span_s, "survey": latest_survey(self._state_dir, *whose)})

    def alarms(self, request: Request) -> Response:
        asked = _asked(_Alarms, request)
        with open_history(self._state_dir) as history:
            alarms = history.ended_alarms(asked.before, ALARMS_PER_PAGE + 1, asked.source)
        return _json({"alarms": alarms[:ALARMS_PER_PAGE], "more": len(alarms) > ALARMS_PER_PAGE})

    def alarm(self, request: Request) -> Response:
        number = _asked(_Alarm, request).id
        # The service also knows the events that a failing disk has not taken.
        events: list[Message] = []
        with Client.from_settings(self._config.feed) as client:
            after = 0, 0
            while page := client.request("events", after=after, ids=[number])["events"]:
                events += page
                after = page[-1]["epoch"], page[-1]["seq"]
        return _json({"events": events}) if events else refusal(404, f"there is no alarm {number}")

    async def order(self, request: Request) -> Response:
        order = _Order.model_validate_json(await request.body())
        fields = {**order.model_dump(exclude_none=True), "by": order.by or "dashboard"}
        reply = await asyncio.to_thread(send_command, self._state_dir, **fields)
        self._plant.forget()
        return _json(reply)

    def evidence(self, request: Request) -> Response:
        asked = _asked(_Evidence, request)
        return _json(evidence_page(self._state_dir, asked.name, asked.pulse))

    def evidence_file(self, request: Request) -> Response:
        piece = find_piece(self._state_dir, request.path_params["name"])
        part = request.path_params["part"]
        if part == "signal":
            # Read at once, since the service may replace the file.
            headers = _attachment(f"pdwatch-{piece.name}{piece.path.suffix}")
            return Response(piece.path.read_bytes(), headers=headers, media_type="application/octet-stream")
        if part == "facts":
            # A source's settings name its files and instruments, which the feed does not publish either.
            facts = {name: value for name, value in piece.facts.items() if name != "settings"}
            headers = _attachment(f"pdwatch-{piece.name}.json")
            return Response(encode(facts), headers=headers, media_type="application/json")
        if part == "audible" and piece.signal == "audio":
            return Response(audible(piece), media_type="audio/wav")
        return refusal(404, f"evidence {piece.name} has no such part")

    async def teach(self, request: Request) -> Response:
        lesson = _Lesson.model_validate_json(await request.body())
        what = request.path_params["name"], lesson.label, lesson.heard_as
        record = await asyncio.to_thread(teach, self._state_dir, *what, lesson.by or "dashboard", lesson.note)
        return _json({"lessons": record["lessons"]})

    def teaching(self, request: Request) -> Response:
        return _json(teaching_page(self._config, _asked(_Page, request).page))

    async def report(self, request: Request) -> Response:
        asked = _asked(_Report, request)
        async with self._reporting:  # one at a time, to leave a core to the service
            return await asyncio.to_thread(self._make_report, asked)

    def _make_report(self, asked: _Report) -> Response:
        from pdwatch.web.report import exports, periods, service

        period = periods.choose(asked.period, asked.first, asked.last, asked.zone, time.time())
        sources = [asked.source] if asked.source else []
        name = f"pdwatch-{period.slug}-{asked.kind}"
        with open_history(self._state_dir) as history:
            scope = service.find_scope(history, self._config, period, sources)
            if asked.kind != "report.html":
                lines = (
                    exports.alarm_lines(scope) if asked.kind == "alarms.csv" else exports.trend_lines(scope)
                )
                return Response("".join(lines), headers=_attachment(name), media_type="text/csv")
            assets = service.gather(scope)
        headers = {**_attachment(name), "Content-Security-Policy": _REPORT_POLICY}
        return Response(service.render(assets, period), headers=headers, media_type="text/html")


def _refusing(status: int) -> Callable[[Request, Exception], Any]:
    async def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            return refusal(status, f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}")
        return refusal(status, error)

    return refuse


def make_app(config: Config) -> ASGIApp:
    routes = _Routes(config)
    app = Starlette(
        routes=[
            Route("/", routes.page),
            Route("/api/words", routes.words),
            Route("/api/session", routes.sign_in, methods=["POST"]),
            Route("/api/session", routes.sign_out, methods=["DELETE"]),
            Route("/api/plant", routes.plant),
            Route("/api/live", routes.live),
            Route("/api/trends", routes.trends),
            Route("/api/alarms", routes.alarms),
            Route("/api/alarms/{id}", routes.alarm),
            Route("/api/orders", routes.order, methods=["POST"]),
            Route("/api/evidence/{name}", routes.evidence),
            Route("/api/evidence/{name}", routes.teach, methods=["POST"]),
            Route("/api/evidence/{name}/{part}", routes.evidence_file),
            Route("/api/teaching", routes.teaching),
            Route("/api/reports/{kind}", routes.report),
            Mount("/static", StaticFiles(directory=STATIC)),
        ],
        exception_handlers={
            ValidationError: _refusing(400),
            UsageError: _refusing(400),
            ClientDisconnect: _refusing(400),
            MissingEvidenceError: _refusing(404),
            PdwatchError: _refusing(409),
            OSError: _refusing(503),
        },
    )
    return Guard(app, config)
