"""``baselines.logger``."""

import contextlib
import datetime
import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tf1rl.run_folder.logs.csv_log import CsvLog

DEBUG, INFO, WARN, ERROR, DISABLED = range(10, 60, 10)


class _Text:
    def __init__(self, path: Path | None) -> None:
        self._file = path and path.open("w", encoding="utf-8")

    def line(self, text: str) -> None:
        print(text, file=self._file or sys.stdout, flush=True)

    def writekvs(self, values: Mapping[str, Any]) -> None:
        cells = {
            key: f"{float(value):.3g}" if hasattr(value, "__float__") else str(value) for key, value in values.items()
        }
        left, right = max(map(len, cells)), max(8, *map(len, cells.values()))
        rule = "-" * (left + right + 7)
        self.line(
            "\n".join(
                [rule, *(f"| {key:{left}} | {cells[key]:{right}} |" for key in sorted(cells, key=str.lower)), rule]
            )
        )


class _Json(_Text):
    def writekvs(self, values: Mapping[str, Any]) -> None:
        self.line(json.dumps(values, default=float, sort_keys=True))


class _Csv:
    def __init__(self, path: Path) -> None:
        path.write_text("")
        self._log, self._columns = CsvLog(path, [], 0), set[str]()

    def writekvs(self, values: Mapping[str, Any]) -> None:
        if new := sorted(values.keys() - self._columns):
            self._columns.update(new)
            self._log.add_columns(new)
        self._log.waiting.append(values)
        self._log.flush()


class _Events:
    def __init__(self, path: Path) -> None:
        from tensorboard.summary import Writer

        self._writer, self._step = Writer(str(path)), 0

    def writekvs(self, values: Mapping[str, Any]) -> None:
        self._step += 1
        for key, value in values.items():
            self._writer.add_scalar(key, float(value), self._step)
        self._writer.flush()


def make_output_format(format: str, ev_dir: Any, log_suffix: str = "") -> Any:
    files = {"log": (_Text, "log{}.txt"), "json": (_Json, "progress{}.json"), "csv": (_Csv, "progress{}.csv")}
    files |= {"tensorboard": (_Events, "tb{}")}
    if format == "stdout":
        return _Text(None)
    if format not in files:
        raise ValueError(f"Unknown log format {format}. Choose from: stdout, {', '.join(files)}.")
    Path(ev_dir).mkdir(parents=True, exist_ok=True)
    return files[format][0](Path(ev_dir, files[format][1].format(log_suffix)).absolute())


class Logger:
    CURRENT: "Logger | None" = None

    def __init__(self, dir: Any, output_formats: Sequence[Any], comm: Any = None) -> None:
        self.dir, self.output_formats, self.level = dir, output_formats, INFO
        self.name2val: dict[str, Any] = defaultdict(float)
        self._samples: dict[str, list[float]] = defaultdict(list)


def configure(dir: Any = None, format_strs: Any = None, comm: Any = None, log_suffix: str = "") -> None:
    stamped = Path(tempfile.gettempdir(), f"openai-{datetime.datetime.now():%Y-%m-%d-%H-%M-%S-%f}")
    folder = os.path.expanduser(dir or os.environ.get("OPENAI_LOGDIR") or stamped)
    os.makedirs(folder, exist_ok=True)
    formats = os.environ.get("OPENAI_LOG_FORMAT", "stdout,log,csv").split(",") if format_strs is None else format_strs
    Logger.CURRENT = Logger(folder, [make_output_format(name, folder, log_suffix) for name in formats if name])
    log(f"Logging to {folder}")


@contextlib.contextmanager
def scoped_configure(dir: Any = None, format_strs: Any = None, comm: Any = None) -> Iterator[None]:
    outer = Logger.CURRENT
    configure(dir, format_strs)
    try:
        yield
    finally:
        Logger.CURRENT = outer


def reset() -> None:
    Logger.CURRENT = None


def get_current() -> Logger:
    if Logger.CURRENT is None:
        configure()
    assert Logger.CURRENT is not None
    return Logger.CURRENT


def get_dir() -> Any:
    return get_current().dir


def set_level(level: int) -> None:
    get_current().level = level


def logkv(key: str, val: Any) -> None:
    getkvs()[key] = val


def logkv_mean(key: str, val: float) -> None:
    (samples := get_current()._samples[key]).append(val)  # noqa: SLF001
    logkv(key, statistics.fmean(samples))


def logkvs(d: Mapping[str, Any]) -> None:
    getkvs().update(d)


def getkvs() -> dict[str, Any]:
    return get_current().name2val


def dumpkvs() -> dict[str, Any]:
    current = get_current()
    values = dict(current.name2val)
    for output in current.output_formats if values else ():
        output.writekvs(values)
    current.name2val.clear()
    current._samples.clear()  # noqa: SLF001
    return values


@contextlib.contextmanager
def profile_kv(scopename: str) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    finally:
        getkvs()[f"wait_{scopename}"] += time.perf_counter() - started


def log(*args: Any, level: int = INFO) -> None:
    for output in get_current().output_formats if level >= get_current().level else ():
        if type(output) is _Text:
            output.line(" ".join(map(str, args)))


def debug(*args: Any) -> None:
    log(*args, level=DEBUG)


def warn(*args: Any) -> None:
    log(*args, level=WARN)


def error(*args: Any) -> None:
    log(*args, level=ERROR)


info, record_tabular, dump_tabular, profile = log, logkv, dumpkvs, profile_kv
