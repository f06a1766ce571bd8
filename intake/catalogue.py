"""Lists the papers' benchmarks, and fetches each from its publisher."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from formats.records import DataError
from formats.source import MAX_FILE_BYTES, File, check_size, files_in
from mstar_runtime import http_client

_HUB = "https://huggingface.co/datasets"
_ALFWORLD = "https://github.com/alfworld/alfworld/releases/download"
_BOUNDS = http_client.Bounds(
    24 * 3600, MAX_FILE_BYTES, connect_seconds=30, silent_seconds=30, redirects=10, other_origins=True
)

Report = Callable[[str, float], None]  # a file's name, and the share of the whole that has arrived


@dataclass(frozen=True)
class Benchmark:
    title: str
    format: str
    about: str
    credit: str
    licence: str
    urls: tuple[str, ...]
    subsets: tuple[str, ...] = ()


BENCHMARKS = {
    "locomo": Benchmark(
        "LoCoMo",
        "locomo",
        "Ten long conversations between two people, with questions about them.",
        "Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, ACL 2024",
        "CC BY-NC 4.0: no commercial use",
        ("https://raw.githubusercontent.com/snap-research/locomo/main/data/locomo10.json",),
    ),
    "beam": Benchmark(
        "BEAM",
        "beam",
        "Chats of 100K to 1M tokens, probed for ten memory abilities. Needs a judge.",
        "Tavakoli, Salemi, Ye, Abdalla, Zamani and Mitchell, arXiv 2510.27246",
        "CC BY-SA 4.0",
        tuple(
            f"{_HUB}/Mohammadta/BEAM/resolve/main/data/{scale}-00000-of-00001.parquet"
            for scale in ("100K", "500K", "1M")
        ),
        ("100K", "500K", "1M"),
    ),
    "longmemeval": Benchmark(
        "LongMemEval",
        "longmemeval",
        "500 questions, each about its own history of chats with an assistant. A download of 293 MB. Needs a judge.",
        "Wu, Wang, Yu, Zhang, Chang and Yu, ICLR 2025",
        "MIT",
        tuple(
            f"{_HUB}/xiaowu0162/longmemeval-cleaned/resolve/main/longmemeval_{size}.json"
            for size in ("s_cleaned", "oracle")
        ),
        ("s", "oracle"),
    ),
    "healthbench": Benchmark(
        "HealthBench",
        "healthbench",
        "Health conversations, graded against physicians' rubrics. Needs a judge.",
        "Arora et al., OpenAI, arXiv 2505.08775",
        "MIT. Its authors ask that no example be shown online",
        ("https://openaipublic.blob.core.windows.net/simple-evals/healthbench/2025-05-07-06-14-12_oss_eval.jsonl",),
        (
            "health_data_tasks",
            "emergency_referrals",
            "communication",
            "complex_responses",
            "context_seeking",
            "global_health",
            "hedging",
        ),
    ),
    "prbench": Benchmark(
        "PRBench",
        "prbench",
        "Legal and finance tasks, graded against experts' rubrics. Needs a judge.",
        "Akyürek et al., Scale AI, arXiv 2511.11562",
        "CC BY 4.0",
        tuple(
            f"{_HUB}/ScaleAI/PRBench/resolve/main/data/{split}-00000-of-00001.parquet"
            for split in ("legal", "legal_hard", "finance", "finance_hard")
        ),
        ("legal", "finance"),
    ),
    "alfworld": Benchmark(
        "ALFWorld",
        "alfworld",
        "Household tasks as text games. Needs the alfworld extra.",
        "Shridhar, Yuan, Côté, Bisk, Trischler and Hausknecht, ICLR 2021",
        "MIT. Its engine uses Fast Downward, under GPL 3",
        (f"{_ALFWORLD}/0.2.2/json_2.1.1_json.zip", f"{_ALFWORLD}/0.4.2/json_2.1.3_tw-pddl.zip"),
        ("unseen", "seen"),
    ),
}


def fetch(benchmark: Benchmark, report: Report) -> list[File]:
    """Download a benchmark's files. With MSTAR_MIRROR, each comes from MIRROR/host/path."""

    def report_share(index: int, name: str, share: float) -> None:
        report(name, (index + share) / len(benchmark.urls))

    downloads = []
    for index, url in enumerate(benchmark.urls):
        name = urlsplit(url).path.rpartition("/")[2]
        mirror = os.environ.get("MSTAR_MIRROR", "").rstrip("/")
        address = f"{mirror}/{url.partition('//')[2]}" if mirror else url
        downloads.append((name, _download(address, name, partial(report_share, index, name))))
    return files_in(downloads)


def fetch_with_bar(benchmark: Benchmark) -> list[File]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    console.print(
        f"{benchmark.title}, by {benchmark.credit}. Licence: {benchmark.licence}.", markup=False, highlight=False
    )
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)
        return fetch(benchmark, lambda name, share: bar.update(task, description=name, completed=share))


def _download(url: str, name: str, report: Callable[[float], None]) -> bytes:
    def progress(arrived: int, size: int) -> None:
        check_size(name, size)
        report(arrived / size if size else 0.0)

    response = http_client.request("GET", url, _BOUNDS, headers={"Accept": "*/*"}, progress=progress)
    if isinstance(response, http_client.Failure):
        cause = response.detail or response.kind
    elif not response.ok:
        cause = f"the status was {response.status}"
    else:
        return response.body
    raise DataError(f"{url} could not be downloaded: {cause}. Fetch it yourself, and load the file.")
