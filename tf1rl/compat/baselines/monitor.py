"""``baselines.bench``."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tf1rl.compat.gym import core
from tf1rl.run_folder.logs.csv_log import CsvLog, monitor_preamble


class ResultsWriter:
    def __init__(self, filename: Any, header: Any = None, extra_keys: Sequence[str] = ()) -> None:
        path = Path(filename).absolute()
        if not path.name.endswith(Monitor.EXT):
            path = path / Monitor.EXT if path.is_dir() else path.with_name(f"{path.name}.{Monitor.EXT}")
        path.write_text("")
        preamble = monitor_preamble(header["t_start"], header.get("env_id")) if isinstance(header, dict) else header
        self._log = CsvLog(path, ["r", "l", "t", *extra_keys], 0, preamble or "")

    def write_row(self, epinfo: Mapping[str, Any]) -> None:
        self._log.waiting.append(epinfo)
        self._log.flush()


class Monitor(core.Wrapper):
    """Puts each episode's return, length and time in ``info["episode"]``, and in a file if it has a name."""

    EXT = "monitor.csv"

    def __init__(
        self,
        env: Any,
        filename: Any,
        allow_early_resets: bool = False,
        reset_keywords: Sequence[str] = (),
        info_keywords: Sequence[str] = (),
    ) -> None:
        super().__init__(env)
        self.tstart, self.allow_early_resets = time.time(), allow_early_resets
        self.reset_keywords, self.info_keywords = reset_keywords, info_keywords
        header = {"t_start": self.tstart, "env_id": env.spec and env.spec.id}
        self.results_writer = ResultsWriter(filename, header, [*reset_keywords, *info_keywords]) if filename else None
        self.needs_reset, self.total_steps = True, 0
        self.episode_rewards, self.episode_lengths, self.episode_times = list[float](), list[int](), list[float]()

    def reset(self, **keywords: Any) -> Any:
        if not (self.needs_reset or self.allow_early_resets):
            raise RuntimeError("This episode is not over. To reset it anyway, give Monitor allow_early_resets=True.")
        self.rewards, self.needs_reset = list[float](), False
        self.current_reset_info = {key: keywords[key] for key in self.reset_keywords}
        return self.env.reset(**keywords)

    def step(self, action: Any) -> Any:
        if self.needs_reset:
            raise RuntimeError("This episode is over. Call reset().")
        observation, reward, self.needs_reset, info = self.env.step(action)
        self.rewards.append(float(reward))
        self.total_steps += 1
        if self.needs_reset:
            self.episode_rewards.append(sum(self.rewards))
            self.episode_lengths.append(len(self.rewards))
            self.episode_times.append(time.time() - self.tstart)
            episode = {"r": round(sum(self.rewards), 6), "l": len(self.rewards), "t": round(self.episode_times[-1], 6)}
            info["episode"] = episode | {key: info[key] for key in self.info_keywords} | self.current_reset_info
            if self.results_writer is not None:
                self.results_writer.write_row(info["episode"])
        return observation, reward, self.needs_reset, info

    def get_total_steps(self) -> int:
        return self.total_steps

    def get_episode_rewards(self) -> list[float]:
        return self.episode_rewards

    def get_episode_lengths(self) -> list[int]:
        return self.episode_lengths

    def get_episode_times(self) -> list[float]:
        return self.episode_times


def get_monitor_files(dir: Any) -> list[str]:
    return sorted(map(str, Path(dir).glob(f"*{Monitor.EXT}")))


def load_results(dir: Any) -> Any:
    """All the folder's episodes as one pandas table, in the order of their ends."""
    import pandas

    tables = {}
    for name in get_monitor_files(dir):
        with open(name, encoding="utf-8") as file:
            header = json.loads(file.readline()[1:])
            tables[header["t_start"], name] = pandas.read_csv(file)
    if not tables:
        raise FileNotFoundError(f"{dir} has no file whose name ends in {Monitor.EXT}.")
    shifted = [table.assign(t=table.t + started - min(tables)[0]) for (started, _), table in tables.items()]
    return pandas.concat(shifted).sort_values("t").reset_index()
